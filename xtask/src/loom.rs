//! `cargo xtask loom`: the unit tests with `loom` in their path, built on loom's primitives.
//!
//! No published manifest may name loom, which depends on `tokio` by way of other crates and so would make
//! the patch a cycle. The models are built in a linked copy of the workspace whose manifests do name it.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::lint::DENY_WARNINGS;
use crate::{linked, target_dir};

/// The folders under `crates/` that have models.
const CRATES: [&str; 5] = ["core", "diagnose", "driver", "scheduler", "sync"];

/// The features that some of the models are behind. The scheduler's `driver` must stay off, or its models
/// would wait in the real poller.
const FEATURES: &str = "filch-diagnose/stacks,filch-driver/io,filch-sync/rt";

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let sh = &shell(sh)?;
    let models = || cargo(sh, "test").args(["--lib", "--no-fail-fast", "--", "loom"]);
    // Each crate's list ends with a line that counts it.
    let listed = models().arg("--list").read()?;
    ensure!(
        !listed.lines().any(|line| line.starts_with("0 tests")),
        "one of {CRATES:?} has no loom models"
    );
    Ok(models().run()?)
}

/// Runs clippy on the code that only the models see.
pub(crate) fn lint(sh: &Shell) -> Result<()> {
    let sh = &shell(sh)?;
    let clippy = cargo(sh, "clippy").arg("--all-targets");
    Ok(clippy.args(DENY_WARNINGS).run()?)
}

/// A shell in the copy of the workspace that depends on loom.
fn shell(sh: &Shell) -> Result<Shell> {
    let mut manifests = Vec::new();
    for name in CRATES {
        let path = Path::new("crates").join(name).join("Cargo.toml");
        // The examples in the docs depend on `filch`, which cannot be built on loom's primitives.
        let manifest = sh.read_file(&path)?.replace("\nfilch = ", "\n# filch = ");
        manifests.push((path, manifest + "\n[dependencies.loom]\nworkspace = true\n"));
    }
    linked::copy(sh, "loom/workspace", &manifests)
}

/// A cargo command that builds the crates with models for loom.
fn cargo<'a>(sh: &'a Shell, subcommand: &str) -> Cmd<'a> {
    let target = target_dir(sh);
    let packages = CRATES.map(|name| format!("--package=filch-{name}"));
    // The cfg has a name of our own, since `--cfg loom` would switch our dependencies too.
    cmd!(
        sh,
        "cargo {subcommand} {packages...} --features {FEATURES} --profile loom --target-dir {target}/loom"
    )
    .env("RUSTFLAGS", "--cfg filch_loom")
}
