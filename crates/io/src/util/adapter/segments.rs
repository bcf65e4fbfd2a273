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
    /// Polls for [`next_segment`](Self::next_segment). Only the latest `cx` is woken.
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
    pub fn into_inner(self) -> R {
        self.segments.reader
    }
}

impl<R: AsyncBufRead> Lines<R> {
    /// Polls for [`next_line`](Self::next_line). Only the latest `cx` is woken.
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
