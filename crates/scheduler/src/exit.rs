//! Running a function when the process exits.

/// Has `callback` called at an orderly exit. Under Miri and on WebAssembly without an OS it never is, since
/// they have no `atexit`.
pub fn at_exit(callback: extern "C" fn()) {
    #[cfg(not(any(miri, all(target_family = "wasm", target_os = "unknown"))))]
    {
        unsafe extern "C" {
            safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
        }
        atexit(callback);
    }
    let _ = callback;
}
