//! `cargo xtask patched`: cargo in a copy of the workspace where the drop-in replaces Tokio.
//!
//! A patch belongs to a whole workspace and changes its lock file, so the copy has a manifest and a
//! lock file of its own. All else in it is a link. It shares the `target` folder, so whatever does not
//! depend on Tokio is built once for both.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::Args;
use xshell::{Shell, cmd};

use crate::{linked, target_dir};

const PATCH: &str = "\n[patch.crates-io]\ntokio = { path = \"crates/tokio\" }\n";

#[derive(Args)]
pub(crate) struct Patched {
    /// What to pass to cargo, such as `test --package filch-tests`
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Patched {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let sh = &shell(sh)?;
        Ok(sh.cmd("cargo").args(self.arguments).run()?)
    }
}

/// A shell whose folder is the patched workspace, brought up to date.
pub(crate) fn shell(sh: &Shell) -> Result<Shell> {
    let manifest = sh.read_file("Cargo.toml")? + PATCH;
    let patched = linked::copy(sh, "patched", &[("Cargo.toml".into(), manifest)])?;
    // Every other crate keeps its version.
    cmd!(patched, "cargo update --quiet --offline {REAL_TOKIO}")
        .quiet()
        .run()?;
    let packages = patched
        .read_file("Cargo.lock")?
        .matches("\nname = \"tokio\"\n")
        .count();
    ensure!(
        packages == 1,
        "the real Tokio is still in {}",
        patched.current_dir().display()
    );
    Ok(patched)
}

/// Names the registry's package, which has the drop-in's name.
pub(crate) const REAL_TOKIO: &str = "registry+https://github.com/rust-lang/crates.io-index#tokio";

/// A copy of `sh` in which cargo builds with `--cfg tokio_unstable`, in a folder that all chores share for that.
pub(crate) fn unstable(sh: &Shell) -> Shell {
    let unstable = sh.clone();
    unstable.set_var("CARGO_TARGET_DIR", target_dir(sh).join("unstable"));
    unstable.set_var("RUSTFLAGS", UNSTABLE);
    unstable
}

pub(crate) const UNSTABLE: &str = "--cfg tokio_unstable";

/// The packages that have tests for that flag. Naming both gives their dependencies the same features whichever
/// test is built, so each is built once.
pub(crate) const UNSTABLE_PACKAGES: [&str; 2] = [
    "--package=filch-conformance",
    "--package=filch-interop-unstable",
];
