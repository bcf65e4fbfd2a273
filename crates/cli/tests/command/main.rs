//! The command against a process that listens, which is this test binary run again.

#![cfg(unix)]

mod errors;
mod socket;
mod views;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use filch::runtime::{Builder, Runtime};
use tempfile::TempDir;

/// How long a test waits for something that must happen. Only a hang should ever reach it.
const PATIENCE: Duration = Duration::from_secs(60);
const READY: &str = "the program is ready";

/// A child process, with a folder for temporary files of its own. It ends when its stdin closes.
struct Program {
    child: Child,
    _stdout: BufReader<ChildStdout>,
    folder: TempDir,
}

/// A command that runs the calling test again. In that process, this calls `start` and then waits for stdin to
/// close.
fn again<T>(start: impl FnOnce() -> T) -> Command {
    const IS_CHILD: &str = "FILCH_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        let _started = start();
        println!("{READY}");
        std::io::stdin().lines().for_each(drop);
        std::process::exit(0);
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    command.env(IS_CHILD, "1").env("FILCH_ATTACH", " Yes ");
    command
}

fn runtime() -> Runtime {
    Builder::new()
        .worker_threads(2)
        .standby_threads(0)
        .build()
        .unwrap()
}

/// Waits until every task has begun its first poll. Until then, dumps and frames have no name or line for it.
#[track_caller]
fn await_first_polls(runtime: &Runtime) {
    eventually(|| runtime.dump().not_started() == 0);
}

impl Program {
    fn start<T>(start: impl FnOnce() -> T) -> Self {
        Self::run(&mut again(start), tempfile::tempdir().unwrap())
    }

    fn run(command: &mut Command, folder: TempDir) -> Self {
        let command = command.env("TMPDIR", folder.path()).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        assert!(
            (&mut stdout)
                .lines()
                .any(|line| line.unwrap().ends_with(READY))
        );
        Self {
            child,
            _stdout: stdout,
            folder,
        }
    }

    fn pid(&self) -> String {
        self.child.id().to_string()
    }

    fn socket(&self) -> PathBuf {
        sockets_in(&self.folder).join(format!("{}.sock", self.pid()))
    }

    /// What a subcommand prints about it.
    #[track_caller]
    fn show(&self, subcommand: &str, options: &[&str]) -> String {
        printed(filch(
            &self.folder,
            &[&[subcommand, &self.pid()], options].concat(),
        ))
    }

    fn exit(&mut self) {
        self.child.stdin.take().unwrap().flush().unwrap();
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn sockets_in(folder: &TempDir) -> PathBuf {
    folder.path().join(
        filch_diagnose::attach::address::folder()
            .file_name()
            .unwrap(),
    )
}

fn filch(folder: &TempDir, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_filch"));
    command
        .args(arguments)
        .env("TMPDIR", folder.path())
        .output()
        .unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true");
        thread::sleep(Duration::from_millis(10));
    }
}
