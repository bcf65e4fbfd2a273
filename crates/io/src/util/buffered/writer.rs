//! A buffer in front of a writer.

use std::fmt;
use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::traits::forward;
use crate::util::DEFAULT_CAPACITY;
use crate::util::operation::write::poll_write_all;
use crate::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

pin_project_lite::pin_project! {
    /// Gathers small writes into large ones, so that they cost fewer system calls.
    ///
    /// **Flush it before dropping it**, or what is in the buffer is lost: unlike std's, it cannot write
    /// in its destructor. Flush it also before waiting for an answer to what was written. Reads go
    /// straight through.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncWriteExt, BufWriter};
    ///
    /// # filch::block_on(async {
    /// let mut csv = BufWriter::new(Vec::new());
    /// for cell in ["x", ",", "y", "\n"] {
    ///     csv.write_all(cell.as_bytes()).await?;
    /// }
    /// assert_eq!(csv.buffer(), b"x,y\n");
    ///
    /// csv.flush().await?;
    /// assert_eq!(csv.into_inner(), b"x,y\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub struct BufWriter<W> {
        #[pin]
        inner: W,
        // It never grows.
        gathered: Vec<u8>,
        // How much of `gathered` the writer has taken in a drain that is not finished.
        written: usize,
        // A seek that has to wait for the buffer to be drained.
        seek: Option<SeekFrom>,
    }
}

impl<W: AsyncWrite> BufWriter<W> {
    /// Wraps `inner`, with a buffer of 8 KiB.
    pub fn new(inner: W) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// Wraps `inner`, with a buffer of `cap` bytes. The buffer is passed on when a write does not fit,
    /// and a write of `cap` bytes or more bypasses it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncWriteExt, BufWriter};
    ///
    /// # filch::block_on(async {
    /// let mut writer = BufWriter::with_capacity(4, Vec::new());
    /// writer.write_all(b"abc").await?;
    /// writer.write_all(b"de").await?;
    /// assert_eq!(writer.get_ref(), b"abc");
    /// assert_eq!(writer.buffer(), b"de");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn with_capacity(cap: usize, inner: W) -> Self {
        Self {
            inner,
            gathered: Vec::with_capacity(cap),
            written: 0,
            seek: None,
        }
    }

    /// The writer inside.
    pub fn get_ref(&self) -> &W {
        &self.inner
    }

    /// The writer inside. Writing to it overtakes what is in the buffer.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.inner
    }

    /// The writer inside, pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut W> {
        self.project().inner
    }

    /// Gives the writer back, without flushing. What is in the buffer is lost.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncWriteExt, BufWriter};
    ///
    /// # filch::block_on(async {
    /// let mut writer = BufWriter::new(Vec::new());
    /// writer.write_all(b"flushed").await?;
    /// writer.flush().await?;
    /// writer.write_all(b", forgotten").await?;
    /// assert_eq!(writer.into_inner(), b"flushed");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn into_inner(self) -> W {
        self.inner
    }

    /// What has been gathered and not yet passed on.
    pub fn buffer(&self) -> &[u8] {
        &self.gathered[self.written..]
    }

    fn room(&self) -> usize {
        self.gathered.capacity() - self.gathered.len()
    }

    /// Passes the buffer on. After an error, it holds what the writer did not take.
    fn poll_drain(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.project();
        let mut rest = &this.gathered[*this.written..];
        let outcome = poll_write_all(this.inner, cx, &mut rest);
        *this.written = this.gathered.len() - rest.len();
        if outcome.is_ready() {
            this.gathered.drain(..std::mem::take(this.written));
        }
        outcome
    }

    /// Makes room for `count` bytes. Returns whether they are few enough to be worth gathering.
    #[inline]
    fn poll_room(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        count: usize,
    ) -> Poll<io::Result<bool>> {
        if count > self.room() {
            ready!(self.as_mut().poll_drain(cx))?;
        }
        Poll::Ready(Ok(count < self.gathered.capacity()))
    }
}

impl<W> BufWriter<W> {
    /// Puts this buffer in front of `new`, and returns the writer that it had.
    pub(super) fn replace<S>(self, new: S) -> (BufWriter<S>, W) {
        let Self {
            inner,
            gathered,
            written,
            seek,
        } = self;
        (
            BufWriter {
                inner: new,
                gathered,
                written,
                seek,
            },
            inner,
        )
    }
}

impl<W: AsyncWrite> AsyncWrite for BufWriter<W> {
    #[inline]
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        if !ready!(self.as_mut().poll_room(cx, buf.len()))? {
            return self.get_pin_mut().poll_write(cx, buf);
        }
        self.project().gathered.extend_from_slice(buf);
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // A writer that takes several slices at once gets them all or none. For any other, the first
        // slice decides, and those after it are gathered for as long as they fit.
        if self.inner.is_write_vectored() {
            let total = bufs
                .iter()
                .map(|buf| buf.len())
                .fold(0, usize::saturating_add);
            if !ready!(self.as_mut().poll_room(cx, total))? {
                return self.get_pin_mut().poll_write_vectored(cx, bufs);
            }
        } else if let Some(first) = bufs.iter().find(|buf| !buf.is_empty())
            && !ready!(self.as_mut().poll_room(cx, first.len()))?
        {
            return self.get_pin_mut().poll_write(cx, first);
        }
        let room = self.room();
        for buf in bufs {
            if buf.len() > self.room() {
                break;
            }
            self.as_mut().project().gathered.extend_from_slice(buf);
        }
        Poll::Ready(Ok(room - self.room()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.get_pin_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.get_pin_mut().poll_shutdown(cx)
    }
}

/// A seek first passes the buffer on. If that fails, the seek is given up.
impl<W: AsyncWrite + AsyncSeek> AsyncSeek for BufWriter<W> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        *self.project().seek = Some(position);
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        if let Some(position) = self.seek {
            let is_idle = match ready!(self.as_mut().poll_drain(cx)) {
                Ok(()) => ready!(self.as_mut().get_pin_mut().poll_complete(cx)),
                Err(error) => Err(error),
            };
            let this = self.as_mut().project();
            *this.seek = None;
            is_idle.and_then(|_| this.inner.start_seek(position))?;
        }
        self.get_pin_mut().poll_complete(cx)
    }
}

impl<W: AsyncWrite + AsyncRead> AsyncRead for BufWriter<W> {
    forward!(AsyncRead, |this| this.get_pin_mut());
}

impl<W: AsyncWrite + AsyncBufRead> AsyncBufRead for BufWriter<W> {
    forward!(AsyncBufRead, |this| this.get_pin_mut());
}

impl<W: fmt::Debug> fmt::Debug for BufWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufWriter")
            .field("writer", &self.inner)
            .field(
                "buffer",
                &format_args!("{}/{}", self.gathered.len(), self.gathered.capacity()),
            )
            .field("written", &self.written)
            .finish()
    }
}
