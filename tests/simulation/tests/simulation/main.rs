//! The simulator's threads and disks. They need traps on system calls, which only this platform has.
#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

mod disks;
mod logs;
mod pool;
mod processes;
mod threads;

use std::fmt::Display;
use std::process::Command;
use std::time::Duration;

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(60 * 60);

#[track_caller]
fn assert_contains(text: impl Display, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Runs a test that is ignored otherwise. Returns whether it passed, and what it printed.
fn run_subject(name: &str, vars: &[(&str, &str)]) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", name, "--nocapture", "--ignored"])
        .envs(vars.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_contains(&text, "running 1 test");
    (output.status.success(), text)
}
