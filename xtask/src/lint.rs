//! `cargo xtask lint`: rustfmt, clippy and rustdoc, with warnings denied.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{interop, loom, patched};

pub(crate) const DENY_WARNINGS: [&str; 3] = ["--", "--deny", "warnings"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(
        sh,
        "cargo clippy --workspace --all-targets --all-features {DENY_WARNINGS...}"
    )
    .run()?;
    // The flag changes code only in the drop-in and the crates below it, which this lints too.
    let unstable = patched::unstable(sh);
    cmd!(
        unstable,
        "cargo clippy --manifest-path crates/tokio/Cargo.toml --features full,tracing {DENY_WARNINGS...}"
    )
    .run()?;
    loom::lint(sh)?;
    interop::lint_example(sh)?;
    // With private items, so that the links in internal docs are checked too.
    cmd!(
        sh,
        "cargo doc --workspace --all-features --no-deps --document-private-items"
    )
    .env("RUSTDOCFLAGS", "--deny warnings")
    .run()?;
    Ok(())
}
