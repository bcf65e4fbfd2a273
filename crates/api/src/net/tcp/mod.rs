//! The halves of a [`TcpStream`].
//!
//! Split a stream to read and write at the same time. [`TcpStream::split`] lends a [`ReadHalf`] and
//! a [`WriteHalf`], for two futures in one task. [`TcpStream::into_split`] gives an
//! [`OwnedReadHalf`] and an [`OwnedWriteHalf`], which can move to different tasks. Neither takes a
//! lock.

pub(super) mod listener;
pub(super) mod socket;
pub(super) mod stream;

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use super::TcpStream;
use crate::io::ReadBuf;

super::split::halves!(
    TcpStream,
    SocketAddr,
    r#"# let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
# let mut near = filch::net::TcpStream::connect(listener.local_addr()?).await?;
# let (mut far, _) = listener.accept().await?;"#
);

macro_rules! peeks {
    ($($half:ty),+) => {$(
        impl $half {
            /// As [`TcpStream::peek`].
            ///
            /// # Cancel safety
            ///
            /// Nothing is lost if the future is dropped.
            pub async fn peek(&mut self, buf: &mut [u8]) -> io::Result<usize> {
                self.stream.peek(buf).await
            }

            /// As [`TcpStream::poll_peek`].
            pub fn poll_peek(
                &mut self,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<usize>> {
                self.stream.poll_peek(cx, buf)
            }
        }
    )+};
}

peeks!(ReadHalf<'_>, OwnedReadHalf);
