//! The translation between filch's IO traits and hyper's.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch::io::{AsyncRead, AsyncWrite, ReadBuf};
use hyper::rt;
use pin_project_lite::pin_project;

pin_project! {
    /// Gives hyper's IO traits to a stream that has filch's, and filch's to one that has hyper's. It
    /// takes the place of `TokioIo`, and buffers nothing.
    ///
    /// # Examples
    ///
    /// A request through hyper's own builder, and then a write to the upgraded connection:
    ///
    /// ```no_run
    /// use filch::{io::AsyncWriteExt, net::TcpStream};
    /// use filch_hyper::IoAdapter;
    ///
    /// # async fn upgrade(request: hyper::Request<String>) -> anyhow::Result<()> {
    /// let stream = IoAdapter::new(TcpStream::connect("127.0.0.1:3000").await?);
    /// let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    /// filch::spawn(connection.with_upgrades());
    ///
    /// let upgraded = hyper::upgrade::on(sender.send_request(request).await?).await?;
    /// IoAdapter::new(upgraded).write_all(b"hello").await?;
    /// # Ok(()) }
    /// ```
    #[derive(Debug)]
    pub struct IoAdapter<S> {
        #[pin]
        stream: S,
    }
}

impl<S> IoAdapter<S> {
    /// Wraps a stream of either kind.
    pub fn new(stream: S) -> IoAdapter<S> {
        IoAdapter { stream }
    }

    /// Borrows the stream.
    pub fn inner(&self) -> &S {
        &self.stream
    }

    /// Borrows the stream mutably.
    pub fn inner_mut(&mut self) -> &mut S {
        &mut self.stream
    }

    /// Gives the stream back.
    pub fn into_inner(self) -> S {
        self.stream
    }

    fn pinned(self: Pin<&mut Self>) -> Pin<&mut S> {
        self.project().stream
    }
}

impl<S: AsyncRead> rt::Read for IoAdapter<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // SAFETY: the memory goes only to a `ReadBuf`, which never de-initialises a byte.
        let mut lent = ReadBuf::uninit(unsafe { cursor.as_mut() });
        let start = lent.filled().as_ptr();
        ready!(self.pinned().poll_read(cx, &mut lent))?;
        // Safe code can assign another buffer to `lent`, whose length says nothing of the cursor's.
        let (filled, count) = (lent.filled().as_ptr(), lent.filled().len());
        assert!(filled == start, "the stream replaced its ReadBuf");
        // SAFETY: the stream has filled `count` bytes at the start of the cursor's memory.
        unsafe { cursor.advance(count) };
        Poll::Ready(Ok(()))
    }
}

impl<S: rt::Read> AsyncRead for IoAdapter<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // SAFETY: the memory goes only to hyper's `ReadBuf`, which never de-initialises a byte.
        let mut lent = rt::ReadBuf::uninit(unsafe { buf.unfilled_mut() });
        // The stream gets only a cursor, through which it cannot replace `lent`.
        ready!(self.pinned().poll_read(cx, lent.unfilled()))?;
        let count = lent.filled().len();
        // SAFETY: the stream has filled `count` bytes at the start of the unfilled part of `buf`.
        unsafe { buf.assume_init(count) };
        buf.advance(count);
        Poll::Ready(Ok(()))
    }
}

/// The body of an impl of either write trait, whose methods have the same signatures.
macro_rules! forward_writes {
    () => {
        fn poll_write(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            self.pinned().poll_write(cx, buf)
        }

        fn poll_write_vectored(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bufs: &[IoSlice<'_>],
        ) -> Poll<io::Result<usize>> {
            self.pinned().poll_write_vectored(cx, bufs)
        }

        fn is_write_vectored(&self) -> bool {
            self.stream.is_write_vectored()
        }

        fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.pinned().poll_flush(cx)
        }

        fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.pinned().poll_shutdown(cx)
        }
    };
}

impl<S: AsyncWrite> rt::Write for IoAdapter<S> {
    forward_writes!();
}

impl<S: rt::Write> AsyncWrite for IoAdapter<S> {
    forward_writes!();
}
