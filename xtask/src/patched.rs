//! `cargo xtask patched`: cargo in a copy of the workspace where the drop-in stands in for Tokio.
//!
//! A patch belongs to a whole workspace and changes its lock file, so the copy has a manifest and a
//! lock file of its own. All else in it is a link. It shares the `target` folder, so whatever does not
//! depend on Tokio is built once for both.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use xshell::{Shell, cmd};

use crate::target_dir;

const PATCH: &str = "\n[patch.crates-io]\ntokio = { path = \"crates/tokio\" }\n";

/// These are not linked. The first two are copied.
const OWN: [&str; 4] = ["Cargo.toml", "Cargo.lock", "target", ".git"];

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
    let (target, workspace) = (target_dir(sh), sh.current_dir());
    let root = sh.create_dir(target.join("patched"))?;
    link_entries(sh, &workspace, &root)?;
    let manifest = sh.read_file("Cargo.toml")? + PATCH;
    let lock = sh.read_file("Cargo.lock")?;

    let patched = sh.clone();
    patched.change_dir(&root);
    patched.set_var("CARGO_TARGET_DIR", target);
    write_if_changed(&root.join("Cargo.toml"), &manifest)?;
    patched.write_file("Cargo.lock", &lock)?;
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
        root.display()
    );
    Ok(patched)
}

/// Names the registry's package, which has the drop-in's name.
pub(crate) const REAL_TOKIO: &str = "registry+https://github.com/rust-lang/crates.io-index#tokio";

fn link_entries(sh: &Shell, from: &Path, into: &Path) -> Result<()> {
    let is_linked = |entry: &PathBuf| !OWN.iter().any(|name| entry.ends_with(name));
    let entries = sh.read_dir(from)?.into_iter().filter(is_linked);
    cmd!(sh, "ln -sfn {entries...} {into}").quiet().run()?;
    Ok(())
}

/// Leaves the file's time alone if it can, so that nothing is rebuilt for it.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::create_dir_all(path.parent().expect("a file is in a folder"))?;
        fs::write(path, text)?;
    }
    Ok(())
}
