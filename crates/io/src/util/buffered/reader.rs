//! A buffer in front of a reader.

use std::io::{self, SeekFrom};
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use crate::traits::forward;
use crate::util::DEFAULT_CAPACITY;
use crate::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pin_project_lite::pin_project! {
    /// Reads ahead in large pieces, so that small reads are cheap and lines can be read.
    ///
    /// Each read of a socket or file may cost a system call. Wrap one in this to read it a few bytes at
    /// a time, or to use [`AsyncBufReadExt`](crate::AsyncBufReadExt). It does not help reads that are
    /// large already.
    ///
    /// What it has read ahead is lost when it is dropped, so keep one for the life of the stream.
    /// Writes go straight through.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let (mut peer, stream) = io::duplex(64);
    /// peer.write_all(b"USER ann\nQUIT\n").await?;
    ///
    /// let mut reader = BufReader::new(stream);
    /// let mut line = String::new();
    /// reader.read_line(&mut line).await?;
    /// assert_eq!(line, "USER ann\n");
    /// // The same read brought in the next command.
    /// assert_eq!(reader.buffer(), b"QUIT\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub struct BufReader<R> {
        #[pin]
        inner: R,
        memory: Box<[u8]>,
        unread: Range<usize>,
        seek: Seeking,
    }
}

#[derive(Clone, Copy)]
enum Seeking {
    No,
    /// The reader inside has not been told yet.
    Wanted(SeekFrom),
    /// The reader inside is going back over what was read ahead, and then has this far to go.
    Rewinding(i64),
    Started,
}

impl<R: AsyncRead> BufReader<R> {
    /// Wraps `inner`, with a buffer of 8 KiB.
    pub fn new(inner: R) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// Wraps `inner`, with a buffer of `capacity` bytes.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero: every stream would seem to be at its end.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let mut reader = BufReader::with_capacity(4, "abcdefgh".as_bytes());
    /// assert_eq!(reader.read_u8().await?, b'a');
    /// assert_eq!(reader.buffer(), b"bcd");
    /// assert_eq!(*reader.get_ref(), b"efgh");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn with_capacity(capacity: usize, inner: R) -> Self {
        assert!(
            capacity > 0,
            "a read buffer's capacity must be greater than zero"
        );
        Self {
            inner,
            memory: vec![0; capacity].into(),
            unread: 0..0,
            seek: Seeking::No,
        }
    }

    /// The reader inside.
    pub fn get_ref(&self) -> &R {
        &self.inner
    }

    /// The reader inside. Reading from it skips what is in the buffer.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.inner
    }

    /// The reader inside, pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut R> {
        self.project().inner
    }

    /// Gives the reader back. What is in the buffer is lost, so copy [`buffer`](Self::buffer) first if
    /// it matters.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let mut reader = BufReader::with_capacity(8, "HELLO\nframes".as_bytes());
    /// reader.read_line(&mut String::new()).await?;
    ///
    /// let mut rest = reader.buffer().to_vec();
    /// reader.into_inner().read_to_end(&mut rest).await?;
    /// assert_eq!(rest, b"frames");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn into_inner(self) -> R {
        self.inner
    }

    /// What has been read ahead. This reads nothing.
    pub fn buffer(&self) -> &[u8] {
        &self.memory[self.unread.clone()]
    }
}

impl<R> BufReader<R> {
    /// Puts this buffer in front of `new`, and returns the reader that it had.
    pub(super) fn replace<S>(self, new: S) -> (BufReader<S>, R) {
        let Self {
            inner,
            memory,
            unread,
            seek,
        } = self;
        (
            BufReader {
                inner: new,
                memory,
                unread,
                seek,
            },
            inner,
        )
    }
}

impl<R: AsyncRead> AsyncRead for BufReader<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && buf.remaining() >= self.memory.len() {
            return self.get_pin_mut().poll_read(cx, buf);
        }
        let available = ready!(self.as_mut().poll_fill_buf(cx))?;
        let count = available.len().min(buf.remaining());
        buf.put_slice(&available[..count]);
        self.consume(count);
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncRead> AsyncBufRead for BufReader<R> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let this = self.project();
        if Range::is_empty(this.unread) {
            let mut buf = ReadBuf::new(this.memory);
            ready!(this.inner.poll_read(cx, &mut buf))?;
            *this.unread = 0..buf.filled().len();
        }
        Poll::Ready(Ok(&this.memory[this.unread.clone()]))
    }

    fn consume(self: Pin<&mut Self>, amt: usize) {
        let unread = self.project().unread;
        unread.start += amt.min(unread.len());
    }

    fn __unconsume(self: Pin<&mut Self>, bytes: &[u8]) -> bool {
        let this = self.project();
        let fits = Range::is_empty(this.unread) && bytes.len() <= this.memory.len();
        if fits {
            this.memory[..bytes.len()].copy_from_slice(bytes);
            *this.unread = 0..bytes.len();
        }
        fits
    }
}

/// A seek empties the buffer. `SeekFrom::Current` counts from the next byte that a read would give,
/// not from where the reader inside has got to. If that makes the offset overflow, it takes two seeks.
impl<R: AsyncRead + AsyncSeek> AsyncSeek for BufReader<R> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        *self.project().seek = Seeking::Wanted(position);
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let mut this = self.project();
        loop {
            // Every state begins by waiting for the reader inside, and an error ends the seek.
            let outcome = ready!(this.inner.as_mut().poll_complete(cx));
            let (state, offset) = (mem::replace(this.seek, Seeking::No), outcome?);
            let ahead = this.unread.len();
            let (position, next) = match state {
                Seeking::No => return Poll::Ready(Ok(offset.saturating_sub(ahead as u64))),
                Seeking::Started => {
                    *this.unread = 0..0;
                    return Poll::Ready(Ok(offset));
                }
                Seeking::Wanted(SeekFrom::Current(by)) => match by.checked_sub(ahead as i64) {
                    Some(by) => (SeekFrom::Current(by), Seeking::Started),
                    None => (SeekFrom::Current(-(ahead as i64)), Seeking::Rewinding(by)),
                },
                Seeking::Wanted(position) => (position, Seeking::Started),
                Seeking::Rewinding(by) => {
                    *this.unread = 0..0;
                    (SeekFrom::Current(by), Seeking::Started)
                }
            };
            this.inner.as_mut().start_seek(position)?;
            *this.seek = next;
        }
    }
}

impl<R: AsyncRead + AsyncWrite> AsyncWrite for BufReader<R> {
    forward!(AsyncWrite, |this| this.get_pin_mut(), |this| this.inner);
}

impl<R: fmt::Debug> fmt::Debug for BufReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufReader")
            .field("reader", &self.inner)
            .field(
                "buffer",
                &format_args!("{}/{}", self.unread.len(), self.memory.len()),
            )
            .finish()
    }
}
