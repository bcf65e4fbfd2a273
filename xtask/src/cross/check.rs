//! Type-checking for other platforms, and with the oldest supported Rust.

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::lint::DENY_WARNINGS;
use crate::{sysroot, target_dir};

const WINDOWS: &str = "x86_64-pc-windows-msvc";
const MACOS: &str = "aarch64-apple-darwin";
const OTHER_UNIXES: &[&str] = &[
    "i686-unknown-linux-gnu",
    "armv7-unknown-linux-gnueabihf",
    // This one has no 64-bit atomics.
    "powerpc-unknown-linux-gnu",
    "x86_64-unknown-illumos",
    "x86_64-unknown-freebsd",
    "x86_64-unknown-netbsd",
    "x86_64-unknown-openbsd",
    "x86_64-unknown-dragonfly",
];
const WASM: &[&str] = &["wasm32-unknown-unknown", "wasm32-wasip1"];
const WASM_FEATURES: &str = "--features=sync,macros,io-util,rt,time";

const DROP_IN: &str = "--package=tokio@1.999.0";
const RUNTIME: &[&str] = &["--package=filch", DROP_IN, "--all-features"];
const HYPER: &str = "--package=filch-hyper";
/// It is checked for one Unix beside Linux, since its dependencies are slow to check. On Windows it has none.
const COMMAND: &str = "--package=filch-cli";

/// Where std keeps thread-locals under the OS's keys, as on illumos, clippy asks for a `const` that is there.
const MISTAKEN_LINT: &str = "--allow=clippy::missing_const_for_thread_local";

pub(super) fn platforms(sh: &Shell) -> Result<()> {
    // conda-forge has a standard library that matches our compiler for Windows alone.
    let windows = || sysroot::use_std(sh, clippy(sh, &[WINDOWS]), WINDOWS);
    let from_source = |platforms| sysroot::build_std(sh, clippy(sh, platforms));
    let runs = [
        windows()?.args(RUNTIME).args([HYPER, COMMAND]),
        // A child's pipes are files there, so this feature takes in most of `fs`.
        windows()?.args([DROP_IN, "--features=process"]),
        from_source(&[MACOS])?.args(RUNTIME).args([HYPER, COMMAND]),
        from_source(OTHER_UNIXES)?.args(RUNTIME),
        from_source(WASM)?.args([DROP_IN, WASM_FEATURES]),
        from_source(WASM)?.args([DROP_IN, WASM_FEATURES, "--features=test-util"]),
    ];
    for run in runs {
        run.args(DENY_WARNINGS).arg(MISTAKEN_LINT).run()?;
    }

    let refused = from_source(&WASM[..1])?.args([DROP_IN, "--features=full"]);
    let errors = refused.ignore_status().read_stderr()?;
    ensure!(
        errors.contains("on WebAssembly, filch has only")
            && errors.contains("due to 1 previous error"),
        "`full` on WebAssembly should get one error, which names the features there:\n{errors}"
    );
    Ok(())
}

pub(super) fn oldest(sh: &Shell) -> Result<()> {
    let check = sysroot::oldest_cargo(sh, None)?.arg("check");
    Ok(check.args(RUNTIME).args([HYPER, COMMAND]).run()?)
}

fn clippy<'a>(sh: &'a Shell, platforms: &[&str]) -> Cmd<'a> {
    let target = target_dir(sh);
    cmd!(sh, "cargo clippy --target-dir {target}/cross").args(
        platforms
            .iter()
            .map(|platform| format!("--target={platform}")),
    )
}
