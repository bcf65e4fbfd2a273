//! A reader and a writer as one stream.

use std::pin::Pin;

use crate::traits::forward;
use crate::{AsyncBufRead, AsyncRead, AsyncWrite};

/// Makes one stream that reads from `reader` and writes to `writer`.
///
/// # Examples
///
/// Giving a scripted conversation to code that wants one stream:
///
/// ```
/// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
///
/// # filch::block_on(async {
/// let mut stream = io::join("PING".as_bytes(), Vec::new());
/// let mut request = [0; 4];
/// stream.read_exact(&mut request).await?;
/// stream.write_all(b"PONG").await?;
///
/// assert_eq!(&request, b"PING");
/// assert_eq!(stream.writer(), b"PONG");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub fn join<R: AsyncRead, W: AsyncWrite>(reader: R, writer: W) -> Join<R, W> {
    Join { reader, writer }
}

pin_project_lite::pin_project! {
    /// A reader and a writer that act as one stream. [`join`] makes one.
    #[derive(Debug)]
    pub struct Join<R, W> {
        #[pin]
        reader: R,
        #[pin]
        writer: W,
    }
}

impl<R: AsyncRead, W: AsyncWrite> Join<R, W> {
    /// Gives the reader and the writer back.
    pub fn into_inner(self) -> (R, W) {
        (self.reader, self.writer)
    }

    /// The reader.
    pub fn reader(&self) -> &R {
        &self.reader
    }

    /// The writer.
    pub fn writer(&self) -> &W {
        &self.writer
    }

    /// The reader.
    pub fn reader_mut(&mut self) -> &mut R {
        &mut self.reader
    }

    /// The writer.
    pub fn writer_mut(&mut self) -> &mut W {
        &mut self.writer
    }

    /// The reader, pinned.
    pub fn reader_pin_mut(self: Pin<&mut Self>) -> Pin<&mut R> {
        self.project().reader
    }

    /// The writer, pinned.
    pub fn writer_pin_mut(self: Pin<&mut Self>) -> Pin<&mut W> {
        self.project().writer
    }
}

impl<R: AsyncRead, W> AsyncRead for Join<R, W> {
    forward!(AsyncRead, |this| this.project().reader);
}

impl<R: AsyncBufRead, W> AsyncBufRead for Join<R, W> {
    forward!(AsyncBufRead, |this| this.project().reader);
}

impl<R, W: AsyncWrite> AsyncWrite for Join<R, W> {
    forward!(AsyncWrite, |this| this.project().writer, |this| this.writer);
}
