//! The parent's ends of a child's standard streams.

use std::io::{self, IoSlice};
#[cfg(unix)]
use std::os::fd::OwnedFd;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle;
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll, ready};

use crate::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::sys::Pipe;
use crate::runtime::context::refuse_in_simulation;
use crate::sys::os_handle::borrow_os_handle;

/// Defines a public end of a pipe. It holds `None` after `shutdown`, which only `ChildStdin` has.
macro_rules! pipe {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It converts to a [`Stdio`], to connect two children. [`Child`](super::Child) has an
        /// example.
        #[derive(Debug)]
        pub struct $name(Option<Pipe>);

        impl $name {
            /// Takes over a pipe of a child that the standard library started.
            pub fn from_std(inner: std::process::$name) -> io::Result<Self> {
                refuse_in_simulation("a child process")?;
                Pipe::new(inner.into()).map(Some).map(Self)
            }

            /// Returns the descriptor, in blocking mode.
            #[cfg(unix)]
            pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
                self.0.ok_or_else(shut_down)?.into_owned()
            }

            /// Returns the handle.
            #[cfg(windows)]
            pub fn into_owned_handle(self) -> io::Result<OwnedHandle> {
                self.0.ok_or_else(shut_down)?.into_owned()
            }
        }

        impl TryInto<Stdio> for $name {
            type Error = io::Error;

            fn try_into(self) -> io::Result<Stdio> {
                self.0.ok_or_else(shut_down)?.into_owned().map(Stdio::from)
            }
        }

        borrow_os_handle!($name, |end| end.0.as_ref().expect(SHUT_DOWN).std());
    };
    ($(#[$doc:meta])* $name:ident, readable) => {
        pipe!($(#[$doc])* $name);

        impl AsyncRead for $name {
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                self.0.as_mut().ok_or_else(shut_down)?.poll_read(cx, buf)
            }
        }
    };
}

pipe! {
    /// Writes to a child's standard input, which ends when this is dropped or shut down.
    ///
    /// After `shutdown` the pipe is closed: writes and conversions fail with
    /// [`BrokenPipe`](io::ErrorKind::BrokenPipe), and borrowing its descriptor or handle panics.
    ChildStdin
}

pipe! {
    /// Reads a child's standard output.
    ChildStdout, readable
}

pipe! {
    /// Reads a child's standard error.
    ChildStderr, readable
}

impl AsyncWrite for ChildStdin {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.as_mut().ok_or_else(shut_down)?.poll_write(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.0 {
            Some(pipe) => pipe.poll_flush(cx),
            None => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_flush(cx))?;
        self.0 = None;
        Poll::Ready(Ok(()))
    }
}

const SHUT_DOWN: &str = "the child's standard input has been shut down";

fn shut_down() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, SHUT_DOWN)
}
