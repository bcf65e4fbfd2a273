//! Waiting on any descriptor.

use std::future::poll_fn;
use std::io::{ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

use filch::io::unix::AsyncFd;
use filch::io::{self, Interest, Ready};

use super::{must_wait, run};

fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = std::io::pipe()?;
    for end in [reader.as_fd(), writer.as_fd()] {
        // SAFETY: the descriptor is open.
        let set = unsafe { libc::fcntl(end.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        assert_eq!(set, 0);
    }
    Ok((reader, writer))
}

#[test]
fn a_guard_keeps_readiness_until_it_is_cleared() {
    run(1, async {
        let (reader, mut writer) = pipe()?;
        let mut fd = AsyncFd::watch(reader)?;
        assert!(must_wait(fd.readable()).await);
        writer.write_all(b"ab")?;
        fd.readable().await?.retain_ready();

        let mut guard = poll_fn(|cx| fd.poll_read_ready(cx)).await?;
        assert_eq!(guard.try_io(|fd| fd.get_ref().read(&mut [0])).unwrap()?, 1);
        let mut guard = fd.readable_mut().await?;
        assert_eq!(guard.get_inner_mut().read(&mut [0])?, 1);
        assert!(guard.try_io(|fd| fd.get_mut().read(&mut [0])).is_err());
        assert!(guard.ready().is_empty());
        assert!(must_wait(fd.readable()).await);

        drop(writer);
        assert!(fd.readable().await?.ready().is_read_closed());
        Ok(())
    });
}

#[test]
fn clearing_spares_other_kinds_of_readiness_and_later_events() {
    run(1, async {
        let (near, mut far) = UnixStream::pair()?;
        let fd = AsyncFd::watch(near)?;
        far.write_all(b"a")?;
        let mut stale = fd.readable().await?;
        let mut guard = fd.ready(Interest::READABLE | Interest::WRITABLE).await?;
        guard.clear_ready_matching(Ready::READABLE);
        assert_eq!(guard.ready(), Ready::WRITABLE);
        assert!(must_wait(fd.readable()).await);
        assert!(!must_wait(fd.writable()).await);

        far.write_all(b"b")?;
        fd.readable().await?.retain_ready();
        stale.clear_ready();
        assert!(!must_wait(fd.readable()).await);
        Ok(())
    });
}

#[test]
fn a_pipe_carries_more_than_it_holds() {
    run(2, async {
        let (reader, writer) = pipe()?;
        let reader = AsyncFd::watch_with_interest(reader, Interest::READABLE)?;
        let mut writer = AsyncFd::watch_with_interest(writer, Interest::WRITABLE)?;
        let sender = filch::spawn(async move {
            for _ in 0..1000 {
                let write = writer.async_io_mut(Interest::WRITABLE, |pipe| pipe.write(&[1; 512]));
                assert_eq!(write.await.unwrap(), 512);
            }
        });
        let mut total = 0;
        while total < 512_000 {
            let read = reader.async_io(Interest::READABLE, |mut pipe| pipe.read(&mut [0; 700]));
            total += read.await?;
        }
        assert_eq!(total, 512_000);
        Ok(sender.await?)
    });
}

#[test]
fn replacing_the_inner_value_does_not_close_the_watched_descriptor() {
    run(1, async {
        let (reader, mut writer) = pipe()?;
        let mut fd = AsyncFd::watch(reader)?;
        let (other, _other_writer) = pipe()?;
        let other_number = other.as_raw_fd();
        *fd.get_mut() = other;
        writer.write_all(b"a")?;
        assert!(fd.readable().await?.ready().is_readable());
        assert_eq!(fd.as_raw_fd(), other_number);
        assert_eq!(fd.into_inner().as_raw_fd(), other_number);
        Ok(())
    });
}

#[test]
fn one_descriptor_can_be_borrowed_by_two() {
    run(1, async {
        let (reader, mut writer) = pipe()?;
        let (first, second) = (AsyncFd::watch(&reader)?, AsyncFd::watch(reader.as_fd())?);
        drop(first);
        let unready = second.try_io::<()>(Interest::READABLE, |_| unreachable!());
        assert_eq!(unready.unwrap_err().kind(), ErrorKind::WouldBlock);
        writer.write_all(b"a")?;
        assert!(second.readable().await?.ready().is_readable());
        Ok(())
    });
}

#[test]
fn a_raw_descriptor_can_be_registered() {
    run(1, async {
        let (reader, mut writer) = pipe()?;
        // SAFETY: `reader` keeps the descriptor open.
        let fd = unsafe { AsyncFd::register(reader.as_raw_fd()) }?;
        assert_eq!(fd.as_raw_fd(), reader.as_raw_fd());
        assert!(must_wait(fd.readable()).await);
        writer.write_all(b"a")?;
        assert!(fd.readable().await?.ready().is_readable());
        drop(fd);
        assert_eq!((&reader).read(&mut [0])?, 1);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_without_a_reader_stays_ready_to_fail_every_write() {
    run(1, async {
        let (reader, mut writer) = pipe()?;
        while writer.write(&[0; 4096]).is_ok() {}
        let fd = AsyncFd::watch(writer)?;
        drop(reader);
        for _ in 0..2 {
            let mut guard = fd.writable().await?;
            assert!(guard.ready().is_write_closed());
            let outcome = guard.try_io(|fd| fd.get_ref().write(&[0])).unwrap();
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::BrokenPipe);
        }
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_cannot_be_watched_is_handed_back() {
    run(1, async {
        let refusal = AsyncFd::watch(tempfile::tempfile()?).unwrap_err();
        let (mut file, error) = refusal.into_parts();
        assert_eq!(error.raw_os_error(), Some(libc::EPERM));
        file.write_all(b"still open")
    });
}

#[test]
fn a_number_that_is_no_descriptor_is_an_error() {
    // SAFETY: such a number is allowed.
    let (fd, cause) = unsafe { AsyncFd::register(-1) }.unwrap_err().into_parts();
    assert_eq!((fd, cause.raw_os_error()), (-1, Some(libc::EBADF)));
}

#[test]
fn clearing_spares_a_true_hang_up() {
    run(1, async {
        let (near, far) = std::os::unix::net::UnixStream::pair()?;
        let fd = AsyncFd::watch(near)?;
        drop(far);
        fd.readable().await?.clear_ready();
        fd.writable().await?.clear_ready();
        assert!(fd.readable().await?.ready().is_read_closed());
        assert!(fd.writable().await?.ready().is_write_closed());
        Ok(())
    });
}

#[test]
fn new_asks_only_for_a_raw_descriptor_as_in_tokio() {
    /// It does not implement `AsFd`.
    struct OnlyRaw(PipeReader);

    impl AsRawFd for OnlyRaw {
        fn as_raw_fd(&self) -> std::os::fd::RawFd {
            self.0.as_raw_fd()
        }
    }

    run(1, async {
        let (reader, mut writer) = pipe()?;
        #[allow(deprecated)]
        let fd = AsyncFd::new(OnlyRaw(reader))?;
        assert!(must_wait(fd.readable()).await);
        writer.write_all(b"a")?;
        let read = fd.async_io(Interest::READABLE, |fd| (&fd.0).read(&mut [0; 2]));
        assert_eq!(read.await?, 1);
        Ok(())
    });
}

/// Closing any descriptor of a file releases the process's POSIX locks on it.
#[test]
fn a_registered_descriptor_is_not_duplicated() {
    run(1, async {
        let (reader, _writer) = pipe()?;
        // SAFETY: `reader` keeps the descriptor open.
        let fd = unsafe { AsyncFd::register(reader.as_raw_fd()) }?;
        assert_eq!(fd.as_fd().as_raw_fd(), reader.as_raw_fd());
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_descriptor_can_be_registered_twice() {
    run(1, async {
        let (reader, mut writer) = pipe()?;
        // SAFETY: `reader` keeps the descriptor open.
        let register = || unsafe { AsyncFd::register(reader.as_raw_fd()) };
        let (first, second) = (register()?, register()?);
        drop(first);
        writer.write_all(b"a")?;
        assert!(second.readable().await?.ready().is_readable());
        Ok(())
    });
}
