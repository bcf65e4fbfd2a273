//! The writing end of a pipe.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll};

use filch_driver::{Direction, Registration};

use super::end::{End, into_blocking};
use crate::io::{AsyncWrite, Interest, Ready};
use crate::net::evented::WRITE;
use crate::net::socket::window;
use crate::sys::os_handle::borrow_os_handle;
use crate::sys::wait;

/// The writing end of a pipe. A write fails with `BrokenPipe` once no reader is left.
///
/// A pipe cannot be half closed, so `shutdown` closes the descriptor, as dropping does. After that,
/// operations fail with `BrokenPipe`, and borrowing the descriptor panics.
///
/// # Examples
///
/// ```
/// use std::io::ErrorKind;
/// use filch::io::AsyncWriteExt;
/// use filch::net::unix::pipe;
///
/// # filch::block_on(async {
/// let (mut sender, receiver) = pipe::pipe()?;
/// drop(receiver);
/// assert_eq!(sender.write_all(b"unheard").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Sender(Option<Registration<File>>);

impl Sender {
    /// Takes over the writing end of a pipe, and puts it in non-blocking mode. Another kind of
    /// file, or one that is not open for writing, gives `InvalidInput`.
    pub fn from_file(file: File) -> io::Result<Sender> {
        End::Writing.check(&file)?;
        Sender::from_file_unchecked(file)
    }

    /// As [`from_file`](Self::from_file), given a descriptor.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::unix::pipe;
    ///
    /// # filch::block_on(async {
    /// let (reader, writer) = std::io::pipe()?;
    /// assert!(pipe::Sender::from_owned_fd(writer.into()).is_ok());
    ///
    /// let wrong_end = pipe::Sender::from_owned_fd(reader.into());
    /// assert_eq!(wrong_end.unwrap_err().kind(), ErrorKind::InvalidInput);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn from_owned_fd(fd: OwnedFd) -> io::Result<Sender> {
        Sender::from_file(fd.into())
    }

    /// As [`from_file`](Self::from_file), without the checks.
    pub fn from_file_unchecked(file: File) -> io::Result<Sender> {
        End::Writing.watch(file).map(|source| Sender(Some(source)))
    }

    /// As [`from_owned_fd`](Self::from_owned_fd), without the checks.
    pub fn from_owned_fd_unchecked(fd: OwnedFd) -> io::Result<Sender> {
        Sender::from_file_unchecked(fd.into())
    }

    /// Writes as much of `buf` as there is room for, or fails with `WouldBlock`. Up to `PIPE_BUF`
    /// bytes are written whole or not at all.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncReadExt;
    /// use filch::net::unix::pipe;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = pipe::pipe()?;
    /// sender.writable().await?;
    /// assert_eq!(sender.try_write(&[0, 9])?, 2);
    /// assert_eq!(receiver.read_u16().await?, 9);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
        self.try_io(|| self.source()?.get_ref().write(buf))
    }

    /// As [`try_write`](Self::try_write), taking from several buffers in order.
    pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.try_io(|| self.source()?.get_ref().write_vectored(&bufs[window(bufs)]))
    }

    /// Waits until the pipe is ready for any part of `interest`, and says for which. The next
    /// operation can still fail with `WouldBlock`.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        Ok(wait::readiness(self.source()?, interest).await?.ready)
    }

    /// Waits until a write is worth trying.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    pub async fn writable(&self) -> io::Result<()> {
        self.ready(WRITE).await.map(drop)
    }

    /// The `poll` form of [`writable`](Self::writable).
    pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        wait::poll(self.source()?, cx, Direction::Write).map_ok(drop)
    }

    /// Runs `operation`, a write of your own, if the pipe is thought to be ready, and otherwise
    /// fails with `WouldBlock`. If `operation` returns `WouldBlock`, the readiness is forgotten.
    pub fn try_io<R>(&self, operation: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.source()?.try_io(WRITE, operation)
    }

    /// Returns the descriptor in blocking mode, as a child process expects it.
    pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
        into_blocking(self.into_nonblocking_fd()?)
    }

    /// Returns the descriptor, still in non-blocking mode.
    pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
        Ok(self.0.ok_or_else(shut_down)?.into_inner().into())
    }

    fn source(&self) -> io::Result<&Registration<File>> {
        self.0.as_ref().ok_or_else(shut_down)
    }
}

impl AsyncWrite for Sender {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        wait::poll_io(self.source()?, cx, Direction::Write, |mut file| {
            file.write(buf)
        })
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let bufs = &bufs[window(bufs)];
        wait::poll_io(self.source()?, cx, Direction::Write, |mut file| {
            file.write_vectored(bufs)
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0 = None;
        Poll::Ready(Ok(()))
    }
}

borrow_os_handle!(Sender, |sender| sender
    .0
    .as_ref()
    .expect(SHUT_DOWN)
    .get_ref());

const SHUT_DOWN: &str = "this pipe sender has been shut down";

fn shut_down() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, SHUT_DOWN)
}
