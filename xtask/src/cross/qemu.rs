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

const SKIPPED: &[Skip] = &[];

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
