//! A `File` that cannot seek, such as a pipe or a terminal, waits for input without a thread.

use std::fs::File as StdFile;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use filch::fs::File;
use filch::io::{AsyncReadExt, AsyncSeekExt};
use filch::runtime::Builder;
use futures::FutureExt;

use crate::files::runtime_with_a_busy_pool;
use crate::support::{finishes, runtime};

/// A file that cannot seek, and its other end.
fn stream() -> (File, StdFile) {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    (OwnedFd::from(near).into(), OwnedFd::from(far).into())
}

#[test]
fn a_pending_read_of_a_stream_holds_up_neither_writes_nor_shutdown_and_loses_nothing() {
    finishes(|| {
        let (mut file, mut far) = stream();
        runtime(1).block_on(async {
            assert!(file.read(&mut [0; 16]).now_or_never().is_none());
            file.write_all(b"?").await.unwrap();
            file.flush().await.unwrap();
        });
        far.read_exact(&mut [0]).unwrap();
        far.write_all(b"answer").unwrap();
        drop(far);
        // This read is dropped too late to be called off, and fetches the whole answer.
        let (busy, release) = runtime_with_a_busy_pool();
        busy.block_on(async {
            assert!(file.read(&mut [0; 16]).now_or_never().is_none());
            drop(release);
            assert_eq!(file.read_u8().await.unwrap(), b'a');
        });
        let mut rest = String::new();
        let mut file = file.try_into_std().unwrap_err();
        filch::block_on(file.read_to_string(&mut rest)).unwrap();
        assert_eq!(rest, "nswer");
    });
}

#[test]
fn silent_streams_take_no_thread_and_close_when_dropped() {
    finishes(|| {
        let builder = Builder::new().max_blocking_threads(1).build();
        builder.unwrap().block_on(async {
            let mut streams: Vec<_> = (0..4).map(|_| stream()).collect();
            for (file, _) in &mut streams {
                assert!(file.read_u8().now_or_never().is_none());
            }
            let (mut last, mut far) = streams.pop().unwrap();
            far.write_all(b"x").unwrap();
            assert_eq!(last.read_u8().await.unwrap(), b'x');
            assert!(last.read_u8().now_or_never().is_none());
            last.try_into_std().unwrap();
            for (file, mut far) in streams {
                drop(file);
                assert_eq!(far.read(&mut [0]).unwrap(), 0);
            }
        });
    });
}

#[test]
fn a_read_of_a_stream_that_is_only_for_writing_fails() {
    finishes(|| {
        let (_reader, writer) = io::pipe().unwrap();
        let outcome = filch::block_on(File::from(OwnedFd::from(writer)).read_u8());
        assert_eq!(outcome.unwrap_err().raw_os_error(), Some(libc::EBADF));
    });
}

#[test]
fn a_non_blocking_stream_is_waited_for_in_both_directions() {
    finishes(|| {
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let [mut reader, mut writer] = [near, far].map(|end| {
            end.set_nonblocking(true).unwrap();
            File::from(OwnedFd::from(end))
        });
        let (sent, mut received) = (vec![7; 1 << 20], vec![0; 1 << 20]);
        runtime(1).block_on(async {
            let mut polls = 0;
            let mut read = Box::pin(reader.read_u8());
            let counted = std::future::poll_fn(|cx| {
                polls += 1;
                read.poll_unpin(cx)
            });
            let patience = Duration::from_millis(100);
            filch::time::timeout(patience, counted).await.unwrap_err();
            assert!(polls <= 4, "it spins: {polls} polls");
            drop(read);

            writer.write_all(&sent).await.unwrap();
            filch::time::timeout(patience, writer.flush())
                .await
                .unwrap_err();
            reader.read_exact(&mut received).await.unwrap();
            writer.flush().await.unwrap();
        });
        assert!(received == sent);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_eventfd_keeps_the_bytes_of_a_dropped_read_although_it_can_seek() {
    finishes(|| {
        // SAFETY: the call takes no pointer, and nothing else owns the descriptor.
        let mut file: File = unsafe { std::os::fd::FromRawFd::from_raw_fd(libc::eventfd(7, 0)) };
        let (runtime, release) = runtime_with_a_busy_pool();
        runtime.block_on(async {
            let mut count = [0; 8];
            assert!(file.read(&mut count).now_or_never().is_none());
            drop(release);
            file.metadata().await.unwrap();
            file.read_exact(&mut count).await.unwrap();
            assert_eq!(u64::from_ne_bytes(count), 7);
        });
    });
}

#[test]
fn a_stream_with_room_has_been_written_when_its_file_is_dropped() {
    finishes(|| {
        let (runtime, _release) = runtime_with_a_busy_pool();
        for _ in 0..200 {
            let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
            far.set_nonblocking(true).unwrap();
            let mut file = File::from(OwnedFd::from(near));
            runtime.block_on(file.write_all(b"x")).unwrap();
            drop(file);
            assert_eq!(far.read(&mut [0]).unwrap(), 1);
        }
    });
}

#[test]
fn a_full_stream_holds_up_no_runtime_and_keeps_the_order_of_clones() {
    finishes(|| {
        let (mut file, mut far) = stream();
        runtime(1).block_on(async move {
            let mut clone = file.try_clone().await.unwrap();
            file.write_all(&vec![1; 1 << 20]).await.unwrap();
            clone.write_all(&[2]).await.unwrap();
        });
        let mut received = Vec::new();
        far.read_to_end(&mut received).unwrap();
        assert!(received == [vec![1; 1 << 20], vec![2]].concat());
    });
}

#[test]
fn dropping_a_full_pipe_does_not_wait_for_its_reader() {
    finishes(|| {
        let (reader, writer) = io::pipe().unwrap();
        let [mut reader, mut writer] = [OwnedFd::from(reader), writer.into()].map(File::from);
        let mut received = Vec::new();
        runtime(1).block_on(async {
            writer.write_all(&vec![7; 1 << 20]).await.unwrap();
            drop(writer);
            reader.read_to_end(&mut received).await.unwrap();
        });
        assert!(received == vec![7; 1 << 20]);
    });
}

#[test]
fn a_read_of_a_stream_needs_no_worker_and_no_driver() {
    async fn answered_late() {
        let (mut file, mut far) = stream();
        let mut read = std::pin::pin!(file.read_u8());
        assert!(futures::poll!(&mut read).is_pending());
        far.write_all(b"!").unwrap();
        assert_eq!(read.await.unwrap(), b'!');
    }

    finishes(|| {
        let undriven = Builder::new_current_thread().build().unwrap();
        undriven.handle().block_on(answered_late());
        let nested = || async { futures::executor::block_on(answered_late()) };
        undriven.block_on(nested());
        let pool = runtime(1);
        pool.spawn(nested()).join().unwrap();
        pool.spawn(answered_late()).join().unwrap();
    });
}

#[cfg(target_os = "linux")]
#[filch::test]
async fn a_stream_that_was_opened_not_to_block_says_when_it_is_empty() -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fifo");
    mknodat(CWD, &path, FileType::Fifo, Mode::RWXU, 0)?;
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK);
    let error = options.open(&path).await?.read_u8().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WouldBlock);
    Ok(())
}

