//! `cargo xtask cross`: filch builds wherever Tokio does, and runs on the platforms that can be imitated here.

mod check;
mod miri;
mod qemu;
mod wasm;
mod wine;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xshell::{Cmd, Shell, cmd};

use crate::target_dir;

/// The start or another part of some tests' names, and why they cannot run.
type Skip = (&'static str, &'static str);

const PORTABLE: &str = "makes no system call, and takes minutes under emulation";

const SKIPPED_EVERYWHERE: &[Skip] = &[
    ("compile_fail::", "runs cargo"),
    ("examples::", "runs cargo"),
    ("io_util::", PORTABLE),
    ("channels_and_locks::", PORTABLE),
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
    /// Run clippy for every other platform
    Check,
    /// Type-check with the oldest Rust that the published crates support
    Oldest,
    /// Run a program for WebAssembly under Node.js
    Wasm,
    /// Check the system calls of a program that is built as for Miri
    Miri,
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
            Part::Check => check::platforms(sh),
            Part::Oldest => check::oldest(sh),
            Part::Wasm => wasm::run(sh),
            Part::Miri => miri::run(sh),
            Part::Wine => wine::run(sh, &self.test_arguments),
            Part::Qemu => qemu::run(sh, &self.test_arguments),
        })
    }
}

/// Writes a project that has the drop-in as `tokio`, and returns its manifest. `sections` ends that manifest.
fn project(sh: &Shell, name: &str, source: &str, sections: &str) -> Result<PathBuf> {
    let folder = target_dir(sh).join("cross/projects").join(name);
    let drop_in = sh.current_dir().join("crates/tokio");
    let manifest = format!(
        "[workspace]\n[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\ntokio.path = '{}'\n{sections}",
        drop_in.display()
    );
    sh.write_file(folder.join("Cargo.toml"), manifest)?;
    sh.write_file(folder.join("program.rs"), source)?;
    // The workspace's lock file keeps the dependencies at the versions that everything else is tested with.
    sh.copy_file("Cargo.lock", &folder)?;
    Ok(folder.join("Cargo.toml"))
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
