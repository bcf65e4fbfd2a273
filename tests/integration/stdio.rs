//! The standard streams. Each test runs in a child process, whose streams it may replace.

use std::io::{self, ErrorKind, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::pin;

use filch::io::{AsyncReadExt, AsyncWriteExt, stderr, stdin, stdout};
use futures::FutureExt;

use crate::support::{in_child_process, runtime};

fn replace(stream: RawFd, with: impl AsRawFd) {
    // SAFETY: both descriptors are open, and `stream` stays so.
    assert_eq!(unsafe { libc::dup2(with.as_raw_fd(), stream) }, stream);
}

fn pipe_to_stdin() -> PipeWriter {
    let (reader, writer) = io::pipe().unwrap();
    replace(libc::STDIN_FILENO, reader);
    writer
}

#[test]
fn a_pending_read_holds_up_neither_shutdown_nor_exit() {
    in_child_process(&[], || {
        std::mem::forget(pipe_to_stdin());
        runtime(1).block_on(async { assert!(stdin().read_u8().now_or_never().is_none()) });
    });
}

#[test]
fn the_bytes_of_an_abandoned_read_go_to_the_next_handle() {
    in_child_process(&[], || {
        let mut input = pipe_to_stdin();
        runtime(1).block_on(async { assert!(stdin().read(&mut [0; 64]).now_or_never().is_none()) });
        input.write_all(b"typed late").unwrap();
        drop(input);
        runtime(1).block_on(async {
            assert_eq!(stdin().read_u8().await.unwrap(), b't');
            let mut rest = String::new();
            stdin().read_to_string(&mut rest).await.unwrap();
            assert_eq!(rest, "yped late");
        });
    });
}

#[test]
fn every_waiting_reader_is_served() {
    in_child_process(&[], || {
        let mut input = pipe_to_stdin();
        filch::block_on(async {
            let readers = (0..40).map(|_| async { stdin().read_u8().await.unwrap() });
            // With this many futures, `join_all` gives each a waker of its own.
            let mut readers = pin!(futures::future::join_all(readers));
            assert!(futures::poll!(&mut readers).is_pending());
            input.write_all(&Vec::from_iter(0..40)).unwrap();
            let mut bytes = readers.await;
            bytes.sort_unstable();
            assert_eq!(bytes, Vec::from_iter(0..40));
        });
    });
}

#[test]
fn output_is_written_by_the_time_its_handle_is_dropped() {
    let output = in_child_process(&[], || {
        filch::block_on(async {
            for number in 0..1000 {
                stdout()
                    .write_all(format!("{number},").as_bytes())
                    .await
                    .unwrap();
            }
            stderr().write_all(b"no newline").await.unwrap();
        });
    });
    let expected: String = (0..1000).map(|number| format!("{number},")).collect();
    assert!(output.stdout.ends_with(expected.as_bytes()));
    assert_eq!(output.stderr, b"no newline");
}

#[test]
fn output_that_is_lost_is_reported() {
    in_child_process(&[], || {
        let (_, unread) = io::pipe().unwrap();
        replace(libc::STDOUT_FILENO, unread);
        filch::block_on(async {
            let mut output = stdout();
            output.write_all(b"to nobody").await.unwrap();
            for _ in 0..2 {
                assert_eq!(
                    output.flush().await.unwrap_err().kind(),
                    ErrorKind::BrokenPipe
                );
            }
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_thread_that_reads_stdin_ends_when_unused_and_starts_again() {
    in_child_process(&[], || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        for _ in 0..2 {
            let read = futures::executor::block_on(filch::io::stdin().read(&mut [0]));
            assert_eq!(read.unwrap(), 0);
            crate::support::eventually(|| threads() == before);
        }
    });
}
