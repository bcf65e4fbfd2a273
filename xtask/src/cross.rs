//! `cargo xtask cross`: the published crates type-check for Windows and macOS. Nothing is run.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::lint::DENY_WARNINGS;
use crate::{sysroot, target_dir};

const WINDOWS: &str = "x86_64-pc-windows-msvc";
const MACOS: &str = "aarch64-apple-darwin";

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let target = target_dir(sh);
    let clippy = |platform: &str| {
        cmd!(
            sh,
            "cargo clippy --package filch --package filch-hyper --all-features --target {platform} --target-dir {target}/cross"
        )
    };
    sysroot::use_std(sh, clippy(WINDOWS), WINDOWS)?
        .args(DENY_WARNINGS)
        .run()?;
    // conda-forge has no standard library for macOS that matches our compiler.
    sysroot::build_std(sh, clippy(MACOS))?
        .args(DENY_WARNINGS)
        .run()?;
    Ok(())
}
