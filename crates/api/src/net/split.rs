//! The halves of a stream, borrowed and owned.

/// Defines the halves of `$stream` in the calling module, and the functions that make them.
///
/// `$connect` is the hidden start of each example, which connects two streams named `near` and `far`.
macro_rules! halves {
    ($stream:ident, $addr:ty, $connect:expr) => {
        use std::sync::Arc;

        use $crate::net::split::halves as half;

        fn borrowed_halves(stream: &$stream) -> (ReadHalf<'_>, WriteHalf<'_>) {
            (ReadHalf { stream }, WriteHalf { stream })
        }

        fn owned_halves(stream: $stream) -> (OwnedReadHalf, OwnedWriteHalf) {
            let stream = Arc::new(stream);
            let read = OwnedReadHalf { stream: Arc::clone(&stream) };
            (read, OwnedWriteHalf { stream, closes_on_drop: true })
        }

        #[doc = concat!("The reading half from [`", stringify!($stream), "::split`].")]
        ///
        /// # Examples
        ///
        /// ```
        /// use filch::io::{AsyncReadExt, AsyncWriteExt};
        ///
        /// # filch::block_on(async {
        #[doc = $connect]
        /// // `near` and `far` are the two ends of a connection.
        /// let (mut reader, mut writer) = near.split();
        /// let answer = async {
        ///     let question = far.read_u8().await?;
        ///     far.write_u8(question + 1).await
        /// };
        /// // The read is already waiting when the write begins.
        /// let (reply, ..) = filch::try_join!(biased; reader.read_u8(), writer.write_u8(1), answer)?;
        /// assert_eq!(reply, 2);
        /// # std::io::Result::Ok(()) }).unwrap();
        /// ```
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The writing half from [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The reading half from [`", stringify!($stream), "::into_split`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: Arc<$stream>,
        }

        #[doc = concat!("The writing half from [`", stringify!($stream), "::into_split`].")]
        ///
        /// Dropping it sends end-of-stream.
        ///
        /// # Examples
        ///
        /// ```
        /// use filch::io::{AsyncReadExt, AsyncWriteExt};
        ///
        /// # filch::block_on(async {
        #[doc = $connect]
        /// // `near` and `far` are the two ends of a connection.
        /// let (mut reader, writer) = near.into_split();
        /// drop(writer);
        /// assert_eq!(far.read(&mut [0; 8]).await?, 0);
        ///
        /// // The reading half still works.
        /// far.write_u8(6).await?;
        /// assert_eq!(reader.read_u8().await?, 6);
        /// # std::io::Result::Ok(()) }).unwrap();
        /// ```
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: Arc<$stream>,
            closes_on_drop: bool,
        }

        half!(@reading ReadHalf<'_>, $stream, $addr);
        half!(@reading OwnedReadHalf, $stream, $addr);
        half!(@writing WriteHalf<'_>, $stream, $addr);
        half!(@writing OwnedWriteHalf, $stream, $addr);

        impl OwnedReadHalf {
            /// Joins two halves of one stream. Halves of different streams come back in the error.
            ///
            /// # Examples
            ///
            /// ```
            /// # filch::block_on(async {
            #[doc = $connect]
            /// // `near` and `far` are the two ends of a connection.
            /// let (near_reader, near_writer) = near.into_split();
            /// let (_far_reader, far_writer) = far.into_split();
            ///
            /// let mismatch = near_reader.reunite(far_writer).unwrap_err();
            /// assert!(mismatch.0.reunite(near_writer).is_ok());
            /// # std::io::Result::Ok(()) }).unwrap();
            /// ```
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                if !Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(Arc::into_inner(self.stream).expect("a stream has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// The same as [`OwnedReadHalf::reunite`].
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half without sending end-of-stream. The peer sees the end only when the
            /// reading half is dropped too.
            ///
            /// # Examples
            ///
            /// ```
            /// use filch::io::AsyncReadExt;
            ///
            /// # filch::block_on(async {
            #[doc = $connect]
            /// // `near` and `far` are the two ends of a connection.
            /// let (reader, writer) = near.into_split();
            /// writer.forget();
            /// assert!(far.try_read(&mut [0; 8]).is_err(), "the stream has not ended");
            ///
            /// drop(reader);
            /// assert_eq!(far.read(&mut [0; 8]).await?, 0);
            /// # std::io::Result::Ok(()) }).unwrap();
            /// ```
            pub fn forget(mut self) {
                self.closes_on_drop = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.closes_on_drop {
                    // A failure means that the connection is gone, which a reader will see.
                    let _ = self.stream.io.close_writing();
                }
            }
        }

        /// Two halves that could not be joined, because they belong to different streams.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("the halves belong to different streams")
            }
        }

        impl std::error::Error for ReuniteError {}
    };

    (@reading $half:ty, $stream:ident, $addr:ty) => {
        impl $half {
            #[doc = concat!("As [`", stringify!($stream), "::readable`].")]
            ///
            /// # Cancel safety
            ///
            /// Nothing is lost if the future is dropped.
            pub async fn readable(&self) -> std::io::Result<()> {
                self.stream.readable().await
            }

            #[doc = concat!("As [`", stringify!($stream), "::try_read`].")]
            pub fn try_read(&self, buf: &mut [u8]) -> std::io::Result<usize> {
                self.stream.try_read(buf)
            }

            #[doc = concat!("As [`", stringify!($stream), "::try_read_buf`].")]
            pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> std::io::Result<usize> {
                self.stream.try_read_buf(buf)
            }

            #[doc = concat!("As [`", stringify!($stream), "::try_read_vectored`].")]
            pub fn try_read_vectored(&self, bufs: &mut [std::io::IoSliceMut<'_>]) -> std::io::Result<usize> {
                self.stream.try_read_vectored(bufs)
            }
        }

        half!(@either $half, $stream, $addr);
        $crate::net::traits::async_read!($half, stream.io);
    };

    (@writing $half:ty, $stream:ident, $addr:ty) => {
        impl $half {
            #[doc = concat!("As [`", stringify!($stream), "::writable`].")]
            ///
            /// # Cancel safety
            ///
            /// Nothing is lost if the future is dropped.
            pub async fn writable(&self) -> std::io::Result<()> {
                self.stream.writable().await
            }

            #[doc = concat!("As [`", stringify!($stream), "::try_write`].")]
            pub fn try_write(&self, buf: &[u8]) -> std::io::Result<usize> {
                self.stream.try_write(buf)
            }

            #[doc = concat!("As [`", stringify!($stream), "::try_write_vectored`].")]
            pub fn try_write_vectored(&self, bufs: &[std::io::IoSlice<'_>]) -> std::io::Result<usize> {
                self.stream.try_write_vectored(bufs)
            }
        }

        half!(@either $half, $stream, $addr);
        $crate::net::traits::async_write!($half, stream.io);
    };

    (@either $half:ty, $stream:ident, $addr:ty) => {
        impl $half {
            #[doc = concat!("As [`", stringify!($stream), "::ready`].")]
            ///
            /// # Cancel safety
            ///
            /// Nothing is lost if the future is dropped.
            pub async fn ready(&self, interest: $crate::io::Interest) -> std::io::Result<$crate::io::Ready> {
                self.stream.ready(interest).await
            }

            #[doc = concat!("As [`", stringify!($stream), "::local_addr`].")]
            pub fn local_addr(&self) -> std::io::Result<$addr> {
                self.stream.local_addr()
            }

            #[doc = concat!("As [`", stringify!($stream), "::peer_addr`].")]
            pub fn peer_addr(&self) -> std::io::Result<$addr> {
                self.stream.peer_addr()
            }
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    };
}
pub(super) use halves;
