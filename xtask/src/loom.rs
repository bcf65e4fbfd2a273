//! `cargo xtask loom`: the unit tests with `loom` in their path, built on loom's primitives.

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::target_dir;

pub(crate) const CRATES: [&str; 4] = [
    "filch-core",
    "filch-scheduler",
    "filch-driver",
    "filch-sync",
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    for name in CRATES {
        let models = || cargo(sh, "test").args(["--package", name, "--lib", "--", "loom"]);
        let listed = models().arg("--list").read()?;
        ensure!(
            listed.lines().any(|line| line.ends_with(": test")),
            "{name} has no loom models"
        );
        models().run()?;
    }
    Ok(())
}

/// A cargo command that builds for loom.
pub(crate) fn cargo<'a>(sh: &'a Shell, subcommand: &str) -> Cmd<'a> {
    let target = target_dir(sh);
    // The cfg has a name of our own, since `--cfg loom` would switch our dependencies too.
    cmd!(
        sh,
        "cargo {subcommand} --profile loom --target-dir {target}/loom"
    )
    .env("RUSTFLAGS", "--cfg filch_loom")
}
