//! The parent's ends of a child's standard streams.

use std::io::{self, IoSlice};
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
#[cfg(windows)]
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle, RawHandle};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::sys::Pipe;
use crate::runtime::context::refuse_in_simulation;

macro_rules! pipe {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It converts to a [`Stdio`], to connect two children. [`Child`](super::Child) has an
        /// example.
        #[derive(Debug)]
        pub struct $name(Pipe);

        impl $name {
            /// Takes over a pipe of a child that the standard library started.
            pub fn from_std(inner: std::process::$name) -> io::Result<Self> {
                refuse_in_simulation("a child process")?;
                Pipe::new(inner.into()).map(Self)
            }

            /// Returns the descriptor, in blocking mode.
            #[cfg(unix)]
            pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
                self.0.into_owned()
            }

            /// Returns the handle.
            #[cfg(windows)]
            pub fn into_owned_handle(self) -> io::Result<OwnedHandle> {
                self.0.into_owned()
            }
        }

        impl TryInto<Stdio> for $name {
            type Error = io::Error;

            fn try_into(self) -> io::Result<Stdio> {
                self.0.into_owned().map(Stdio::from)
            }
        }

        #[cfg(unix)]
        impl AsFd for $name {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.0.borrow()
            }
        }

        #[cfg(unix)]
        impl AsRawFd for $name {
            fn as_raw_fd(&self) -> RawFd {
                self.0.borrow().as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl AsHandle for $name {
            fn as_handle(&self) -> BorrowedHandle<'_> {
                self.0.borrow()
            }
        }

        #[cfg(windows)]
        impl AsRawHandle for $name {
            fn as_raw_handle(&self) -> RawHandle {
                self.0.borrow().as_raw_handle()
            }
        }
    };
    ($(#[$doc:meta])* $name:ident, readable) => {
        pipe!($(#[$doc])* $name);

        impl AsyncRead for $name {
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                self.0.poll_read(cx, buf)
            }
        }
    };
}

pipe! {
    /// Writes to a child's standard input. Only dropping it ends that input; `shutdown` does not.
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
        self.0.poll_write(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
