//! The reading end of a pipe.

use std::fs::File;
use std::io::{self, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use filch_driver::{Direction, Registration};

use super::end::{End, into_blocking};
use crate::io::{AsyncRead, Interest, ReadBuf, Ready};
use crate::net::evented::READ;
use crate::net::socket::{fill, window};
use crate::sys::os_handle::borrow_os_handle;
use crate::sys::wait;

/// The reading end of a pipe.
///
/// The stream ends when the last writer leaves. A FIFO can then get a new writer, and reading goes
/// on.
///
/// # Examples
///
/// ```
/// use filch::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
/// use filch::net::unix::pipe;
///
/// # filch::block_on(async {
/// let (mut sender, receiver) = pipe::pipe()?;
/// sender.write_all(b"done\n").await?;
/// drop(sender);
///
/// let mut lines = BufReader::new(receiver).lines();
/// assert_eq!(lines.next_line().await?.unwrap(), "done");
/// assert_eq!(lines.next_line().await?, None);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Receiver(Registration<File>);

impl Receiver {
    /// Takes over the reading end of a pipe, and puts it in non-blocking mode. Another kind of
    /// file, or one that is not open for reading, gives `InvalidInput`.
    pub fn from_file(file: File) -> io::Result<Receiver> {
        End::Reading.check(&file)?;
        Receiver::from_file_unchecked(file)
    }

    /// As [`from_file`](Self::from_file), given a descriptor.
    pub fn from_owned_fd(fd: OwnedFd) -> io::Result<Receiver> {
        Receiver::from_file(fd.into())
    }

    /// As [`from_file`](Self::from_file), without the checks.
    pub fn from_file_unchecked(file: File) -> io::Result<Receiver> {
        End::Reading.watch(file).map(Receiver)
    }

    /// As [`from_owned_fd`](Self::from_owned_fd), without the checks.
    pub fn from_owned_fd_unchecked(fd: OwnedFd) -> io::Result<Receiver> {
        Receiver::from_file_unchecked(fd.into())
    }

    /// Reads what has arrived, or fails with `WouldBlock`. A count of 0 means that no writer is left
    /// or that `buf` is empty.
    pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.try_io(|| read(self.0.get_ref(), buf))
    }

    /// As [`try_read`](Self::try_read), into the spare room of `buf`, which is advanced and need
    /// not be initialised.
    pub fn try_read_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
        self.try_io(|| read(self.0.get_ref(), buf))
    }

    /// As [`try_read`](Self::try_read), filling several buffers in order.
    pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let window = window(bufs);
        self.try_io(|| self.0.get_ref().read_vectored(&mut bufs[window]))
    }

    /// Waits until the pipe is ready for any part of `interest`, and says for which. The next
    /// operation can still fail with `WouldBlock`.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        Ok(wait::readiness(&self.0, interest).await?.ready)
    }

    /// Waits until a read is worth trying.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    pub async fn readable(&self) -> io::Result<()> {
        self.ready(READ).await.map(drop)
    }

    /// The `poll` form of [`readable`](Self::readable).
    pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        wait::poll(&self.0, cx, Direction::Read).map_ok(drop)
    }

    /// Runs `operation`, a read of your own, if the pipe is thought to be ready, and otherwise
    /// fails with `WouldBlock`. If `operation` returns `WouldBlock`, the readiness is forgotten.
    pub fn try_io<R>(&self, operation: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.0.try_io(READ, operation)
    }

    /// Returns the descriptor in blocking mode, as a child process expects it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncWriteExt;
    /// use filch::net::unix::pipe;
    /// use filch::process::Command;
    ///
    /// # filch::block_on(async {
    /// let (mut sender, receiver) = pipe::pipe()?;
    /// let sorted = Command::new("sort").stdin(receiver.into_blocking_fd()?).output();
    /// sender.write_all(b"2\n1\n").await?;
    /// drop(sender);
    /// assert_eq!(sorted.await?.stdout, b"1\n2\n");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
        into_blocking(self.into_nonblocking_fd()?)
    }

    /// Returns the descriptor, still in non-blocking mode.
    pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
        Ok(self.0.into_inner().into())
    }
}

impl AsyncRead for Receiver {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        wait::poll_io(&self.0, cx, Direction::Read, |file| read(file, &mut *buf)).map_ok(drop)
    }
}

borrow_os_handle!(Receiver, |receiver| receiver.0.get_ref());

/// Reads into the spare room of `buf`, which std's `Read` would have to zero first.
fn read(file: &File, buf: impl BufMut) -> io::Result<usize> {
    let call = |spare: &mut [MaybeUninit<u8>]| {
        // macOS refuses a longer read.
        let len = spare.len().min(i32::MAX as usize);
        // SAFETY: the call writes at most `len` bytes, for which `spare` has room.
        let count = unsafe { libc::read(file.as_raw_fd(), spare.as_mut_ptr().cast(), len) };
        let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
        Ok((count, ()))
    };
    // SAFETY: the call only writes bytes, and returns how many.
    unsafe { fill(buf, call) }.map(|(count, ())| count)
}
