//! One stream as a reader and a writer.

use std::fmt;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use crate::{AsyncRead, AsyncWrite, ReadBuf};

/// Divides a stream into a reader and a writer, which can be used at the same time or go to different
/// tasks.
///
/// Each poll of either half holds a lock. A socket's own `split` and `into_split` need none, so prefer
/// those. The stream is dropped only when both halves are: to end the writing sooner,
/// [`shutdown`](crate::AsyncWriteExt::shutdown) the writer.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
///
/// # filch::block_on(async {
/// let (mut client, server) = io::duplex(64);
/// filch::spawn(async move {
///     let (mut reader, mut writer) = io::split(server);
///     io::copy(&mut reader, &mut writer).await
/// });
///
/// client.write_all(b"echo").await?;
/// let mut answer = [0; 4];
/// client.read_exact(&mut answer).await?;
/// assert_eq!(&answer, b"echo");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub fn split<T: AsyncRead + AsyncWrite>(stream: T) -> (ReadHalf<T>, WriteHalf<T>) {
    let is_write_vectored = stream.is_write_vectored();
    let shared = Arc::new(Mutex::new(stream));
    let reader = ReadHalf {
        stream: Shared(shared.clone()),
    };
    (
        reader,
        WriteHalf {
            stream: Shared(shared),
            is_write_vectored,
        },
    )
}

/// The reading half of a stream, from [`split`].
pub struct ReadHalf<T> {
    stream: Shared<T>,
}

/// The writing half of a stream, from [`split`]. Dropping it does not shut the stream down.
pub struct WriteHalf<T> {
    stream: Shared<T>,
    is_write_vectored: bool,
}

impl<T> ReadHalf<T> {
    /// Whether both came from one call of [`split`].
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io;
    ///
    /// let (near, far) = io::duplex(8);
    /// let ((reader, writer), (_, other_writer)) = (io::split(near), io::split(far));
    /// assert!(reader.is_pair_of(&writer));
    /// assert!(!reader.is_pair_of(&other_writer));
    /// ```
    pub fn is_pair_of(&self, other: &WriteHalf<T>) -> bool {
        Arc::ptr_eq(&self.stream.0, &other.stream.0)
    }

    /// Puts the two halves together again, and returns the stream.
    ///
    /// # Panics
    ///
    /// If they did not come from one call of [`split`].
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Cursor;
    ///
    /// use filch::io::{self, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// let (reader, mut writer) = io::split(Cursor::new(Vec::new()));
    /// writer.write_all(b"kept").await?;
    /// assert_eq!(reader.unsplit(writer).into_inner(), b"kept");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn unsplit(self, wr: WriteHalf<T>) -> T
    where
        T: Unpin,
    {
        assert!(
            self.is_pair_of(&wr),
            "`unsplit` was given the halves of two different streams"
        );
        drop(wr);
        let stream = Arc::into_inner(self.stream.0).expect("a stream has only two halves");
        stream.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> WriteHalf<T> {
    /// Whether both came from one call of [`split`].
    pub fn is_pair_of(&self, other: &ReadHalf<T>) -> bool {
        other.is_pair_of(self)
    }
}

impl<T: AsyncRead> AsyncRead for ReadHalf<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream.with(|stream| stream.poll_read(cx, buf))
    }
}

impl<T: AsyncWrite> AsyncWrite for WriteHalf<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream.with(|stream| stream.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream
            .with(|stream| stream.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.is_write_vectored
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.with(|stream| stream.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.with(|stream| stream.poll_shutdown(cx))
    }
}

impl<T: fmt::Debug> fmt::Debug for ReadHalf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadHalf").finish_non_exhaustive()
    }
}

impl<T: fmt::Debug> fmt::Debug for WriteHalf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteHalf").finish_non_exhaustive()
    }
}

/// A stream that stays pinned in its `Arc`.
struct Shared<T>(Arc<Mutex<T>>);

// SAFETY: a shared reference gives no access to the stream, and is never cloned. The bound is Tokio's.
unsafe impl<T: Sync> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// A panic in one half leaves the other to go on, as two users of an unsplit stream would.
    #[inline]
    fn with<R>(&mut self, poll: impl FnOnce(Pin<&mut T>) -> R) -> R {
        let mut stream = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the stream is dropped in place. Only `unsplit` moves it, and needs `T: Unpin`.
        poll(unsafe { Pin::new_unchecked(&mut *stream) })
    }
}
