//! The four traits, and macros with which a wrapper passes them on to what it wraps.

mod in_memory;
mod pointers;

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::ReadBuf;

/// A source of bytes, which can be read without blocking the thread.
///
/// Implement it to make a stream of your own. To read from one, import `AsyncReadExt`.
///
/// # Examples
///
/// A wrapper that counts the bytes that pass through it:
///
/// ```
/// use std::pin::Pin;
/// use std::task::{Context, Poll, ready};
///
/// use filch::io::{self, AsyncRead, AsyncReadExt, ReadBuf};
///
/// struct Metered<R> {
///     inner: R,
///     total: usize,
/// }
///
/// impl<R: AsyncRead + Unpin> AsyncRead for Metered<R> {
///     fn poll_read(
///         mut self: Pin<&mut Self>,
///         cx: &mut Context<'_>,
///         buf: &mut ReadBuf<'_>,
///     ) -> Poll<io::Result<()>> {
///         // The buffer may hold bytes from an earlier read.
///         let before = buf.filled().len();
///         ready!(Pin::new(&mut self.inner).poll_read(cx, buf))?;
///         self.total += buf.filled().len() - before;
///         Poll::Ready(Ok(()))
///     }
/// }
///
/// # filch::block_on(async {
/// let mut reader = Metered { inner: "twelve bytes".as_bytes(), total: 0 };
/// reader.read_to_end(&mut Vec::new()).await?;
/// assert_eq!(reader.total, 12);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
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

/// A source of bytes that has a buffer of its own, so that a caller can look at bytes before it takes
/// them.
///
/// A `BufReader` makes one of any [`AsyncRead`]. To read lines from one, import `AsyncBufReadExt`.
///
/// # Examples
///
/// ```
/// use std::future::poll_fn;
/// use std::pin::Pin;
/// use std::task::{Poll, ready};
///
/// use filch::io::{self, AsyncBufRead};
///
/// # filch::block_on(async {
/// let mut reader = "  indented".as_bytes();
/// poll_fn(|cx| {
///     let available = ready!(Pin::new(&mut reader).poll_fill_buf(cx))?;
///     let spaces = available.iter().take_while(|&&byte| byte == b' ').count();
///     AsyncBufRead::consume(Pin::new(&mut reader), spaces);
///     Poll::Ready(io::Result::Ok(()))
/// })
/// .await?;
/// assert_eq!(reader, b"indented");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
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

/// A destination for bytes, which can be written without blocking the thread.
///
/// Implement it to make a stream of your own. To write to one, import `AsyncWriteExt`. A method that
/// cannot go on yet returns `Pending`, and wakes the waker of `cx` when it may be able to.
///
/// # Examples
///
/// A writer that keeps only a checksum:
///
/// ```
/// use std::pin::Pin;
/// use std::task::{Context, Poll};
///
/// use filch::io::{self, AsyncWrite, AsyncWriteExt};
///
/// struct Checksum(u8);
///
/// impl AsyncWrite for Checksum {
///     fn poll_write(
///         mut self: Pin<&mut Self>,
///         _: &mut Context<'_>,
///         buf: &[u8],
///     ) -> Poll<io::Result<usize>> {
///         self.0 = buf.iter().fold(self.0, |sum, byte| sum ^ byte);
///         Poll::Ready(Ok(buf.len()))
///     }
///
///     fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
///         Poll::Ready(Ok(()))
///     }
///
///     fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
///         self.poll_flush(cx)
///     }
/// }
///
/// # filch::block_on(async {
/// let mut checksum = Checksum(0);
/// checksum.write_all(&[0b0011, 0b0110]).await?;
/// assert_eq!(checksum.0, 0b0101);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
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

/// A stream with a position that can be moved, such as a file.
///
/// A seek takes two steps here, since a `poll_*` method may be called many times and the seek must
/// happen once. To have both done for you, import `AsyncSeekExt`.
///
/// # Examples
///
/// ```
/// use std::future::poll_fn;
/// use std::io::Cursor;
/// use std::pin::Pin;
///
/// use filch::io::{AsyncSeek, SeekFrom};
///
/// # filch::block_on(async {
/// let mut tape = Cursor::new([0; 100]);
/// Pin::new(&mut tape).start_seek(SeekFrom::End(-10))?;
/// let offset = poll_fn(|cx| Pin::new(&mut tape).poll_complete(cx)).await?;
/// assert_eq!(offset, 90);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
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
