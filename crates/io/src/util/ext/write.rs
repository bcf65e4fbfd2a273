//! The methods of every [`AsyncWrite`].

use std::io::IoSlice;

use bytes::Buf;

use crate::AsyncWrite;
use crate::util::operation::Operation;
use crate::util::operation::write::{
    Flush, Shutdown, Write, WriteAll, WriteAllChunks, WriteChunks, WriteNumber, WriteVectored,
};

macro_rules! write_numbers {
    ($($(#[$example:meta])* $method:ident: $number:ty, $size:literal, $encode:ident, $order:literal;)+) => {$(
        #[doc = concat!("Writes one ", $order, "`", stringify!($number), "`.")]
        ///
        /// It fails as [`write_all`](Self::write_all) does.
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped, some of the number's bytes may have been written, but never all.
        /// So only the methods for a single byte are cancel safe.
        ///
        $(#[$example])*
        fn $method(&mut self, n: $number) -> Operation<WriteNumber<'_, Self, $size>>
        where
            Self: Unpin,
        {
            Operation::new(WriteNumber { writer: self, bytes: n.$encode(), written: 0 })
        }
    )+};
}

/// Methods to await on any [`AsyncWrite`]. Import the trait to use them.
///
/// Each is awaited like an `async fn`, and gives an `io::Result`. Most code wants
/// [`write_all`](Self::write_all), and [`flush`](Self::flush) before it waits for an answer.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncWrite, AsyncWriteExt};
///
/// async fn send_frame(stream: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> io::Result<()> {
///     stream.write_u16(frame.len().try_into().map_err(io::Error::other)?).await?;
///     stream.write_all(frame).await?;
///     stream.flush().await
/// }
///
/// # filch::block_on(async {
/// let mut wire = Vec::new();
/// send_frame(&mut wire, b"hi").await?;
/// assert_eq!(wire, b"\x00\x02hi");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub trait AsyncWriteExt: AsyncWrite {
    /// Waits until the stream can take some bytes, writes as many of `src` as it takes, and gives their
    /// number.
    ///
    /// That may be fewer than `src` has. To write them all, use [`write_all`](Self::write_all).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was written.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{self, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// let (mut stream, _peer) = io::duplex(4);
    /// assert_eq!(stream.write(b"abcdef").await?, 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn write<'a>(&'a mut self, src: &'a [u8]) -> Operation<Write<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Write { writer: self, src })
    }

    /// Like [`write`](Self::write), but takes the bytes from several slices in turn, which saves
    /// joining them.
    ///
    /// Unless the stream [`is_write_vectored`](AsyncWrite::is_write_vectored), it usually writes only
    /// from the first slice that is not empty.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was written.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::IoSlice;
    ///
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// let mut wire = Vec::new();
    /// let parts = [IoSlice::new(b"len=2;"), IoSlice::new(b"ok")];
    /// assert_eq!(wire.write_vectored(&parts).await?, 8);
    /// assert_eq!(wire, b"len=2;ok");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn write_vectored<'a, 'b>(
        &'a mut self,
        bufs: &'a [IoSlice<'b>],
    ) -> Operation<WriteVectored<'a, 'b, Self>>
    where
        Self: Unpin,
    {
        Operation::new(WriteVectored { writer: self, bufs })
    }

    /// Like [`write`](Self::write), but also advances `src` past the bytes that were written.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was written, and `src` is as it was.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{self, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// let (mut stream, _peer) = io::duplex(4);
    /// let mut unsent = "abcdef".as_bytes();
    /// stream.write_buf(&mut unsent).await?;
    /// assert_eq!(unsent, b"ef");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn write_buf<'a, B>(&'a mut self, src: &'a mut B) -> Operation<WriteChunks<'a, Self, B>>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        Operation::new(WriteChunks { writer: self, src })
    }

    /// Writes all of `src`, waiting for room as often as it has to. An interrupted write is tried
    /// again.
    ///
    /// It does not [`flush`](Self::flush).
    ///
    /// # Errors
    ///
    /// The stream's first error, or `WriteZero` if it takes no more bytes.
    ///
    /// # Cancel safety
    ///
    /// It is not cancel safe. If the future is dropped or fails, some bytes may have been written, and
    /// there is no way to learn how many. [`write_all_buf`](Self::write_all_buf) keeps count.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Cursor;
    ///
    /// use filch::io::{AsyncWriteExt, ErrorKind};
    ///
    /// # filch::block_on(async {
    /// let mut slot = Cursor::new(Box::<[u8]>::from([0; 4]));
    /// slot.write_all(b"abc").await?;
    /// assert_eq!(slot.write_all(b"de").await.unwrap_err().kind(), ErrorKind::WriteZero);
    /// assert_eq!(&**slot.get_ref(), b"abcd");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn write_all<'a>(&'a mut self, src: &'a [u8]) -> Operation<WriteAll<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(WriteAll { writer: self, src })
    }

    /// Like [`write_all`](Self::write_all), but advances `src` as it goes.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, `src` holds exactly what was not written, so another call can
    /// go on from there.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let (mut stream, mut slow_peer) = io::duplex(4);
    /// let mut unsent = "abcdef".as_bytes();
    /// assert!(
    ///     timeout(Duration::from_millis(1), stream.write_all_buf(&mut unsent)).await.is_err()
    /// );
    /// assert_eq!(unsent, b"ef");
    ///
    /// slow_peer.read_exact(&mut [0; 4]).await?;
    /// stream.write_all_buf(&mut unsent).await?;
    /// assert!(unsent.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn write_all_buf<'a, B>(&'a mut self, src: &'a mut B) -> Operation<WriteAllChunks<'a, Self, B>>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        Operation::new(WriteAllChunks(WriteChunks { writer: self, src }))
    }

    /// Passes on everything that was written and is still held in a buffer.
    ///
    /// Call it before waiting for an answer, and before dropping a buffered writer. It does not wait
    /// for the other end to read the bytes, or for them to reach a disk.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing: a later call finishes the flush.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncWriteExt, BufWriter};
    ///
    /// # filch::block_on(async {
    /// let mut writer = BufWriter::new(Vec::new());
    /// writer.write_all(b"PING").await?;
    /// assert!(writer.get_ref().is_empty());
    ///
    /// writer.flush().await?;
    /// assert_eq!(writer.get_ref(), b"PING");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn flush(&mut self) -> Operation<Flush<'_, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Flush(self))
    }

    /// Flushes, and then tells the other end that nothing more will be written. It sees the end of the
    /// stream, and can still answer.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the stream may or may not have been shut down. A later call finishes
    /// the job.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// let (mut client, mut server) = io::duplex(64);
    /// filch::spawn(async move {
    ///     let length = server.read_to_end(&mut Vec::new()).await?;
    ///     server.write_u64(length as u64).await
    /// });
    ///
    /// client.write_all(b"count me").await?;
    /// client.shutdown().await?;
    /// assert_eq!(client.read_u64().await?, 8);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn shutdown(&mut self) -> Operation<Shutdown<'_, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Shutdown(self))
    }

    write_numbers! {
        write_u8: u8, 1, to_be_bytes, "";
        write_i8: i8, 1, to_be_bytes, "";
        /// # Examples
        ///
        /// ```
        /// use filch::io::AsyncWriteExt;
        ///
        /// # filch::block_on(async {
        /// let mut wire = Vec::new();
        /// wire.write_u16(443).await?;
        /// assert_eq!(wire, [0x01, 0xbb]);
        /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
        /// ```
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
        /// # Examples
        ///
        /// ```
        /// use filch::io::AsyncWriteExt;
        ///
        /// # filch::block_on(async {
        /// let mut header = Vec::new();
        /// header.write_u32_le(44_100).await?;
        /// assert_eq!(header, [0x44, 0xac, 0, 0]);
        /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
        /// ```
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
