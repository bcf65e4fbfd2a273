//! Runs each test of a binary in a process of its own, with a time limit.
//!
//! The tests were written for one binary to a file, and many install signal handlers or panic hooks.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, ensure};

use super::exceptions::Exceptions;
use super::suite::Suite;

/// Only a hang should reach this.
const TIME_LIMIT: &str = "180s";

/// For the tests that are expected to fail, some of which hang.
const TIME_LIMIT_IF_LISTED: &str = "10s";

/// Most of them sleep for much of their time.
const AT_ONCE: usize = 4;

pub(super) struct Outcome {
    /// As `suite::file::function`.
    pub(super) test: String,
    /// What it printed, if it failed.
    pub(super) failure: Option<String>,
}

pub(super) fn run_all(
    binary: &Path,
    suite: &Suite,
    filters: &[String],
    exceptions: &Exceptions,
) -> Result<Vec<Outcome>> {
    let ignored = list(binary, &["--ignored"])?;
    let is_wanted = |name: &String| {
        let test = format!("{}::{name}", suite.name);
        !ignored.contains(name)
            && (filters.is_empty() || filters.iter().any(|part| test.contains(part)))
    };
    let queue = Mutex::new(list(binary, &[])?.into_iter().filter(is_wanted));
    let work = || -> Result<Vec<Outcome>> {
        let names = std::iter::from_fn(|| queue.lock().unwrap().next());
        names
            .map(|name| run_one(binary, suite, &name, exceptions))
            .collect()
    };
    let mut outcomes = Vec::new();
    for share in thread::scope(|scope| {
        [(); AT_ONCE]
            .map(|()| scope.spawn(work))
            .map(|thread| thread.join())
    }) {
        outcomes.extend(share.expect("running a process does not panic")?);
    }
    outcomes.sort_by(|a, b| a.test.cmp(&b.test));
    Ok(outcomes)
}

fn list(binary: &Path, options: &[&str]) -> Result<Vec<String>> {
    let output = Command::new(binary)
        .args(["--list", "--format=terse"])
        .args(options)
        .output()?;
    ensure!(
        output.status.success(),
        "{} cannot list its tests",
        binary.display()
    );
    let text = String::from_utf8(output.stdout)?;
    Ok(text
        .lines()
        .filter_map(|line| line.strip_suffix(": test"))
        .map(String::from)
        .collect())
}

fn run_one(binary: &Path, suite: &Suite, name: &str, exceptions: &Exceptions) -> Result<Outcome> {
    let test = format!("{}::{name}", suite.name);
    let limit = if exceptions.lists(&test) {
        TIME_LIMIT_IF_LISTED
    } else {
        TIME_LIMIT
    };
    // A file rather than a pipe, which a child that the test leaves behind would keep open.
    let log = tempfile::NamedTempFile::new()?;
    let status = Command::new("timeout")
        .args(["--verbose", "--signal=KILL", limit])
        .arg(binary)
        .args(["--exact", name, "--quiet"])
        .current_dir(&suite.folder)
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::null())
        .stdout(log.as_file().try_clone()?)
        .stderr(log.as_file().try_clone()?)
        .status()?;
    let mut printed = Vec::new();
    log.reopen()?.read_to_end(&mut printed)?;
    let printed = String::from_utf8_lossy(&printed);
    let has_passed = status.success() && printed.contains("1 passed");
    Ok(Outcome {
        test,
        failure: (!has_passed).then(|| format!("{}\n{status}", printed.trim())),
    })
}
