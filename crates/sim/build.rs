//! Sets `cfg(filch_traps)` where the simulator can trap system calls, which its threads and disks need.

use std::env;

fn main() {
    let value = |name| env::var(format!("CARGO_CFG_{name}")).unwrap_or_default();
    let has_traps = env::var_os("CARGO_FEATURE_LIBC").is_some()
        && value("TARGET_OS") == "linux"
        && value("TARGET_ENV") == "gnu"
        && value("TARGET_ARCH") == "x86_64"
        && value("TARGET_POINTER_WIDTH") == "64"
        && !value("TARGET_FEATURE").contains("crt-static")
        && env::var_os("CARGO_CFG_MIRI").is_none();
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(filch_traps)");
    if has_traps {
        println!("cargo::rustc-cfg=filch_traps");
    }
}
