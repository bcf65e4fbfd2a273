//! `cargo xtask interop`: Tokio's libraries on `filch` and on the drop-in, beside a throw-away PostgreSQL
//! and Redis. For Linux.

mod example;
mod postgres;
mod redis;
mod server;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub(crate) use self::example::lint as lint_example;
use crate::patched;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "curl --version")
        .read()
        .context("the tests need curl")?;
    let (postgres, redis) = (postgres::start(sh)?, redis::start(sh)?);
    // That shell comes with the check that its tree has no real Tokio.
    let patched = &patched::shell(sh)?;
    let trees = [(sh, "filch-interop"), (patched, "filch-interop-drop-in")];
    for (tree, package) in trees {
        cmd!(tree, "cargo test --package {package} -- --include-ignored")
            .env("FILCH_TEST_POSTGRES", &postgres.url)
            .env("FILCH_TEST_REDIS", &redis.url)
            .run()?;
    }
    // Inlining is what could lose a line. The integration tests cover unoptimised code.
    cmd!(
        patched,
        "cargo test --package filch-interop-planted --profile release-with-lines -- --include-ignored"
    )
    .run()?;
    example::check(sh)
}
