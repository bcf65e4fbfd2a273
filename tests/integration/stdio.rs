//! The standard streams. Each test runs in a child process, whose streams it may replace.

use std::io::{self, BufRead, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::pin;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use filch::io::{AsyncReadExt, AsyncWriteExt, stderr, stdin, stdout};
use filch::time::timeout;
use futures::FutureExt;

use crate::support::{as_child_process, in_child_process, runtime};

fn replace(stream: RawFd, with: impl AsRawFd) {
    // SAFETY: both descriptors are open, and `stream` stays so.
    assert_eq!(unsafe { libc::dup2(with.as_raw_fd(), stream) }, stream);
}

fn pipe_to_stdin() -> PipeWriter {
    let (reader, writer) = io::pipe().unwrap();
    replace(libc::STDIN_FILENO, reader);
    writer
}

fn pipe_from_stdout() -> PipeReader {
    let (reader, writer) = io::pipe().unwrap();
    replace(libc::STDOUT_FILENO, writer);
    reader
}

fn make_non_blocking(stream: RawFd) {
    // SAFETY: the call takes no pointer.
    let outcome = unsafe { libc::fcntl(stream, libc::F_SETFL, libc::O_NONBLOCK) };
    assert_eq!(outcome, 0);
}

/// Far more than a pipe holds.
const MUCH: usize = 1 << 20;

/// Long enough for an operation that fails instead of waiting to do so.
const A_WHILE: Duration = Duration::from_millis(50);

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

#[test]
fn a_full_stdout_holds_up_no_destructor_and_keeps_its_order() {
    in_child_process(&[], || {
        let mut output = pipe_from_stdout();
        let runtime = runtime(2);
        for byte in 0..4 {
            let write = async move {
                let mut stdout = stdout();
                stdout.write_all(&vec![byte; MUCH]).await?;
                stdout.flush().await
            };
            let task = runtime.spawn(async { timeout(A_WHILE, write).await });
            task.join().unwrap().unwrap_err();
        }
        drop(runtime);
        let mut received = vec![0; MUCH];
        for byte in 0..4 {
            output.read_exact(&mut received).unwrap();
            assert!(received == vec![byte; MUCH]);
        }
    });
}

#[test]
fn what_is_queued_for_a_full_stdout_is_bounded() {
    in_child_process(&[], || {
        let mut output = pipe_from_stdout();
        let much = vec![0; MUCH];
        let accepted = (0..100).take_while(|_| stdout().write(&much).now_or_never().is_some());
        let accepted = accepted.count();
        assert!(accepted <= 10, "{accepted} MiB are queued");

        runtime(1).block_on(async {
            let mut stdout = stdout();
            let mut write = pin!(stdout.write_all(b"!"));
            assert!(futures::poll!(&mut write).is_pending());
            output.read_exact(&mut vec![0; accepted * MUCH]).unwrap();
            write.await.unwrap();
        });
    });
}

/// Starts a child that leaves much output queued and exits, and waits until it is exiting.
fn exiting_with_queued_output(
    end: fn(filch::runtime::Runtime),
) -> (std::process::Child, impl Read) {
    let mut command = as_child_process(|| {
        let runtime = runtime(1);
        runtime.block_on(async {
            stdout().write_all(&vec![b'.'; MUCH]).await.unwrap();
            stdout().write_all(b"the last line").await.unwrap();
        });
        eprintln!("exiting");
        end(runtime);
    });
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut stderr, mut line) = (
        io::BufReader::new(child.stderr.take().unwrap()),
        String::new(),
    );
    stderr.read_line(&mut line).unwrap();
    assert_eq!(line, "exiting\n");
    (child, stderr)
}

#[test]
fn an_orderly_end_waits_for_a_reader_that_pauses_for_long() {
    let (child, _stderr) = exiting_with_queued_output(drop);
    // Longer than any other end waits.
    thread::sleep(Duration::from_secs(12));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert!(
        output
            .stdout
            .ends_with(&[&vec![b'.'; MUCH][..], b"the last line"].concat())
    );
}

#[test]
fn a_shutdown_with_a_time_limit_gives_up_on_a_reader_that_has_stopped() {
    gives_up_and_says_so(|runtime| runtime.shutdown_timeout(A_WHILE));
}

#[test]
fn an_exit_inside_the_runtime_gives_up_on_a_reader_that_has_stopped() {
    gives_up_and_says_so(|runtime| runtime.block_on(async { std::process::exit(0) }));
}

#[test]
fn an_exit_beside_the_writers_runtime_gives_up_too_though_another_has_ended_in_order() {
    gives_up_and_says_so(|_alive| {
        drop(runtime(1));
        std::process::exit(0)
    });
}

fn gives_up_and_says_so(end: fn(filch::runtime::Runtime)) {
    let (mut child, mut stderr) = exiting_with_queued_output(end);
    assert!(child.wait().unwrap().success());
    let mut message = String::new();
    stderr.read_to_string(&mut message).unwrap();
    assert!(message.contains("bytes of output unwritten"), "{message}");
}

#[test]
fn a_paused_clock_waits_for_the_standard_streams() {
    in_child_process(&[], || {
        let (mut input, mut output) = (pipe_to_stdin(), pipe_from_stdout());
        thread::spawn(move || {
            thread::sleep(A_WHILE);
            output.read_exact(&mut vec![0; MUCH]).unwrap();
            thread::sleep(A_WHILE);
            input.write_all(b"!").unwrap();
        });
        let exchange = async {
            let mut stdout = stdout();
            stdout.write_all(&vec![b'.'; MUCH]).await?;
            stdout.flush().await?;
            stdin().read_u8().await
        };
        let mut builder = filch::runtime::Builder::new_current_thread();
        let runtime = builder.start_paused(true).build().unwrap();
        let answer = runtime.block_on(async { timeout(A_WHILE, exchange).await });
        assert_eq!(answer.unwrap().unwrap(), b'!');
    });
}

