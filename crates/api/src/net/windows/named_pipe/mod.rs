//! Named pipes, over which processes on Windows talk as they do over Unix sockets elsewhere.
//!
//! A pipe has a name such as `\\.\pipe\example`, and an *instance* for each client. A server creates
//! an instance and waits for a client to take it. It creates the next before it hands that one on,
//! because a client that finds no instance fails with [`NotFound`](io::ErrorKind::NotFound).
//!
//! ```no_run
//! use filch::io::AsyncWriteExt;
//! use filch::net::windows::named_pipe::ServerOptions;
//!
//! # async fn serve() -> std::io::Result<()> {
//! const NAME: &str = r"\\.\pipe\greeter";
//! let mut waiting = ServerOptions::new().first_pipe_instance(true).create(NAME)?;
//! loop {
//!     waiting.connect().await?;
//!     let mut client = std::mem::replace(&mut waiting, ServerOptions::new().create(NAME)?);
//!     filch::spawn(async move { client.write_all(b"hello").await });
//! }
//! # }
//! ```
//!
//! A write returns once its bytes are copied, and the system completes it, even after a drop while
//! the runtime lasts. If that fails, the next write reports it. `flush` and `shutdown` do nothing.

mod end;
mod info;
mod options;

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::windows::io::RawHandle;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use filch_driver::Direction;

use self::end::End;
pub use self::info::{PipeEnd, PipeInfo, PipeMode};
pub use self::options::{ClientOptions, ServerOptions};
use crate::io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready};
use crate::sys::os_handle::borrow_os_handle;

/// The server's end of one instance of a pipe, from [`ServerOptions::create`].
#[derive(Debug)]
pub struct NamedPipeServer(End);

/// The client's end of a pipe, from [`ClientOptions::open`].
#[derive(Debug)]
pub struct NamedPipeClient(End);

impl NamedPipeServer {
    /// Waits for a client, unless one has come already.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no client.
    pub async fn connect(&self) -> io::Result<()> {
        self.0.connect().await
    }

    /// Cuts the client off, and discards what is unread in both directions. The instance can then
    /// [`connect`](Self::connect) to another.
    pub fn disconnect(&self) -> io::Result<()> {
        self.0.with_pipe(|pipe| pipe.disconnect())
    }
}

/// What both ends have.
macro_rules! pipe_end {
    ($end:ident) => {
        impl $end {
            /// Takes over a handle.
            ///
            /// # Safety
            /// It must be this end of a pipe, opened with `FILE_FLAG_OVERLAPPED`, and owned by nothing
            /// else. It is closed if this fails.
            pub unsafe fn from_raw_handle(handle: RawHandle) -> io::Result<Self> {
                // SAFETY: the caller gives the same promise.
                unsafe { End::from_raw_handle(handle) }.map(Self)
            }

            /// Asks the system how the pipe was set up.
            pub fn info(&self) -> io::Result<PipeInfo> {
                PipeInfo::of(&self.0)
            }

            /// Waits for any of the states in `interest`. The next operation may still find that it
            /// would block.
            ///
            /// # Cancel safety
            ///
            /// Dropping the future loses nothing.
            pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
                self.0.ready(interest).await
            }

            /// Short for [`ready`](Self::ready) with [`Interest::READABLE`].
            ///
            /// # Cancel safety
            ///
            /// Dropping the future loses nothing.
            pub async fn readable(&self) -> io::Result<()> {
                self.ready(Interest::READABLE).await.map(drop)
            }

            /// Short for [`ready`](Self::ready) with [`Interest::WRITABLE`].
            ///
            /// # Cancel safety
            ///
            /// Dropping the future loses nothing.
            pub async fn writable(&self) -> io::Result<()> {
                self.ready(Interest::WRITABLE).await.map(drop)
            }

            /// Polls for something to read. Only the latest caller is woken.
            pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_io(cx, Direction::Read, || Ok(()))
            }

            /// Polls for room to write. Only the latest caller is woken.
            pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_io(cx, Direction::Write, || Ok(()))
            }

            /// Reads what is there, or fails with `WouldBlock`. Zero means that the other end is gone.
            pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.try_io(Interest::READABLE, || (&self.0).read(buf))
            }

            /// Like [`try_read`](Self::try_read), into several buffers.
            pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
                self.try_io(Interest::READABLE, || (&self.0).read_vectored(bufs))
            }

            /// Like [`try_read`](Self::try_read), and advances `buf`.
            pub fn try_read_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
                self.try_io(Interest::READABLE, || self.0.read_buf(buf))
            }

            /// Writes without waiting, or fails with `WouldBlock`.
            pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
                self.try_io(Interest::WRITABLE, || (&self.0).write(buf))
            }

            /// Like [`try_write`](Self::try_write), from several buffers.
            pub fn try_write_vectored(&self, buf: &[IoSlice<'_>]) -> io::Result<usize> {
                self.try_io(Interest::WRITABLE, || (&self.0).write_vectored(buf))
            }

            /// Calls `f` if the pipe is ready for `interest`. It should return `WouldBlock` only if an
            /// operation on the pipe did, since that clears the readiness.
            pub fn try_io<R>(
                &self,
                interest: Interest,
                f: impl FnOnce() -> io::Result<R>,
            ) -> io::Result<R> {
                self.0.try_io(interest, f)
            }

            /// Repeats [`try_io`](Self::try_io), waiting for readiness, until it would not block.
            ///
            /// # Cancel safety
            ///
            /// Nothing is lost: if the future is dropped, every call so far returned `WouldBlock`.
            pub async fn async_io<R>(
                &self,
                interest: Interest,
                f: impl FnMut() -> io::Result<R>,
            ) -> io::Result<R> {
                self.0.async_io(interest, f).await
            }
        }

        impl AsyncRead for $end {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                (self.0.poll_io(cx, Direction::Read, || self.0.read_buf(buf))).map_ok(drop)
            }
        }

        impl AsyncWrite for $end {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_write_vectored(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                (self.0).poll_io(cx, Direction::Write, || (&self.0).write_vectored(bufs))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }

        borrow_os_handle!($end, |end| end.0);
    };
}

pipe_end!(NamedPipeServer);
pipe_end!(NamedPipeClient);
