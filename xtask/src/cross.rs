//! `cargo xtask cross`: the published crates type-check for Windows and macOS, and the integration
//! tests run for Windows under wine and for AArch64 Linux under qemu.

mod qemu;
mod wine;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xshell::{Cmd, Shell, cmd};

use crate::lint::DENY_WARNINGS;
use crate::{sysroot, target_dir};

const WINDOWS: &str = "x86_64-pc-windows-msvc";
const MACOS: &str = "aarch64-apple-darwin";

/// The start or another part of some tests' names, and why they cannot run.
type Skip = (&'static str, &'static str);

const PORTABLE: &str = "makes no system call, and takes minutes under emulation";

const SKIPPED_EVERYWHERE: &[Skip] = &[
    ("compile_fail::", "runs cargo"),
    ("examples::", "runs cargo"),
    ("own_io::", PORTABLE),
    ("own_sync::", PORTABLE),
];

#[derive(Args)]
pub(crate) struct Cross {
    /// What to do [default: all]
    parts: Vec<Part>,
    /// Passed on to the tests, such as a name to filter by
    #[arg(last = true)]
    test_arguments: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Run clippy for Windows and macOS
    Check,
    /// Run the integration tests for Windows
    Wine,
    /// Run the integration tests for AArch64 Linux
    Qemu,
}

impl Cross {
    pub(crate) fn run(&self, sh: &Shell) -> Result<()> {
        let parts = match self.parts.is_empty() {
            true => Part::value_variants(),
            false => &self.parts,
        };
        parts.iter().try_for_each(|part| match part {
            Part::Check => check(sh),
            Part::Wine => wine::run(sh, &self.test_arguments),
            Part::Qemu => qemu::run(sh, &self.test_arguments),
        })
    }
}

fn check(sh: &Shell) -> Result<()> {
    let target = target_dir(sh);
    let clippy = |platform: &str| {
        cmd!(
            sh,
            "cargo clippy --package filch --package filch-hyper --package tokio@1.999.0 --all-features --target {platform} --target-dir {target}/cross"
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

/// Fails unless all `programs` are installed, and then names the Debian packages that have them.
fn require(sh: &Shell, programs: &[&str], packages: &str) -> Result<()> {
    for program in programs {
        let version = cmd!(sh, "{program} --version").quiet().ignore_stderr();
        (version.read())
            .with_context(|| format!("{program} is needed; on Debian, install {packages}"))?;
    }
    Ok(())
}

/// The command that builds the integration tests for `platform`, and runs them with `runner`.
fn integration_tests<'a>(sh: &'a Shell, platform: &str, linker: &str, runner: &str) -> Cmd<'a> {
    let target = target_dir(sh);
    let setting = format!("CARGO_TARGET_{}", platform.to_uppercase().replace('-', "_"));
    cmd!(
        sh,
        "cargo test --package filch-tests --no-default-features --test integration --target {platform} --target-dir {target}/cross"
    )
    .env(format!("{setting}_LINKER"), linker)
    .env(format!("{setting}_RUNNER"), runner)
    // Under emulation, the first backtrace of a planted panic outlasts the tests' time limit.
    .env("RUST_BACKTRACE", "0")
}

/// Runs the tests that `tests` builds, and says which it leaves out and why.
fn run_all_but<'a>(
    tests: impl Fn() -> Result<Cmd<'a>>,
    skipped: &[Skip],
    arguments: &[String],
) -> Result<()> {
    let names = tests()?.args(["--", "--list"]).read()?;
    let mut tests = tests()?.arg("--").args(arguments);
    for (name, reason) in SKIPPED_EVERYWHERE.iter().chain(skipped) {
        ensure!(names.contains(name), "there is no test {name} to skip");
        println!("skipping `{name}`: {reason}");
        tests = tests.args(["--skip", name]);
    }
    Ok(tests.run()?)
}
