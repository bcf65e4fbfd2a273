//! The integration tests for AArch64 Linux, under qemu's emulation of one process.

use anyhow::Result;
use xshell::Shell;

use super::{Skip, integration_tests, require, run_all_but};
use crate::sysroot;

const PLATFORM: &str = "aarch64-unknown-linux-gnu";
const LINKER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";
const PACKAGES: &str = "qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross";

/// Where Debian puts the platform's C library.
const LIBRARIES: &str = "/usr/aarch64-linux-gnu";

const SECCOMP: &str = "qemu refuses seccomp filters";
const SLOW: &str = "takes minutes under emulation";

const SKIPPED: &[Skip] = &[
    ("faults::refusals::", SECCOMP),
    ("without_pidfds_", SECCOMP),
    ("::when_refused_", SECCOMP),
    ("_lack_of_buffers_", SECCOMP),
    ("a_runtime_of_one_thread_starts_no_other", SECCOMP),
    ("an_uncached_read_uses_no_io_uring", SECCOMP),
    ("the_environment_turns_off_every_call_for_files", SECCOMP),
    (
        "_after_a_fork",
        "qemu crashes when a forked child starts a thread",
    ),
    (
        "faults::threads::",
        "qemu ignores the limit on address space",
    ),
    ("a_cached_read_needs_no_thread", "qemu lacks preadv2"),
    (
        "half_close_with_a_queued_error",
        "qemu lacks SO_TIMESTAMPING",
    ),
    (
        "a_missing_program_is_an_error",
        "qemu's vfork hides a failed exec",
    ),
    ("sim::", SLOW),
    ("many_clients_get_back", SLOW),
    ("runtime::memory::", SLOW),
];

pub(super) fn run(sh: &Shell, arguments: &[String]) -> Result<()> {
    require(sh, &[LINKER, EMULATOR], PACKAGES)?;
    let tests = || {
        let tests = integration_tests(sh, PLATFORM, LINKER, EMULATOR)
            .env("QEMU_LD_PREFIX", LIBRARIES)
            .env("FILCH_TEST_EMULATOR", EMULATOR);
        sysroot::build_std(sh, tests)
    };
    run_all_but(tests, SKIPPED, arguments)
}
