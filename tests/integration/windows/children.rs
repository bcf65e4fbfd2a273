//! Child processes and their pipes.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::process::Stdio;

use filch::io::AsyncWriteExt;
use filch::process::Command;
use futures::FutureExt;

use crate::support::{as_child_process, finishes, runtime};

/// A command for a child that copies its input to its standard error.
fn echo() -> Command {
    let copy = || _ = io::copy(&mut io::stdin(), &mut io::stderr()).unwrap();
    let mut command = Command::from(as_child_process(copy));
    (command.stdin(Stdio::piped()).stdout(Stdio::null())).stderr(Stdio::piped());
    command
}

#[test]
fn a_child_gives_its_status_and_output() {
    finishes(|| {
        let mut command = Command::new("cmd");
        command.raw_arg("/c echo hello& exit 3");
        let output = runtime(1).block_on(async { command.output().await.unwrap() });
        assert_eq!(
            (output.status.code(), &*output.stdout),
            (Some(3), &b"hello\r\n"[..])
        );
    });
}

#[test]
fn dropping_a_full_stdin_does_not_wait_for_the_child() {
    let mut echo = echo();
    finishes(move || {
        let sent: Vec<_> = (0..1 << 20).map(|index| (index % 251) as u8).collect();
        let output = runtime(1).block_on(async {
            let mut child = echo.spawn()?;
            child.stdin.take().unwrap().write_all(&sent).await?;
            child.wait_with_output().await
        });
        assert!(output.unwrap().stderr == sent);
    });
}

#[test]
fn an_exit_wakes_only_its_own_waiter() {
    let mut echo = echo();
    finishes(move || {
        let runtime = runtime(1);
        let start = |_| {
            let mut child = echo.spawn().unwrap();
            let stdin = child.stdin.take();
            let task = runtime.spawn(async move {
                let (mut wait, mut polls) = (pin!(child.wait()), 0);
                let status = poll_fn(|cx| {
                    polls += 1;
                    wait.as_mut().poll(cx)
                });
                assert!(status.await.unwrap().success());
                polls
            });
            (stdin, task)
        };
        for (stdin, task) in Vec::from_iter((0..4).map(start)) {
            drop(stdin);
            assert!(task.join().unwrap() <= 2);
        }
    });
}

#[test]
fn a_child_can_be_killed_or_dropped_during_a_wait() {
    let mut echo = echo();
    finishes(move || {
        runtime(1).block_on(async {
            for is_dropped in [false, true] {
                let mut child = echo.kill_on_drop(true).spawn().unwrap();
                let (_stdin, mut stderr) = (child.stdin.take(), child.stderr.take().unwrap());
                assert!(child.wait().now_or_never().is_none());
                if !is_dropped {
                    child.kill().await.unwrap();
                    assert!(!child.wait().await.unwrap().success());
                }
                drop(child);
                let echoed = filch::io::copy(&mut stderr, &mut filch::io::sink()).await;
                assert_eq!(echoed.unwrap(), 0);
            }
        });
    });
}