#[filch::test(seeds = 1)]
async fn a_simulation_refuses_to_read_a_stream() {
    let (mut file, _far) = stream();
    assert_eq!(
        file.read_u8().await.unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

#[filch::test]
async fn a_seek_is_refused() {
    let refusal = stream().0.rewind().await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::NotSeekable);
}

/// Each test has a process of its own, since other tests' children would inherit the descriptors.
#[cfg(target_os = "linux")]
mod terminals {
    use std::mem::MaybeUninit;
    use std::os::fd::FromRawFd;
    use std::ptr::{null, null_mut};

    use super::*;
    use crate::support::in_child_process;

    /// A pseudo-terminal whose reads wait for `least` bytes or a whole line, and its keyboard.
    fn terminal(by_line: bool, least: u8) -> (File, StdFile) {
        let (mut keyboard, mut terminal) = (0, 0);
        let mut settings = MaybeUninit::uninit();
        // SAFETY: the pointers are live or may be null, `tcgetattr` fills in the settings, and
        // nothing else owns the two descriptors.
        unsafe {
            let opened = libc::openpty(&mut keyboard, &mut terminal, null_mut(), null(), null());
            assert_eq!(opened, 0);
            assert_eq!(libc::tcgetattr(terminal, settings.as_mut_ptr()), 0);
            let mut settings = settings.assume_init();
            settings.c_lflag = if by_line { libc::ICANON } else { 0 };
            (settings.c_cc[libc::VMIN], settings.c_cc[libc::VTIME]) = (least, 0);
            assert_eq!(libc::tcsetattr(terminal, libc::TCSANOW, &settings), 0);
            (File::from_raw_fd(terminal), StdFile::from_raw_fd(keyboard))
        }
    }

    #[test]
    fn a_silent_terminal_takes_no_thread() {
        in_child_process(&[], || {
            let runtime = Builder::new().max_blocking_threads(1).build().unwrap();
            for (by_line, least) in [(true, 0), (false, 1)] {
                let (mut file, mut keyboard) = terminal(by_line, least);
                runtime.block_on(async {
                    assert!(file.read_u8().now_or_never().is_none());
                    // This would hang if the read had the pool's only thread.
                    filch::task::spawn_blocking(|| ()).await.unwrap();
                    keyboard.write_all(b"x\n").unwrap();
                    assert_eq!(file.read_u8().await.unwrap(), b'x');
                });
            }
        });
    }

    #[test]
    fn dropping_a_full_terminal_does_not_wait_for_its_reader() {
        in_child_process(&[], || {
            let (mut file, mut screen) = terminal(false, 1);
            let mut shown = vec![0; 1 << 20];
            runtime(1).block_on(async move { file.write_all(&vec![b'x'; 1 << 20]).await.unwrap() });
            screen.read_exact(&mut shown).unwrap();
            assert!(shown.iter().all(|&byte| byte == b'x'));
        });
    }

    #[test]
    fn a_terminal_that_is_set_not_to_wait_reads_nothing() {
        in_child_process(&[], || {
            let (mut file, _keyboard) = terminal(false, 0);
            assert_eq!(runtime(1).block_on(file.read(&mut [0])).unwrap(), 0);
        });
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_read_of_a_device_comes_after_the_handles_own_writes() {
    finishes(|| {
        // SAFETY: the call takes no pointer, and nothing else owns the descriptor.
        let mut file: File = unsafe { std::os::fd::FromRawFd::from_raw_fd(libc::eventfd(1, 0)) };
        crate::support::runtime(1).block_on(async {
            let mut count = [0; 8];
            for _ in 0..200 {
                for _ in 0..10 {
                    file.write_all(&1_u64.to_ne_bytes()).await.unwrap();
                }
                file.read_exact(&mut count).await.unwrap();
                assert_eq!(u64::from_ne_bytes(count), 11);
                file.write_all(&1_u64.to_ne_bytes()).await.unwrap();
            }
        });
    });
}
