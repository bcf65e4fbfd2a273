//! Sets `cfg(filch_patched)` if the crate that this one knows as `tokio` is the drop-in.

fn main() {
    println!("cargo::rerun-if-env-changed=DEP_FILCH_DROP_IN_PRESENT");
    println!("cargo::rustc-check-cfg=cfg(filch_patched)");
    // Cargo passes this on from the drop-in's build script, because of its `links` key.
    if std::env::var_os("DEP_FILCH_DROP_IN_PRESENT").is_some() {
        println!("cargo::rustc-cfg=filch_patched");
    }
}
