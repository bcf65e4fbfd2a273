//! The methods of every [`AsyncRead`].

use bytes::BufMut;

use crate::read_buf::SpareCapacity;
use crate::util::operation::Operation;
use crate::util::operation::read::{Read, ReadChunk, ReadExact, ReadNumber, ReadToEnd};
use crate::util::operation::text::ReadToString;
use crate::{AsyncRead, Chain, ReadBuf, Take};

macro_rules! read_numbers {
    ($($method:ident: $number:ty, $size:literal, $decode:ident, $order:literal;)+) => {$(
        #[doc = concat!("Reads one ", $order, "`", stringify!($number), "`.")]
        ///
        /// It fails as [`read_exact`](Self::read_exact) does.
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped, some of the number's bytes may have been read, but never all.
        fn $method(&mut self) -> Operation<ReadNumber<'_, Self, $number, $size>>
        where
            Self: Unpin,
        {
            let decode = <$number>::$decode;
            Operation::new(ReadNumber { reader: self, bytes: [0; $size], filled: 0, decode })
        }
    )+};
}

/// The methods of every [`AsyncRead`]. Those that return an `Operation` are awaited like an
/// `async fn`, and give an `io::Result`.
pub trait AsyncReadExt: AsyncRead {
    /// Reads once, and gives the number of bytes. Zero means the end of the stream, or that `buf` is
    /// empty.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read.
    fn read<'a>(&'a mut self, buf: &'a mut [u8]) -> Operation<Read<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Read { reader: self, buf })
    }

    /// Reads once, appending to `buf`, and gives the number of bytes. Zero means the end of the
    /// stream, or that `buf` can take no more.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read.
    fn read_buf<'a, B>(&'a mut self, buf: &'a mut B) -> Operation<ReadChunk<'a, Self, B>>
    where
        Self: Unpin,
        B: BufMut + ?Sized,
    {
        Operation::new(ReadChunk { reader: self, buf })
    }

    /// Fills `buf`, and gives its length. An interrupted read is tried again.
    ///
    /// # Errors
    ///
    /// `UnexpectedEof` if the stream ends first. After any error, part of `buf` may have been filled.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, an unknown number of bytes have been read.
    fn read_exact<'a>(&'a mut self, buf: &'a mut [u8]) -> Operation<ReadExact<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(ReadExact {
            reader: self,
            buf: ReadBuf::new(buf),
        })
    }

    /// Appends the rest of the stream to `buf`, and gives the number of bytes. An interrupted read is
    /// tried again.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, what was read so far is in `buf`.
    fn read_to_end<'a>(&'a mut self, buf: &'a mut Vec<u8>) -> Operation<ReadToEnd<'a, Self>>
    where
        Self: Unpin,
    {
        let start = buf.len();
        Operation::new(ReadToEnd {
            reader: self,
            buf: SpareCapacity::new(buf),
            start,
        })
    }

    /// Appends the rest of the stream to `dst`, and gives the number of bytes. An interrupted read is
    /// tried again.
    ///
    /// # Errors
    ///
    /// `InvalidData`, around a `Utf8Error`, if it is not UTF-8. After any error, `dst` is as it was.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, `dst` has what it held and every whole character that was read. If the
    /// stream paused inside a character, its first bytes are lost; [`read_to_end`](Self::read_to_end)
    /// loses none.
    fn read_to_string<'a>(&'a mut self, dst: &'a mut String) -> Operation<ReadToString<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(ReadToString::new(self, dst))
    }

    /// A reader that goes on with `next` when this one ends.
    fn chain<R>(self, next: R) -> Chain<Self, R>
    where
        Self: Sized,
        R: AsyncRead,
    {
        Chain::new(self, next)
    }

    /// A reader that ends after `limit` bytes at the latest.
    fn take(self, limit: u64) -> Take<Self>
    where
        Self: Sized,
    {
        Take::new(self, limit)
    }

    read_numbers! {
        read_u8: u8, 1, from_be_bytes, "";
        read_i8: i8, 1, from_be_bytes, "";
        read_u16: u16, 2, from_be_bytes, "big-endian ";
        read_i16: i16, 2, from_be_bytes, "big-endian ";
        read_u32: u32, 4, from_be_bytes, "big-endian ";
        read_i32: i32, 4, from_be_bytes, "big-endian ";
        read_u64: u64, 8, from_be_bytes, "big-endian ";
        read_i64: i64, 8, from_be_bytes, "big-endian ";
        read_u128: u128, 16, from_be_bytes, "big-endian ";
        read_i128: i128, 16, from_be_bytes, "big-endian ";
        read_f32: f32, 4, from_be_bytes, "big-endian ";
        read_f64: f64, 8, from_be_bytes, "big-endian ";
        read_u16_le: u16, 2, from_le_bytes, "little-endian ";
        read_i16_le: i16, 2, from_le_bytes, "little-endian ";
        read_u32_le: u32, 4, from_le_bytes, "little-endian ";
        read_i32_le: i32, 4, from_le_bytes, "little-endian ";
        read_u64_le: u64, 8, from_le_bytes, "little-endian ";
        read_i64_le: i64, 8, from_le_bytes, "little-endian ";
        read_u128_le: u128, 16, from_le_bytes, "little-endian ";
        read_i128_le: i128, 16, from_le_bytes, "little-endian ";
        read_f32_le: f32, 4, from_le_bytes, "little-endian ";
        read_f64_le: f64, 8, from_le_bytes, "little-endian ";
    }
}

impl<R: AsyncRead + ?Sized> AsyncReadExt for R {}
