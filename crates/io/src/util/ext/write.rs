//! The methods of every [`AsyncWrite`].

use std::io::IoSlice;

use bytes::Buf;

use crate::AsyncWrite;
use crate::util::operation::Operation;
use crate::util::operation::write::{
    Flush, Shutdown, Write, WriteAll, WriteAllChunks, WriteChunks, WriteNumber, WriteVectored,
};

macro_rules! write_numbers {
    ($($method:ident: $number:ty, $size:literal, $encode:ident, $order:literal;)+) => {$(
        #[doc = concat!("Writes one ", $order, "`", stringify!($number), "`.")]
        ///
        /// It fails as [`write_all`](Self::write_all) does.
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped, some of the number's bytes may have been written, but never all.
        fn $method(&mut self, n: $number) -> Operation<WriteNumber<'_, Self, $size>>
        where
            Self: Unpin,
        {
            Operation::new(WriteNumber { writer: self, bytes: n.$encode(), written: 0 })
        }
    )+};
}

/// The methods of every [`AsyncWrite`]. They are awaited like an `async fn`, and give an `io::Result`.
pub trait AsyncWriteExt: AsyncWrite {
    /// Writes once, and gives the number of bytes, which may be fewer than `src` has.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was written.
    fn write<'a>(&'a mut self, src: &'a [u8]) -> Operation<Write<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Write { writer: self, src })
    }

    /// Like [`write`](Self::write), from the concatenation of `bufs`.
    fn write_vectored<'a, 'b>(
        &'a mut self,
        bufs: &'a [IoSlice<'b>],
    ) -> Operation<WriteVectored<'a, 'b, Self>>
    where
        Self: Unpin,
    {
        Operation::new(WriteVectored { writer: self, bufs })
    }

    /// Like [`write`](Self::write), and advances `src` past what was written.
    fn write_buf<'a, B>(&'a mut self, src: &'a mut B) -> Operation<WriteChunks<'a, Self, B>>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        Operation::new(WriteChunks { writer: self, src })
    }

    /// Writes all of `src`. An interrupted write is tried again.
    ///
    /// # Errors
    ///
    /// `WriteZero` if the writer takes no more.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, an unknown number of bytes have been written.
    fn write_all<'a>(&'a mut self, src: &'a [u8]) -> Operation<WriteAll<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(WriteAll { writer: self, src })
    }

    /// Like [`write_all`](Self::write_all), and advances `src` as it goes.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, `src` holds exactly what was not written.
    fn write_all_buf<'a, B>(&'a mut self, src: &'a mut B) -> Operation<WriteAllChunks<'a, Self, B>>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        Operation::new(WriteAllChunks(WriteChunks { writer: self, src }))
    }

    /// Passes on everything that was written and is still held in a buffer.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: a later call finishes the flush.
    fn flush(&mut self) -> Operation<Flush<'_, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Flush(self))
    }

    /// Flushes, and then tells the other end that nothing more will be written.
    fn shutdown(&mut self) -> Operation<Shutdown<'_, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Shutdown(self))
    }

    write_numbers! {
        write_u8: u8, 1, to_be_bytes, "";
        write_i8: i8, 1, to_be_bytes, "";
        write_u16: u16, 2, to_be_bytes, "big-endian ";
        write_i16: i16, 2, to_be_bytes, "big-endian ";
        write_u32: u32, 4, to_be_bytes, "big-endian ";
        write_i32: i32, 4, to_be_bytes, "big-endian ";
        write_u64: u64, 8, to_be_bytes, "big-endian ";
        write_i64: i64, 8, to_be_bytes, "big-endian ";
        write_u128: u128, 16, to_be_bytes, "big-endian ";
        write_i128: i128, 16, to_be_bytes, "big-endian ";
        write_f32: f32, 4, to_be_bytes, "big-endian ";
        write_f64: f64, 8, to_be_bytes, "big-endian ";
        write_u16_le: u16, 2, to_le_bytes, "little-endian ";
        write_i16_le: i16, 2, to_le_bytes, "little-endian ";
        write_u32_le: u32, 4, to_le_bytes, "little-endian ";
        write_i32_le: i32, 4, to_le_bytes, "little-endian ";
        write_u64_le: u64, 8, to_le_bytes, "little-endian ";
        write_i64_le: i64, 8, to_le_bytes, "little-endian ";
        write_u128_le: u128, 16, to_le_bytes, "little-endian ";
        write_i128_le: i128, 16, to_le_bytes, "little-endian ";
        write_f32_le: f32, 4, to_le_bytes, "little-endian ";
        write_f64_le: f64, 8, to_le_bytes, "little-endian ";
    }
}

impl<W: AsyncWrite + ?Sized> AsyncWriteExt for W {}
