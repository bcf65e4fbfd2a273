//! Child processes, their pipes, and reaping them.
#![cfg(target_os = "linux")]

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::process::{Child, Command};
use futures::{FutureExt, future};

use crate::support::{eventually, finishes, in_child_process, runtime};

fn run(body: impl Future<Output = ()> + Send + 'static) {
    finishes(|| runtime(2).block_on(body));
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// A child that copies its input, and so lives until that is closed.
pub(crate) fn cat(kill_on_drop: bool) -> Child {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command.kill_on_drop(kill_on_drop).spawn().unwrap()
}

/// True of a zombie too.
pub(crate) fn exists(id: u32) -> bool {
    Path::new(&format!("/proc/{id}")).exists()
}

#[test]
fn settings_reach_the_child() {
    run(async {
        let mut command = shell("echo $KEPT$REMOVED; pwd >&2; exit 3");
        command
            .envs([("KEPT", "a"), ("REMOVED", "b")])
            .env_remove("REMOVED");
        let output = command.current_dir("/").output().await.unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert_eq!(
            (&*output.stdout, &*output.stderr),
            (&b"a\n"[..], &b"/\n"[..])
        );
    });
}

#[test]
fn a_missing_program_is_an_error() {
    let error = Command::new("/no/such/program").spawn().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[test]
fn both_outputs_may_overflow_their_pipes() {
    run(async {
        let script = "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero";
        let output = shell(script).output().await.unwrap();
        assert_eq!(
            (output.stdout.len(), output.stderr.len()),
            (200_000, 300_000)
        );
    });
}

#[test]
fn every_byte_passes_through_a_pipeline() {
    run(async {
        let mut first = cat(false);
        let link: Stdio = first.stdout.take().unwrap().try_into().unwrap();
        let output = Command::new("cat").stdin(link).output();
        let sent: Vec<u8> = (0..1_000_000).map(|n| (n % 251) as u8).collect();
        let feed = async {
            first.stdin.as_mut().unwrap().write_all(&sent).await?;
            first.wait().await
        };
        let (status, output) = future::try_join(feed, output).await.unwrap();
        assert!(status.success() && output.status.success());
        assert!(output.stdout == sent);
    });
}

#[test]
fn shutting_down_stdin_ends_the_childs_input() {
    run(async {
        let mut child = cat(false);
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        stdin.write_all(b"last words").await.unwrap();
        stdin.shutdown().await.unwrap();
        let mut text = String::new();
        stdout.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "last words");

        stdin.shutdown().await.unwrap();
        let refusals = [stdin.write_u8(0).await, stdin.into_owned_fd().map(drop)];
        let kinds = refusals.map(|refusal| refusal.unwrap_err().kind());
        assert_eq!(kinds, [ErrorKind::BrokenPipe; 2]);
    });
}

#[test]
fn a_killed_child_keeps_its_status_and_breaks_its_pipe() {
    run(async {
        let mut child = cat(false);
        let mut stdin = child.stdin.take().unwrap();
        assert!(child.wait().now_or_never().is_none());
        assert_eq!(child.try_wait().unwrap(), None);
        child.kill().await.unwrap();
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
        assert_eq!(child.id(), None);
        child.start_kill().unwrap();
        // Another test's child may hold the pipe's other end between its fork and its exec.
        let error = loop {
            if let Err(error) = stdin.write_all(b"x").await {
                break error;
            }
        };
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn many_children_each_report_their_own_status() {
    run(async {
        let start = |code| filch::spawn(shell(&format!("exit {code}")).status());
        for (task, code) in (0..100).map(start).collect::<Vec<_>>().into_iter().zip(0..) {
            assert_eq!(task.await.unwrap().unwrap().code(), Some(code));
        }
    });
}

#[test]
fn a_dropped_child_runs_on_and_is_reaped() {
    run(async {
        let mut child = cat(false);
        let id = child.id().unwrap();
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        drop(child);
        stdin.write_u8(7).await.unwrap();
        assert_eq!(stdout.read_u8().await.unwrap(), 7);
        drop(stdin);
        eventually(|| !exists(id));
    });
}

#[test]
fn a_child_is_reaped_after_its_runtime_has_shut_down() {
    in_child_process(&[], || {
        for kill_on_drop in [false, true] {
            let runtime = runtime(1);
            let mut child = runtime.block_on(async { cat(kill_on_drop) });
            let (id, stdin) = (child.id().unwrap(), child.stdin.take());
            runtime.spawn(async move { child.wait().await });
            drop(runtime);
            if !kill_on_drop {
                assert!(exists(id));
                drop(stdin);
            }
            eventually(|| !exists(id));
        }
    });
}

#[test]
fn a_pipe_of_a_standard_child_can_be_taken_over() {
    run(async {
        let mut echo = std::process::Command::new("echo");
        let mut child = echo.arg("hello").stdout(Stdio::piped()).spawn().unwrap();
        let pipe = filch::process::ChildStdout::from_std(child.stdout.take().unwrap());
        let mut text = String::new();
        pipe.unwrap().read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "hello\n");
        child.wait().unwrap();
    });
}

#[test]
fn a_wait_follows_its_child_to_another_runtime() {
    finishes(|| {
        let local = filch::runtime::LocalRuntime::new().unwrap();
        let mut child = local.block_on(async { cat(false) });
        let stdin = child.stdin.take();
        local.block_on(async { assert!(child.wait().now_or_never().is_none()) });
        runtime(1).block_on(async { assert!(child.wait().now_or_never().is_none()) });
        // One of those runtimes is idle, and the other is gone.
        let exit = async { future::join(child.wait(), async { drop(stdin) }).await.0 };
        assert!(runtime(1).block_on(exit).unwrap().success());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_that_asks_to_die_with_its_parents_thread_outlives_the_stand_in_that_started_it() {
    use std::time::Duration;

    let mut builder = filch::runtime::Builder::new();
    let runtime = builder
        .worker_threads(1)
        .thread_keep_alive(Duration::ZERO)
        .build()
        .unwrap();
    let start = async {
        let mut command = filch::process::Command::new("sleep");
        // SAFETY: the call is safe between `fork` and `exec`.
        unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))) };
        command.arg("0.2").spawn().unwrap()
    };
    // The only worker waits, so a stand-in runs that task.
    let mut child = runtime
        .spawn(async { filch::spawn(start).join() })
        .join()
        .unwrap()
        .unwrap();
    assert!(runtime.block_on(child.wait()).unwrap().success());
}
