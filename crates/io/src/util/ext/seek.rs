//! The methods of every [`AsyncSeek`].

use std::io::SeekFrom;

use crate::AsyncSeek;
use crate::util::operation::{Operation, Seek};

/// The methods of every [`AsyncSeek`]. They are awaited like an `async fn`, and give an `io::Result`
/// of the new offset from the start.
pub trait AsyncSeekExt: AsyncSeek {
    /// Moves the position.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the seek may or may not take place.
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
    fn rewind(&mut self) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Start(0))
    }

    /// Leaves the position where it is.
    fn stream_position(&mut self) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Current(0))
    }
}

impl<S: AsyncSeek + ?Sized> AsyncSeekExt for S {}
