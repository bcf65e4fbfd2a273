//! The methods of every [`AsyncSeek`].

use std::io::SeekFrom;

use crate::AsyncSeek;
use crate::util::operation::{Operation, Seek};

/// Methods to await on any [`AsyncSeek`]. Import the trait to use them.
///
/// Each is awaited like an `async fn`, and gives an `io::Result` of the new position, in bytes from the
/// start.
pub trait AsyncSeekExt: AsyncSeek {
    /// Moves the position to `pos`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the seek may or may not take place. Seek from the start or the end to
    /// be sure of the position again.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Cursor;
    ///
    /// use filch::io::{AsyncReadExt, AsyncSeekExt, SeekFrom};
    ///
    /// # filch::block_on(async {
    /// let mut archive = Cursor::new(b"contents...END");
    /// assert_eq!(archive.seek(SeekFrom::End(-3)).await?, 11);
    ///
    /// let mut trailer = String::new();
    /// archive.read_to_string(&mut trailer).await?;
    /// assert_eq!(trailer, "END");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn seek(&mut self, pos: SeekFrom) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Seek {
            stream: self,
            position: Some(pos),
        })
    }

    /// Moves the position to the start.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the position may or may not move.
    ///
    /// # Examples
    ///
    /// Filling in a count once it is known:
    ///
    /// ```
    /// use std::io::Cursor;
    ///
    /// use filch::io::{AsyncSeekExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// let mut file = Cursor::new(Vec::new());
    /// file.write_all(b"?abc").await?;
    /// file.rewind().await?;
    /// file.write_all(b"3").await?;
    /// assert_eq!(file.into_inner(), b"3abc");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn rewind(&mut self) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Start(0))
    }

    /// Gives the position, without moving it. This is a seek by zero bytes, so it empties the buffer of
    /// a [`BufReader`](crate::BufReader).
    ///
    /// # Cancel safety
    ///
    /// As for [`seek`](Self::seek): if the future is dropped, a `BufReader` may be left with its stream
    /// moved back and its buffer still full, and would then give those bytes twice.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Cursor;
    ///
    /// use filch::io::{AsyncBufReadExt, AsyncSeekExt, BufReader};
    ///
    /// # filch::block_on(async {
    /// let mut file = BufReader::new(Cursor::new("title\ntext\n"));
    /// file.read_line(&mut String::new()).await?;
    /// // What the buffer has read ahead does not count.
    /// assert_eq!(file.stream_position().await?, 6);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn stream_position(&mut self) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Current(0))
    }
}

impl<S: AsyncSeek + ?Sized> AsyncSeekExt for S {}
