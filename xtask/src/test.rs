//! `cargo xtask test`: every test that needs nothing but cargo.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{loom, patched};

/// Packages with heavy dependencies, which have chores of their own.
const LEFT_OUT: &[&str] = &[
    "--exclude=filch-benches",
    "--exclude=filch-benches-api",
    "--exclude=filch-benches-compare",
    "--exclude=filch-benches-http",
    "--exclude=filch-benches-services",
    "--exclude=filch-benches-sim",
    "--exclude=filch-conformance",
    "--exclude=filch-interop",
    "--exclude=filch-interop-planted",
    "--exclude=filch-tests-storage",
    "--exclude=replicated-store",
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo test --workspace {LEFT_OUT...} --all-features").run()?;
    // Its libraries are written for Tokio, so it needs the patch.
    let patched = patched::shell(sh)?;
    cmd!(patched, "cargo test --package replicated-store").run()?;
    loom::run(sh)
}
