//! Running a function when the process exits, or when a runtime has shut down.

use std::num::NonZeroU64;
use std::sync::OnceLock;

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

static AFTER_SHUTDOWN: OnceLock<fn(NonZeroU64, bool)> = OnceLock::new();

/// Has `callback` called whenever a runtime has shut down, with its id and whether it waited for its threads without limit.
/// There is room for one callback, and later calls change nothing.
pub fn after_shutdown(callback: fn(NonZeroU64, bool)) {
    AFTER_SHUTDOWN.get_or_init(|| callback);
}

pub(crate) fn announce_shutdown(runtime: NonZeroU64, has_waited: bool) {
    if let Some(callback) = AFTER_SHUTDOWN.get() {
        callback(runtime, has_waited);
    }
}