#[test]
fn lines_gather_and_keep_one_order_where_both_streams_lead_to_one_place() {
    in_child_process(&[], || {
        let mut output = pipe_from_stdout();
        let real_stderr = std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned();
        replace(libc::STDERR_FILENO, io::stdout());
        let lines = Vec::from_iter((0..20_000).map(|number| format!("{number:9}\n")));
        // They are more than the pipe holds, and nobody reads it yet.
        runtime(1).block_on(async {
            let (mut stdout, mut stderr) = (stdout(), stderr());
            for (index, line) in lines.iter().enumerate() {
                match index % 100 < 70 {
                    true => stdout.write_all(line.as_bytes()).await.unwrap(),
                    false => stderr.write_all(line.as_bytes()).await.unwrap(),
                }
            }
        });
        let mut received = vec![0; 200_000];
        output.read_exact(&mut received).unwrap();
        replace(libc::STDERR_FILENO, real_stderr.unwrap());
        assert!(received == lines.concat().as_bytes());
    });
}

#[test]
fn a_read_of_a_file_on_standard_input_fills_its_buffer() {
    in_child_process(&[], || {
        let input = crate::files::file_with(&vec![7; MUCH]);
        replace(libc::STDIN_FILENO, input.reopen().unwrap());
        assert_eq!(
            filch::block_on(stdin().read(&mut vec![0; MUCH])).unwrap(),
            MUCH
        );
    });
}

#[test]
fn the_exit_does_the_writes_of_a_file_that_was_never_dropped() {
    const PATH: &str = "FILCH_TEST_LOG";

    let mut child = as_child_process(|| {
        let (runtime, _release) = crate::files::runtime_with_a_busy_pool();
        let log = std::fs::File::create(std::env::var_os(PATH).unwrap()).unwrap();
        runtime.block_on(async {
            let mut log = filch::fs::File::from(log);
            log.write_all(b"one").await.unwrap();
            log.write_all(b"two").await.unwrap();
            std::process::exit(0)
        })
    });
    let log = crate::files::file_with(b"");
    assert!(
        child
            .env(PATH, log.path())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(std::fs::read(log).unwrap(), b"onetwo");
}

#[test]
fn non_blocking_standard_streams_are_waited_for() {
    in_child_process(&[], || {
        let (mut input, mut output) = (pipe_to_stdin(), pipe_from_stdout());
        make_non_blocking(libc::STDIN_FILENO);
        make_non_blocking(libc::STDOUT_FILENO);
        let sent: Vec<_> = (0..MUCH).map(|index| (index % 251) as u8).collect();
        runtime(1).block_on(async {
            timeout(A_WHILE, stdin().read_u8()).await.unwrap_err();
            input.write_all(b"x").unwrap();
            assert_eq!(stdin().read_u8().await.unwrap(), b'x');

            let (mut stdout, mut received) = (stdout(), vec![0; MUCH]);
            stdout.write_all(&sent).await.unwrap();
            timeout(A_WHILE, stdout.flush()).await.unwrap_err();
            output.read_exact(&mut received).unwrap();
            stdout.flush().await.unwrap();
            assert!(received == sent);
        });
    });
}

#[test]
fn the_loss_of_a_dropped_handle_is_reported_by_the_next() {
    in_child_process(&[], || {
        drop(pipe_from_stdout());
        runtime(1).block_on(async {
            stdout().write_all(b"to nobody\n").await.unwrap();
            let error = stdout().write_all(b"again\n").await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::BrokenPipe);
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn stdout_works_again_after_a_full_disk() {
    in_child_process(&[], || {
        replace(
            libc::STDOUT_FILENO,
            std::fs::File::create("/dev/full").unwrap(),
        );
        runtime(1).block_on(async {
            let mut stdout = stdout();
            stdout.write_all(b"lost\n").await.unwrap();
            assert_eq!(
                stdout.flush().await.unwrap_err().kind(),
                ErrorKind::StorageFull
            );
            let log = tempfile::NamedTempFile::new().unwrap();
            replace(libc::STDOUT_FILENO, log.reopen().unwrap());
            stdout.write_all(b"kept\n").await.unwrap();
            stdout.flush().await.unwrap();
            assert_eq!(std::fs::read(log).unwrap(), b"kept\n");
        });
    });
}

#[test]
fn files_streams_and_children_have_the_auto_traits_of_tokios() {
    use std::panic::{RefUnwindSafe, UnwindSafe};

    fn has_all<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    has_all::<(filch::io::Stdin, filch::io::Stdout, filch::io::Stderr)>();
    has_all::<(filch::fs::File, filch::fs::OpenOptions)>();
    has_all::<(filch::process::ChildStdin, filch::process::ChildStdout)>();
    has_all::<(filch::process::Child, filch::signal::unix::Signal)>();
}

#[test]
fn a_handle_can_be_dropped_by_the_holder_of_the_standard_librarys_lock() {
    let output = in_child_process(&[], || {
        let _held = io::stdout().lock();
        runtime(1)
            .block_on(stdout().write_all(b"after the lock"))
            .unwrap();
    });
    assert!(output.stdout.ends_with(b"after the lock"));
}
