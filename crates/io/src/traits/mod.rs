//! The four traits, and macros with which a wrapper passes them on to what it wraps.

mod in_memory;
mod pointers;

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::ReadBuf;

/// A source of bytes. To read from one, import [`AsyncReadExt`](crate::AsyncReadExt).
pub trait AsyncRead {
    /// Appends bytes to `buf`. Success with none appended means the end of the stream, or that `buf`
    /// had no room.
    ///
    /// If there is nothing to read yet, it returns `Pending`, and wakes `cx` when there may be.
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>>;
}

/// A source of bytes with a buffer of its own. To read lines from one, import
/// [`AsyncBufReadExt`](crate::AsyncBufReadExt).
pub trait AsyncBufRead: AsyncRead {
    /// The buffered bytes, after reading some if there were none. They are returned again until they
    /// are [consumed](Self::consume). An empty slice means the end of the stream.
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>>;

    /// Discards the first `amt` bytes of what `poll_fill_buf` returned, which must have that many.
    fn consume(self: Pin<&mut Self>, amt: usize);

    /// Takes back the bytes that were consumed last, if it can, after `poll_fill_buf` was pending. It
    /// lets `read_line` leave half of a character in the reader, and is no part of the public API.
    #[doc(hidden)]
    fn __unconsume(self: Pin<&mut Self>, _bytes: &[u8]) -> bool {
        false
    }
}

/// A destination for bytes. To write to one, import [`AsyncWriteExt`](crate::AsyncWriteExt).
///
/// A method that cannot go on yet returns `Pending`, and wakes `cx` when it may be able to.
pub trait AsyncWrite {
    /// Writes a prefix of `buf`, and returns its length. Zero, unless `buf` is empty, means that the
    /// writer takes no more.
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>>;

    /// Passes on everything that was written and is still held in a buffer.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Flushes, and then tells the other end that nothing more will be written. A wrapper shuts down
    /// what it wraps.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Writes a prefix of the concatenation of `bufs`. By default it writes from the first one that is
    /// not empty.
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let first = bufs.iter().find(|buf| !buf.is_empty());
        self.poll_write(cx, first.map_or(&[], |buf| buf))
    }

    /// Whether `poll_write_vectored` does better than its default.
    fn is_write_vectored(&self) -> bool {
        false
    }
}

/// A stream with a position that can be moved. To move it, import
/// [`AsyncSeekExt`](crate::AsyncSeekExt).
pub trait AsyncSeek {
    /// Begins a seek, which `poll_complete` finishes.
    ///
    /// It may fail if another operation is under way, so call `poll_complete` before it too.
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()>;

    /// Waits for the operation that is under way, if any, and returns the offset from the start.
    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>>;
}

/// The methods of the named trait, for a wrapper. `|this| inner` leads from `Pin<&mut Self>` to the
/// pinned stream. For `AsyncWrite`, a second such closure leads from `&Self` to a reference to it.
macro_rules! forward {
    (AsyncRead, |$this:ident| $inner:expr) => {
        #[inline]
        fn poll_read(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            buf: &mut $crate::ReadBuf<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            let $this = self;
            $inner.poll_read(cx, buf)
        }
    };
    (AsyncBufRead, |$this:ident| $inner:expr) => {
        #[inline]
        fn poll_fill_buf(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<&[u8]>> {
            let $this = self;
            $inner.poll_fill_buf(cx)
        }

        #[inline]
        fn consume(self: std::pin::Pin<&mut Self>, amt: usize) {
            let $this = self;
            $inner.consume(amt);
        }

        #[inline]
        fn __unconsume(self: std::pin::Pin<&mut Self>, bytes: &[u8]) -> bool {
            let $this = self;
            $inner.__unconsume(bytes)
        }
    };
    (AsyncWrite, |$this:ident| $inner:expr, |$shared:ident| $inner_ref:expr) => {
        #[inline]
        fn poll_write(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            buf: &[u8],
        ) -> std::task::Poll<std::io::Result<usize>> {
            let $this = self;
            $inner.poll_write(cx, buf)
        }

        #[inline]
        fn poll_write_vectored(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            bufs: &[std::io::IoSlice<'_>],
        ) -> std::task::Poll<std::io::Result<usize>> {
            let $this = self;
            $inner.poll_write_vectored(cx, bufs)
        }

        #[inline]
        fn is_write_vectored(&self) -> bool {
            let $shared = self;
            $inner_ref.is_write_vectored()
        }

        #[inline]
        fn poll_flush(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            let $this = self;
            $inner.poll_flush(cx)
        }

        #[inline]
        fn poll_shutdown(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            let $this = self;
            $inner.poll_shutdown(cx)
        }
    };
    (AsyncSeek, |$this:ident| $inner:expr) => {
        #[inline]
        fn start_seek(
            self: std::pin::Pin<&mut Self>,
            position: std::io::SeekFrom,
        ) -> std::io::Result<()> {
            let $this = self;
            $inner.start_seek(position)
        }

        #[inline]
        fn poll_complete(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<u64>> {
            let $this = self;
            $inner.poll_complete(cx)
        }
    };
}
pub(crate) use forward;
