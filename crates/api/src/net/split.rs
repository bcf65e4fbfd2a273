//! The halves of a stream, borrowed and owned.

/// Defines the halves of `$stream` in the calling module, and the methods that make them.
macro_rules! halves {
    ($stream:ident, $addr:ty, $convert:path) => {
        use std::sync::Arc;

        use $crate::net::evented::Evented;
        use $crate::net::split::halves as half;
        use $crate::net::stream::{addresses, readiness, reads, writes};

        impl $stream {
            /// Borrows the stream as two halves, so that one task can read and write at once.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Turns the stream into two halves that can go to different tasks, at the cost of one
            /// allocation. Dropping the write half sends end-of-stream.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = Arc::new(self);
                let read = OwnedReadHalf { stream: Arc::clone(&stream) };
                (read, OwnedWriteHalf { stream, closes_on_drop: true })
            }
        }

        #[doc = concat!("The reading half from [`", stringify!($stream), "::split`].")]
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
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: Arc<$stream>,
            closes_on_drop: bool,
        }

        half!(@each ReadHalf<'_>, readable, reads, $stream, $addr, $convert);
        half!(@each WriteHalf<'_>, writable, writes, $stream, $addr, $convert);
        half!(@each OwnedReadHalf, readable, reads, $stream, $addr, $convert);
        half!(@each OwnedWriteHalf, writable, writes, $stream, $addr, $convert);

        impl OwnedReadHalf {
            /// Joins two halves of one stream. Halves of different streams come back in the error.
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

            /// Drops this half without sending end-of-stream, which then waits for the other half
            /// to be dropped.
            pub fn forget(mut self) {
                self.closes_on_drop = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.closes_on_drop {
                    // A failure means that the connection is gone, which a reader will see.
                    let _ = $crate::net::sys::close_writing(self.evented().socket());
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

    (@each $half:ty, $wait:ident, $direction:ident, $stream:ty, $addr:ty, $convert:path) => {
        impl $half {
            readiness!(@ready);
            readiness!(@$wait);
            addresses!($addr, $convert);

            fn evented(&self) -> &Evented {
                self.stream.evented()
            }
        }

        $direction!($half);

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    };
}
pub(super) use halves;
