//! The methods of every [`AsyncBufRead`].

use std::pin::Pin;

use crate::util::operation::Operation;
use crate::util::operation::read::{FillBuf, ReadUntil};
use crate::util::operation::text::ReadLine;
use crate::{AsyncBufRead, Lines, Split};

/// The methods of every [`AsyncBufRead`]. Those that return an `Operation` are awaited like an
/// `async fn`, and give an `io::Result`.
pub trait AsyncBufReadExt: AsyncBufRead {
    /// Appends to `buf` up to and including `byte`, or to the end of the stream, and gives the number
    /// of bytes. An interrupted read is tried again.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, what was read so far is in `buf`, and another call goes on
    /// from there. That call counts only its own bytes.
    fn read_until<'a>(
        &'a mut self,
        byte: u8,
        buf: &'a mut Vec<u8>,
    ) -> Operation<ReadUntil<'a, Self>>
    where
        Self: Unpin,
    {
        let start = buf.len();
        Operation::new(ReadUntil {
            reader: self,
            delimiter: byte,
            buf,
            start,
        })
    }

    /// Appends a line to `buf`, with its `\n` if it has one, and gives the number of bytes. Zero means
    /// the end of the stream.
    ///
    /// # Errors
    ///
    /// `InvalidData` if the line is not UTF-8, and `buf` is then as it was. If the stream fails, what
    /// was read so far is appended provided that it is UTF-8.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, `buf` has what it held and every whole character that was read, and
    /// another call goes on from there. That call counts only its own bytes. If the stream paused inside a
    /// character, a [`BufReader`](crate::BufReader) or [`BufStream`](crate::BufStream) keeps its first
    /// bytes. With any other reader, those are lost; [`lines`](Self::lines) never loses any.
    fn read_line<'a>(&'a mut self, buf: &'a mut String) -> Operation<ReadLine<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(ReadLine::new(self, buf))
    }

    /// Gives the buffered bytes, after reading some if there were none. They stay until they are
    /// [consumed](Self::consume). An empty slice means the end of the stream.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing is lost.
    fn fill_buf(&mut self) -> Operation<FillBuf<'_, Self>>
    where
        Self: Unpin,
    {
        Operation::new(FillBuf { reader: Some(self) })
    }

    /// Discards the first `amt` bytes of what [`fill_buf`](Self::fill_buf) gave.
    fn consume(&mut self, amt: usize)
    where
        Self: Unpin,
    {
        AsyncBufRead::consume(Pin::new(self), amt);
    }

    /// The pieces of the stream that `byte` separates.
    fn split(self, byte: u8) -> Split<Self>
    where
        Self: Sized + Unpin,
    {
        Split::new(self, byte)
    }

    /// The lines of the stream.
    fn lines(self) -> Lines<Self>
    where
        Self: Sized,
    {
        Lines::new(self)
    }
}

impl<R: AsyncBufRead + ?Sized> AsyncBufReadExt for R {}
