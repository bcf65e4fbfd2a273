//! `cargo xtask interop`: Tokio's libraries on filch, beside a throw-away PostgreSQL and Redis.
//! For Linux.

mod example;
mod postgres;
mod redis;
mod server;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::lint::DENY_WARNINGS;
use crate::{patched, target_dir};

/// The tests that compile only in the patched tree, and that cargo therefore builds only by name.
const TESTS: [&str; 4] = [
    "--package=filch-interop",
    "--test=interop",
    "--package=filch-interop-unstable",
    "--test=libraries",
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "curl --version")
        .read()
        .context("the tests need curl")?;
    // The server under curl is built without the patch, which filch-hyper must not need.
    cmd!(sh, "cargo build --package filch-hyper --example service").run()?;
    let service = target_dir(sh).join("debug/examples/service");
    let (postgres, redis) = (postgres::start(sh)?, redis::start(sh)?);
    // That shell comes with the check that its tree has no real Tokio.
    let patched = &patched::shell(sh)?;
    cmd!(patched, "cargo test {TESTS...} -- --include-ignored")
        .env("FILCH_TEST_SERVICE", service)
        .env("FILCH_TEST_POSTGRES", &postgres.url)
        .env("FILCH_TEST_REDIS", &redis.url)
        .run()?;
    run_unstable(patched)?;
    // Inlining is what could lose a line. The integration tests cover unoptimised code.
    cmd!(
        patched,
        "cargo test --package filch-interop-planted --profile release-with-lines -- --include-ignored"
    )
    .run()?;
    // Here, and not among the other tests, since it needs a C compiler.
    cmd!(sh, "cargo test --package filch-tests-storage").run()?;
    example::check(sh)
}

/// tokio-metrics, turmoil and console-subscriber under `--cfg tokio_unstable`, and the spans of the locks.
fn run_unstable(patched: &Shell) -> Result<()> {
    let (sh, packages) = (&patched::unstable(patched), patched::UNSTABLE_PACKAGES);
    cmd!(
        sh,
        "cargo test {packages...} --test=libraries --test=console"
    )
    .run()?;
    Ok(cmd!(
        sh,
        "cargo test --package filch-sync --features time,tracing --test sync console::"
    )
    .run()?)
}

/// Lints what needs the patch: the tests above, and `examples/drop-in`.
pub(crate) fn lint_example(sh: &Shell) -> Result<()> {
    let patched = &patched::shell(sh)?;
    cmd!(patched, "cargo clippy {TESTS...} {DENY_WARNINGS...}").run()?;
    example::lint(sh)
}
