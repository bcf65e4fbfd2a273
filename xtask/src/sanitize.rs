//! `cargo xtask sanitize`: the tests and a short stress under AddressSanitizer or ThreadSanitizer.

use anyhow::Result;
use clap::Args;
use xshell::{Shell, cmd};

use crate::{sysroot, target_dir};

const PACKAGES: [&str; 9] = [
    "--package=filch-core",
    "--package=filch-scheduler",
    "--package=filch-driver",
    "--package=filch-io",
    "--package=filch-sync",
    "--package=filch-diagnose",
    "--package=filch-sim",
    "--package=filch",
    "--package=filch-tests",
];

/// These tests run cargo, and what that builds has no sanitizer.
const SKIPPED: [&str; 2] = ["--skip=compile_fail::", "--skip=examples::"];

const SKIPPED_FOR_RACES: [&str; 7] = [
    // ThreadSanitizer holds a signal back for as long as its thread waits on a futex, so these
    // might never hear of one.
    "--skip=inheritance::",
    "--skip=child_is_",
    "--skip=interruptions::",
    // By the time that it runs a handler, the thread's stack is no longer that of the signal's registers.
    "--skip=stall_stacks::",
    // It slows these past the tests' time limit.
    "--skip=burst_of_a_million_tasks",
    "--skip=a_ring_of_100_000_tasks",
    // These step workers by hand on one thread, millions of times.
    "--skip=pool::tests::",
];

#[derive(Args)]
pub(crate) struct Sanitize {
    /// Look for data races rather than memory errors and leaks; needs micromamba
    #[arg(long)]
    thread: bool,
}

impl Sanitize {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let sanitizer = if self.thread { "thread" } else { "address" };
        let target = target_dir(sh).join(format!("sanitize-{sanitizer}"));
        // Naming the platform keeps the flags away from build scripts and macros.
        let host = cmd!(sh, "rustc --print host-tuple").read()?;
        let suppressions = sh.current_dir().join("xtask/tsan-suppressions.txt");
        sh.set_var("ASAN_OPTIONS", "detect_leaks=1");
        // Each seed of a simulation is a forked process, which starts a thread.
        let options = "halt_on_error=1 die_after_fork=0";
        sh.set_var(
            "TSAN_OPTIONS",
            format!("{options} suppressions='{}'", suppressions.display()),
        );

        let mut tests = cmd!(
            sh,
            "cargo test {PACKAGES...} --tests --no-fail-fast --target {host} --target-dir {target}"
        )
        .env("RUSTC_BOOTSTRAP", "1")
        // The cfg turns off the recycling of task memory, which would hide a use after free.
        .env(
            "RUSTFLAGS",
            format!("-Zsanitizer={sanitizer} --cfg filch_sanitize"),
        );
        let mut skipped = SKIPPED.to_vec();
        if self.thread {
            // It has to see the standard library's own synchronisation.
            tests = sysroot::build_std(sh, tests)?;
            // Reading the line of a shrunk step from the debug information takes that library a minute.
            tests = tests.env("FILCH_SEEDS_TIMEOUT", "600");
            skipped.extend(SKIPPED_FOR_RACES);
        }
        tests.arg("--").args(skipped).run()?;

        // Cargo built this along with the integration tests.
        cmd!(sh, "{target}/{host}/debug/stress --seconds 20").run()?;
        Ok(())
    }
}
