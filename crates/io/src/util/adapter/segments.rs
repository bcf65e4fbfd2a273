//! The pieces of a stream between delimiters.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::AsyncBufRead;
use crate::util::operation::read::poll_until;

pin_project_lite::pin_project! {
    /// The pieces that [`AsyncBufReadExt::split`](crate::AsyncBufReadExt::split) makes.
    #[derive(Debug)]
    #[must_use = "nothing is read until a piece is asked for"]
    pub struct Split<R> {
        #[pin]
        reader: R,
        delimiter: u8,
        partial: Vec<u8>,
    }
}

impl<R> Split<R> {
    pub(crate) fn new(reader: R, delimiter: u8) -> Self {
        Self {
            reader,
            delimiter,
            partial: Vec::new(),
        }
    }
}

impl<R: AsyncBufRead + Unpin> Split<R> {
    /// The next piece, without its delimiter, or `None` at the end of the stream.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, the next call goes on with the same piece.
    pub async fn next_segment(&mut self) -> io::Result<Option<Vec<u8>>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_segment(cx)).await
    }
}

impl<R: AsyncBufRead> Split<R> {
    /// The form of [`next_segment`](Self::next_segment) for a hand-written future or stream. Only the
    /// waker of the latest call is kept.
    pub fn poll_next_segment(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Option<Vec<u8>>>> {
        let delimiter = self.delimiter;
        let mut segment = ready!(self.poll_with_delimiter(cx))?;
        if let Some(segment) = &mut segment {
            segment.pop_if(|last| *last == delimiter);
        }
        Poll::Ready(Ok(segment))
    }

    fn poll_with_delimiter(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Option<Vec<u8>>>> {
        let this = self.project();
        ready!(poll_until(this.reader, cx, *this.delimiter, this.partial))?;
        Poll::Ready(Ok(
            Some(mem::take(this.partial)).filter(|segment| !segment.is_empty())
        ))
    }
}

pin_project_lite::pin_project! {
    /// The lines that [`AsyncBufReadExt::lines`](crate::AsyncBufReadExt::lines) makes.
    #[derive(Debug)]
    #[must_use = "nothing is read until a line is asked for"]
    pub struct Lines<R> {
        #[pin]
        segments: Split<R>,
    }
}

impl<R> Lines<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self {
            segments: Split::new(reader, b'\n'),
        }
    }
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    /// The next line, without its `\n` or `\r\n`, or `None` at the end of the stream.
    ///
    /// # Errors
    ///
    /// `InvalidData`, around a `FromUtf8Error`, if the line is not UTF-8. The next call reads the line
    /// after it.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or the stream fails, the next call goes on with the same line.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader};
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let (mut peer, stream) = io::duplex(64);
    /// let mut lines = BufReader::new(stream).lines();
    ///
    /// peer.write_all(b"slow ").await?;
    /// assert!(timeout(Duration::from_millis(1), lines.next_line()).await.is_err());
    ///
    /// peer.write_all(b"typist\n").await?;
    /// assert_eq!(lines.next_line().await?.as_deref(), Some("slow typist"));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub async fn next_line(&mut self) -> io::Result<Option<String>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_line(cx)).await
    }

    /// The reader inside.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.segments.reader
    }

    /// The reader inside.
    pub fn get_ref(&mut self) -> &R {
        &self.segments.reader
    }

    /// Gives the reader back. A line that has been partly read is lost.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let mut lines = BufReader::new(&b"binary\n\x00\xff"[..]).lines();
    /// assert_eq!(lines.next_line().await?.as_deref(), Some("binary"));
    /// assert_eq!(lines.into_inner().read_u16().await?, 255);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn into_inner(self) -> R {
        self.segments.reader
    }
}

impl<R: AsyncBufRead> Lines<R> {
    /// The form of [`next_line`](Self::next_line) for a hand-written future or stream. Only the waker
    /// of the latest call is kept.
    pub fn poll_next_line(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Option<String>>> {
        let Some(mut line) = ready!(self.project().segments.poll_with_delimiter(cx))? else {
            return Poll::Ready(Ok(None));
        };
        if line.pop_if(|last| *last == b'\n').is_some() {
            line.pop_if(|last| *last == b'\r');
        }
        let line =
            String::from_utf8(line).map_err(|error| io::Error::new(ErrorKind::InvalidData, error));
        Poll::Ready(line.map(Some))
    }
}
