//! The checks of `examples/drop-in`, which is a workspace of its own because it has a patch.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::lint::DENY_WARNINGS;
use crate::{patched, target_dir};

const EXPECTED: &str = "\
tea: 200 OK, 3 in all
tea,cake,cake: 200 OK, 13 in all
tea,moon: 502 Bad Gateway, an item has no price
tasks run on filch";

pub(super) fn check(sh: &Shell) -> Result<()> {
    let sh = &shell(sh)?;
    let printed = cmd!(sh, "cargo run").read()?;
    ensure!(
        printed.starts_with(EXPECTED),
        "the example printed:\n{printed}"
    );
    Ok(())
}

pub(super) fn lint(sh: &Shell) -> Result<()> {
    let sh = &shell(sh)?;
    cmd!(sh, "cargo fmt --check").run()?;
    cmd!(sh, "cargo clippy --all-targets {DENY_WARNINGS...}").run()?;
    Ok(())
}

/// A shell in the example's folder, which starts from our locked versions and shares our build products.
fn shell(sh: &Shell) -> Result<Shell> {
    let example = sh.clone();
    example.set_var("CARGO_TARGET_DIR", target_dir(sh));
    example.change_dir("examples/drop-in");
    // Not the workspace's own, which has two packages named `tokio` and holds axum to the real one.
    let lock = patched::shell(sh)?.current_dir().join("Cargo.lock");
    sh.copy_file(lock, example.current_dir())?;
    Ok(example)
}
