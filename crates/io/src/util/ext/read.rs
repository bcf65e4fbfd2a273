//! The methods of every [`AsyncRead`].

use bytes::BufMut;

use crate::read_buf::SpareCapacity;
use crate::util::operation::Operation;
use crate::util::operation::read::{Read, ReadChunk, ReadExact, ReadNumber, ReadToEnd};
use crate::util::operation::text::ReadToString;
use crate::{AsyncRead, Chain, ReadBuf, Take};

macro_rules! read_numbers {
    ($($(#[$example:meta])* $method:ident: $number:ty, $size:literal, $decode:ident, $order:literal;)+) => {$(
        #[doc = concat!("Reads one ", $order, "`", stringify!($number), "`.")]
        ///
        /// It fails as [`read_exact`](Self::read_exact) does.
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped, some of the number's bytes may have been read, but never all.
        /// Those are lost. So only the methods for a single byte are cancel safe.
        ///
        $(#[$example])*
        fn $method(&mut self) -> Operation<ReadNumber<'_, Self, $number, $size>>
        where
            Self: Unpin,
        {
            let decode = <$number>::$decode;
            Operation::new(ReadNumber { reader: self, bytes: [0; $size], filled: 0, decode })
        }
    )+};
}

/// Methods to await on any [`AsyncRead`]. Import the trait to use them.
///
/// A method that returns an `Operation` is awaited like an `async fn`, and gives an `io::Result`. A
/// stream delivers bytes in pieces of any size, whatever the writes at the other end were. So a message
/// needs a length, as here, or a delimiter.
///
/// # Examples
///
/// ```
/// use filch::io::AsyncReadExt;
///
/// # filch::block_on(async {
/// let mut stream = &b"\x00\x05hello, and more"[..];
/// let length = stream.read_u16().await?;
/// let mut message = vec![0; length.into()];
/// stream.read_exact(&mut message).await?;
/// assert_eq!(message, b"hello");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub trait AsyncReadExt: AsyncRead {
    /// Waits until there are some bytes, reads as many as fit in `buf`, and gives their number.
    ///
    /// It does not wait for `buf` to be full. Zero means the end of the stream, or that `buf` is empty.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// let (mut peer, mut stream) = io::duplex(64);
    /// peer.write_all(b"abc").await?;
    /// drop(peer);
    ///
    /// let mut buf = [0; 16];
    /// let count = stream.read(&mut buf).await?;
    /// assert_eq!(&buf[..count], b"abc");
    /// assert_eq!(stream.read(&mut buf).await?, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn read<'a>(&'a mut self, buf: &'a mut [u8]) -> Operation<Read<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(Read { reader: self, buf })
    }

    /// Like [`read`](Self::read), but appends to `buf`, such as a `Vec<u8>` or a `BytesMut`, whose
    /// spare room need not be initialised.
    ///
    /// Zero means the end of the stream, or that `buf` can take no more.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read. Since `buf` keeps what earlier calls read, a loop
    /// over this can be cancelled too.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{self, AsyncReadExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// // This pipe passes at most two bytes at a time.
    /// let (mut peer, mut stream) = io::duplex(2);
    /// filch::spawn(async move { peer.write_all(b"HEADER").await });
    ///
    /// let mut header = Vec::new();
    /// while header.len() < 6 {
    ///     assert_ne!(stream.read_buf(&mut header).await?, 0);
    /// }
    /// assert_eq!(header, b"HEADER");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn read_buf<'a, B>(&'a mut self, buf: &'a mut B) -> Operation<ReadChunk<'a, Self, B>>
    where
        Self: Unpin,
        B: BufMut + ?Sized,
    {
        Operation::new(ReadChunk { reader: self, buf })
    }

    /// Reads until `buf` is full, and gives its length. An interrupted read is tried again.
    ///
    /// # Errors
    ///
    /// `UnexpectedEof` if the stream ends first. After any error, part of `buf` may have been filled.
    ///
    /// # Cancel safety
    ///
    /// It is not cancel safe. If the future is dropped, some bytes may have been read into `buf`, and
    /// there is no way to learn how many. A loop over [`read_buf`](Self::read_buf) keeps count.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, ErrorKind};
    ///
    /// # filch::block_on(async {
    /// let mut file = &b"GIF89a.."[..];
    /// let mut magic = [0; 6];
    /// file.read_exact(&mut magic).await?;
    /// assert_eq!(&magic, b"GIF89a");
    ///
    /// let error = file.read_exact(&mut magic).await.unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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
    /// Nothing limits how far `buf` grows. For a peer that you do not trust, use [`take`](Self::take)
    /// first.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped or fails, what was read so far is in `buf`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut log = b"old,".to_vec();
    /// assert_eq!("new".as_bytes().read_to_end(&mut log).await?, 3);
    /// assert_eq!(log, b"old,new");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, ErrorKind};
    ///
    /// # filch::block_on(async {
    /// let mut text = String::new();
    /// assert_eq!("café".as_bytes().read_to_string(&mut text).await?, 5);
    ///
    /// let error = (&b" au \xff"[..]).read_to_string(&mut text).await.unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::InvalidData);
    /// assert_eq!(text, "café");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn read_to_string<'a>(&'a mut self, dst: &'a mut String) -> Operation<ReadToString<'a, Self>>
    where
        Self: Unpin,
    {
        Operation::new(ReadToString::new(self, dst))
    }

    /// Makes a reader that reads this stream to its end, and then `next`.
    ///
    /// # Examples
    ///
    /// Putting back the bytes that were read to recognise a protocol:
    ///
    /// ```
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut stream = "GET /".as_bytes();
    /// let mut start = [0; 3];
    /// stream.read_exact(&mut start).await?;
    ///
    /// let mut request = String::new();
    /// start.as_slice().chain(stream).read_to_string(&mut request).await?;
    /// assert_eq!(request, "GET /");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn chain<R>(self, next: R) -> Chain<Self, R>
    where
        Self: Sized,
        R: AsyncRead,
    {
        Chain::new(self, next)
    }

    /// Makes a reader that ends after `limit` bytes, or sooner if this one does.
    ///
    /// Reaching the limit looks like the end of the stream, and is no error. Call it on `&mut reader`
    /// to use the reader again afterwards.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// let mut stream = "bodyNEXT".as_bytes();
    /// let mut body = String::new();
    /// (&mut stream).take(4).read_to_string(&mut body).await?;
    /// assert_eq!((body.as_str(), stream), ("body", &b"NEXT"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    fn take(self, limit: u64) -> Take<Self>
    where
        Self: Sized,
    {
        Take::new(self, limit)
    }

    read_numbers! {
        /// # Examples
        ///
        /// ```
        /// use filch::io::{AsyncReadExt, ErrorKind};
        ///
        /// # filch::block_on(async {
        /// let mut reply = &[5, 0][..];
        /// let (version, status) = (reply.read_u8().await?, reply.read_u8().await?);
        /// assert_eq!((version, status), (5, 0));
        /// assert_eq!(reply.read_u8().await.unwrap_err().kind(), ErrorKind::UnexpectedEof);
        /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
        /// ```
        read_u8: u8, 1, from_be_bytes, "";
        read_i8: i8, 1, from_be_bytes, "";
        read_u16: u16, 2, from_be_bytes, "big-endian ";
        read_i16: i16, 2, from_be_bytes, "big-endian ";
        /// # Examples
        ///
        /// ```
        /// use filch::io::AsyncReadExt;
        ///
        /// # filch::block_on(async {
        /// // The width and height in the header of a PNG image.
        /// let mut header = &[0, 0, 0x07, 0x80, 0, 0, 0x04, 0x38][..];
        /// assert_eq!((header.read_u32().await?, header.read_u32().await?), (1920, 1080));
        /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
        /// ```
        read_u32: u32, 4, from_be_bytes, "big-endian ";
        read_i32: i32, 4, from_be_bytes, "big-endian ";
        read_u64: u64, 8, from_be_bytes, "big-endian ";
        read_i64: i64, 8, from_be_bytes, "big-endian ";
        read_u128: u128, 16, from_be_bytes, "big-endian ";
        read_i128: i128, 16, from_be_bytes, "big-endian ";
        read_f32: f32, 4, from_be_bytes, "big-endian ";
        read_f64: f64, 8, from_be_bytes, "big-endian ";
        read_u16_le: u16, 2, from_le_bytes, "little-endian ";
        /// # Examples
        ///
        /// ```
        /// use filch::io::AsyncReadExt;
        ///
        /// # filch::block_on(async {
        /// // Two samples of a WAV file.
        /// let mut samples = &[0x00, 0x01, 0xff, 0xff][..];
        /// assert_eq!((samples.read_i16_le().await?, samples.read_i16_le().await?), (256, -1));
        /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
        /// ```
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
