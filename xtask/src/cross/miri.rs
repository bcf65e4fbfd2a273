//! A native build with `--cfg miri` makes none of the system calls that Miri is known to lack.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::{project, require};
use crate::target_dir;

const SECTIONS: &str =
    "tokio.features = ['fs', 'io-std', 'macros', 'net', 'rt-multi-thread', 'sync', 'time']
[[bin]]
name = 'as_for_miri'
path = 'program.rs'";

/// Each is part of a line of strace's output.
const FORBIDDEN: &[&str] = &[
    " getrlimit(",
    " prlimit64(",
    " timerfd_",
    " preadv2(",
    " io_uring_",
    " uname(",
    " openat2(",
    " name_to_handle_at(",
    " pidfd_",
    " poll(",
    " ppoll(",
    "/proc/self/statm",
    "/clocksource",
];

pub(super) fn run(sh: &Shell) -> Result<()> {
    require(sh, &["strace"], "strace")?;
    let made = forbidden_calls(sh, "--cfg=miri")?;
    ensure!(made.is_empty(), "Miri lacks these calls: {made:?}");
    let made = forbidden_calls(sh, "")?;
    ensure!(
        !made.is_empty(),
        "an ordinary build passes too, so the check shows nothing"
    );
    println!("as expected, only an ordinary build makes these calls: {made:?}");
    Ok(())
}

fn forbidden_calls(sh: &Shell, flags: &str) -> Result<BTreeSet<&'static str>> {
    let manifest = project(
        sh,
        "as_for_miri",
        include_str!("programs/miri.rs"),
        SECTIONS,
    )?;
    let target = target_dir(sh).join("cross/miri");
    // Naming the platform keeps the flags away from build scripts and macros.
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    cmd!(
        sh,
        "cargo build --manifest-path {manifest} --target {host} --target-dir {target}"
    )
    .env("RUSTFLAGS", flags)
    .run()?;
    let program = target.join(host).join("debug/as_for_miri");
    let output = cmd!(
        sh,
        "strace --follow-forks --output {target}/calls {program} {target}/file"
    )
    .read()?;
    ensure!(
        output == "begun\nechoed\nechoed",
        "the program printed {output:?}"
    );
    let calls = sh.read_file(target.join("calls"))?;
    // The C library and std make some of these calls before `main`, which they do not under Miri.
    let (_, calls) = calls
        .split_once("begun")
        .context("strace missed the first write")?;
    Ok(FORBIDDEN
        .iter()
        .copied()
        .filter(|call| calls.contains(call))
        .collect())
}
