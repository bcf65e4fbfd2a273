//! The methods of every [`AsyncBufRead`].

use std::pin::Pin;

use crate::util::operation::Operation;
use crate::util::operation::read::{FillBuf, ReadUntil};
use crate::util::operation::text::ReadLine;
use crate::{AsyncBufRead, Lines, Split};

/// Methods to await on any [`AsyncBufRead`]. Import the trait to use them, and wrap a socket or file in
/// a [`BufReader`](crate::BufReader).
///
/// A method that returns an `Operation` is awaited like an `async fn`, and gives an `io::Result`.
/// Nothing limits the length of a line. For a peer that you do not trust, set a limit with
/// [`take`](crate::AsyncReadExt::take):
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncBufReadExt, AsyncReadExt, BufReader};
///
/// # filch::block_on(async {
/// let endless = BufReader::new(io::repeat(b'a'));
/// let mut line = String::new();
/// endless.take(1000).read_line(&mut line).await?;
/// assert_eq!(line.len(), 1000);
/// assert!(!line.ends_with('\n'));
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub trait AsyncBufReadExt: AsyncBufRead {
    /// Appends to `buf` up to and including `byte`, or to the end of the stream, and gives the number
    /// of bytes. An interrupted read is tried again.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, what was read so far is in `buf`, and another call goes on
    /// from there. That call counts only its own bytes.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncBufReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut names = "ada\0grace".as_bytes();
    /// let (mut first, mut last) = (Vec::new(), Vec::new());
    /// names.read_until(0, &mut first).await?;
    /// names.read_until(0, &mut last).await?;
    /// assert_eq!(first, b"ada\0");
    /// assert_eq!(last, b"grace");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncBufReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut input = "3\n4\n".as_bytes();
    /// let (mut line, mut sum) = (String::new(), 0);
    /// while input.read_line(&mut line).await? != 0 {
    ///     sum += line.trim_end().parse::<u32>()?;
    ///     // The next call would append to it.
    ///     line.clear();
    /// }
    /// assert_eq!(sum, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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
    ///
    /// # Examples
    ///
    /// Looking at the first byte without taking it:
    ///
    /// ```
    /// use filch::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let mut input = BufReader::new("{}".as_bytes());
    /// assert_eq!(input.fill_buf().await?.first(), Some(&b'{'));
    /// assert_eq!(input.read_u8().await?, b'{');
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn fill_buf(&mut self) -> Operation<FillBuf<'_, Self>>
    where
        Self: Unpin,
    {
        Operation::new(FillBuf { reader: Some(self) })
    }

    /// Discards the first `amt` bytes of what [`fill_buf`](Self::fill_buf) gave, which must have that
    /// many.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncBufReadExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let mut input = BufReader::new("#!run".as_bytes());
    /// if input.fill_buf().await?.starts_with(b"#!") {
    ///     input.consume(2);
    /// }
    /// assert_eq!(input.fill_buf().await?, b"run");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn consume(&mut self, amt: usize)
    where
        Self: Unpin,
    {
        AsyncBufRead::consume(Pin::new(self), amt);
    }

    /// Divides the stream at each `byte`. Call [`next_segment`](Split::next_segment) on the result for
    /// each piece.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncBufReadExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let mut fields = BufReader::new("a,,c,".as_bytes()).split(b',');
    /// let mut found = Vec::new();
    /// while let Some(field) = fields.next_segment().await? {
    ///     found.push(String::from_utf8(field)?);
    /// }
    /// // A delimiter at the very end begins no further piece.
    /// assert_eq!(found, ["a", "", "c"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn split(self, byte: u8) -> Split<Self>
    where
        Self: Sized + Unpin,
    {
        Split::new(self, byte)
    }

    /// Divides the stream into lines. Call [`next_line`](Lines::next_line) on the result for each.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncBufReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut lines = "Host: a\r\nAccept: b\r\n\r\nbody".as_bytes().lines();
    /// let mut headers = Vec::new();
    /// while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
    ///     headers.push(line);
    /// }
    /// assert_eq!(headers, ["Host: a", "Accept: b"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn lines(self) -> Lines<Self>
    where
        Self: Sized,
    {
        Lines::new(self)
    }
}

impl<R: AsyncBufRead + ?Sized> AsyncBufReadExt for R {}
