//! Streams that hold nothing and never wait. Each call takes a unit of the task's budget.

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use filch_core::budget;

use crate::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

/// Makes a stream that is always at its end, and discards what is written to it.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncReadExt};
///
/// # filch::block_on(async {
/// let mut body = Vec::new();
/// assert_eq!(io::empty().read_to_end(&mut body).await?, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub fn empty() -> Empty {
    Empty
}

/// Makes a reader that gives `byte` for ever. Limit it with [`take`](crate::AsyncReadExt::take) before
/// reading to the end.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncReadExt};
///
/// # filch::block_on(async {
/// let mut field = String::new();
/// "id".as_bytes().chain(io::repeat(b'.')).take(6).read_to_string(&mut field).await?;
/// assert_eq!(field, "id....");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub fn repeat(byte: u8) -> Repeat {
    Repeat { byte }
}

/// Makes a writer that accepts and discards everything.
///
/// # Examples
///
/// Skipping a part of a stream that cannot seek:
///
/// ```
/// use filch::io::{self, AsyncReadExt};
///
/// # filch::block_on(async {
/// let mut stream = "padding:payload".as_bytes();
/// io::copy(&mut (&mut stream).take(8), &mut io::sink()).await?;
/// assert_eq!(stream, b"payload");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub fn sink() -> Sink {
    Sink
}

/// The stream of [`empty`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Empty;

/// The reader of [`repeat`].
#[derive(Debug)]
pub struct Repeat {
    byte: u8,
}

/// The writer of [`sink`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Sink;

impl AsyncRead for Empty {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        charged(cx, ())
    }
}

impl AsyncBufRead for Empty {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        charged(cx, &[])
    }

    fn consume(self: Pin<&mut Self>, _: usize) {}
}

impl AsyncSeek for Empty {
    fn start_seek(self: Pin<&mut Self>, _: SeekFrom) -> io::Result<()> {
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        charged(cx, 0)
    }
}

impl AsyncRead for Repeat {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        charged(cx, ()).map_ok(|()| buf.put_repeated(self.byte))
    }
}

macro_rules! discards_writes {
    ($($writer:ty),+) => {$(
        impl AsyncWrite for $writer {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                charged(cx, buf.len())
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                charged(cx, bufs.iter().map(|buf| buf.len()).fold(0, usize::saturating_add))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                charged(cx, ())
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                charged(cx, ())
            }
        }
    )+};
}

discards_writes!(Empty, Sink);

#[inline]
fn charged<T>(cx: &Context<'_>, value: T) -> Poll<io::Result<T>> {
    budget::charge(cx.waker()).map(|()| Ok(value))
}
