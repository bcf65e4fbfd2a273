//! The integration tests for Windows, built with MinGW and run under wine.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{Skip, integration_tests, require, run_all_but};
use crate::{sysroot, target_dir};

const PLATFORM: &str = "x86_64-pc-windows-gnu";
const LINKER: &str = "x86_64-w64-mingw32-gcc";
const PACKAGES: &str = "wine wine64 gcc-mingw-w64-x86-64-win32";

const LOADER_LOCK: &str = "joins threads in a thread-local's destructor, which deadlocks on Windows, as it does with Tokio";

const SKIPPED: &[Skip] = &[
    ("a_thread_locals_destructor_may_drop_senders", LOADER_LOCK),
    ("a_workers_thread_local_may_own_its_runtime", LOADER_LOCK),
    (
        "tcp::os_errors_reach_the_caller",
        "wine reports a reset as the end of the stream",
    ),
    (
        "only_one_instance_can_be_the_first",
        "wine ignores FILE_FLAG_FIRST_PIPE_INSTANCE",
    ),
    (
        "a_time_out_of_next_to_no_time_lets_a_read",
        "wine's readiness comes from a server process, and can be later than a read would find the bytes",
    ),
];

pub(super) fn run(sh: &Shell, arguments: &[String]) -> Result<()> {
    require(sh, &[LINKER, "wine"], PACKAGES)?;
    let folder = sh.create_dir(target_dir(sh).join("cross/wine"))?;
    build_startup_objects(sh, &folder)?;
    build_random_library(sh, &folder)?;
    let tests = || {
        let tests = integration_tests(sh, PLATFORM, LINKER, "wine")
            .env("CARGO_ENCODED_RUSTFLAGS", format!("-L{}", folder.display()))
            .env("WINEPREFIX", folder.join("prefix"))
            .env("WINEPATH", &folder)
            .env("WINEDEBUG", "-all")
            // Otherwise a new prefix offers to download .NET and a browser engine.
            .env("WINEDLLOVERRIDES", "mscoree,mshtml=");
        sysroot::build_std(sh, tests)
    };
    run_all_but(tests, SKIPPED, arguments)
}

/// Every MinGW program is linked with these, and cargo does not build them with the standard library.
fn build_startup_objects(sh: &Shell, folder: &Path) -> Result<()> {
    let source = sysroot::std_source(sh)?;
    for name in ["rsbegin", "rsend"] {
        cmd!(
            sh,
            "rustc --target {PLATFORM} --emit obj --cap-lints allow -o {folder}/{name}.o {source}/rtstartup/{name}.rs"
        )
        .env("RUSTC_BOOTSTRAP", "1")
        .run()?;
    }
    Ok(())
}

/// The standard library needs `ProcessPrng`, which wine 8 lacks.
fn build_random_library(sh: &Shell, folder: &Path) -> Result<()> {
    const SOURCE: &str = "
        unsigned char SystemFunction036(void *, unsigned long);
        __declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) {
            return SystemFunction036(bytes, count);
        }";
    let build = cmd!(
        sh,
        "{LINKER} -shared -o {folder}/bcryptprimitives.dll -x c - -ladvapi32"
    );
    Ok(build.stdin(SOURCE).run()?)
}
