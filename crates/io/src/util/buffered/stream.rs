//! A buffer for each direction of a stream.

use std::pin::Pin;

use super::{BufReader, BufWriter};
use crate::traits::forward;
use crate::util::DEFAULT_CAPACITY;
use crate::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

pin_project_lite::pin_project! {
    /// A [`BufReader`] and a [`BufWriter`] in one, for a stream that is both read and written.
    ///
    /// Reading does not flush what was written. So flush before waiting for an answer, and before
    /// dropping it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufStream};
    ///
    /// # filch::block_on(async {
    /// let (client, mut server) = io::duplex(64);
    /// filch::spawn(async move {
    ///     server.read_exact(&mut [0; 5]).await?;
    ///     server.write_all(b"12:00\n").await
    /// });
    ///
    /// let mut client = BufStream::new(client);
    /// client.write_all(b"TIME\n").await?;
    /// client.flush().await?;
    /// let mut answer = String::new();
    /// client.read_line(&mut answer).await?;
    /// assert_eq!(answer, "12:00\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[derive(Debug)]
    pub struct BufStream<RW> {
        #[pin]
        inner: BufReader<BufWriter<RW>>,
    }
}

impl<RW: AsyncRead + AsyncWrite> BufStream<RW> {
    /// Wraps `stream`, with a buffer of 8 KiB for each direction.
    pub fn new(stream: RW) -> BufStream<RW> {
        Self::with_capacity(DEFAULT_CAPACITY, DEFAULT_CAPACITY, stream)
    }

    /// Wraps `stream`, with buffers of these sizes in bytes.
    ///
    /// # Panics
    ///
    /// If `reader_capacity` is zero.
    #[track_caller]
    pub fn with_capacity(
        reader_capacity: usize,
        writer_capacity: usize,
        stream: RW,
    ) -> BufStream<RW> {
        let writer = BufWriter::with_capacity(writer_capacity, stream);
        BufReader::with_capacity(reader_capacity, writer).into()
    }

    /// The stream inside.
    pub fn get_ref(&self) -> &RW {
        self.inner.get_ref().get_ref()
    }

    /// The stream inside. Reading from it or writing to it bypasses what is in the buffers.
    pub fn get_mut(&mut self) -> &mut RW {
        self.inner.get_mut().get_mut()
    }

    /// The stream inside, pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut RW> {
        self.project().inner.get_pin_mut().get_pin_mut()
    }

    /// Gives the stream back. What is in the buffers is lost.
    pub fn into_inner(self) -> RW {
        self.inner.into_inner().into_inner()
    }
}

impl<RW> From<BufReader<BufWriter<RW>>> for BufStream<RW> {
    fn from(inner: BufReader<BufWriter<RW>>) -> Self {
        Self { inner }
    }
}

/// Both buffers keep what they hold.
impl<RW> From<BufWriter<BufReader<RW>>> for BufStream<RW> {
    fn from(writer: BufWriter<BufReader<RW>>) -> Self {
        let (write_buffer, reader) = writer.replace(());
        let (read_buffer, stream) = reader.replace(());
        let (writer, ()) = write_buffer.replace(stream);
        let (inner, ()) = read_buffer.replace(writer);
        Self { inner }
    }
}

impl<RW: AsyncRead + AsyncWrite> AsyncRead for BufStream<RW> {
    forward!(AsyncRead, |this| this.project().inner);
}

impl<RW: AsyncRead + AsyncWrite> AsyncBufRead for BufStream<RW> {
    forward!(AsyncBufRead, |this| this.project().inner);
}

impl<RW: AsyncRead + AsyncWrite> AsyncWrite for BufStream<RW> {
    forward!(AsyncWrite, |this| this.project().inner, |this| this.inner);
}

impl<RW: AsyncRead + AsyncWrite + AsyncSeek> AsyncSeek for BufStream<RW> {
    forward!(AsyncSeek, |this| this.project().inner);
}
