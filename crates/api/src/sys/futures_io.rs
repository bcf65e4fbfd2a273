//! futures-io's traits, for a type that has ours.
//!
//! Both families have extension methods of the same names, so a call would be ambiguous wherever
//! both are imported. An inherent method takes precedence over either, so each macro adds one for
//! every shared name.

/// futures-io's `AsyncRead`.
macro_rules! impl_read {
    ($reader:ty) => {
        impl ::futures_io::AsyncRead for $reader {
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &mut [u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let mut buf = $crate::io::ReadBuf::new(buf);
                $crate::io::AsyncRead::poll_read(self, cx, &mut buf).map_ok(|()| buf.filled().len())
            }
        }

        impl $reader {
            $crate::sys::futures_io::forward! { AsyncReadExt:
                read(buf: &'a mut [u8]) -> usize,
                    "Nothing is lost: if the future is dropped, no data was read.";
                read_exact(buf: &'a mut [u8]) -> usize,
                    "If the future is dropped, an unknown number of bytes have been read.";
                read_to_end(buf: &'a mut Vec<u8>) -> usize,
                    "If the future is dropped, what was read so far is in `buf`.";
                read_to_string(buf: &'a mut String) -> usize,
                    "If the future is dropped, what was read so far and what `buf` held are lost.";
            }

            /// Calls [`AsyncReadExt::take`](crate::io::AsyncReadExt::take).
            pub fn take(self, limit: u64) -> $crate::io::Take<Self> {
                $crate::io::AsyncReadExt::take(self, limit)
            }

            /// Calls [`AsyncReadExt::chain`](crate::io::AsyncReadExt::chain).
            pub fn chain<R: $crate::io::AsyncRead>(self, next: R) -> $crate::io::Chain<Self, R> {
                $crate::io::AsyncReadExt::chain(self, next)
            }
        }
    };
}
pub(crate) use impl_read;

/// futures-io's `AsyncWrite`, whose `close` is our `shutdown`.
macro_rules! impl_write {
    ($writer:ty) => {
        impl ::futures_io::AsyncWrite for $writer {
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                $crate::io::AsyncWrite::poll_write(self, cx, buf)
            }

            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                bufs: &[std::io::IoSlice<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                $crate::io::AsyncWrite::poll_write_vectored(self, cx, bufs)
            }

            fn poll_flush(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                $crate::io::AsyncWrite::poll_flush(self, cx)
            }

            fn poll_close(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                $crate::io::AsyncWrite::poll_shutdown(self, cx)
            }
        }

        impl $writer {
            $crate::sys::futures_io::forward! { AsyncWriteExt:
                write(buf: &'a [u8]) -> usize,
                    "If the future is dropped, nothing was written.";
                write_vectored(bufs: &'a [std::io::IoSlice<'a>]) -> usize,
                    "If the future is dropped, nothing was written.";
                write_all(buf: &'a [u8]) -> (),
                    "If the future is dropped, an unknown number of bytes have been written.";
                flush() -> (),
                    "Nothing is lost: a later call finishes the flush.";
            }
        }
    };
}
pub(crate) use impl_write;

/// Inherent methods that call those of one of our extension traits.
macro_rules! forward {
    ($extension:ident: $($method:ident($($name:ident: $kind:ty)?) -> $output:ty, $cancel:literal;)+) => {$(
        #[doc = concat!(
            "Calls [`", stringify!($extension), "::", stringify!($method), "`](crate::io::",
            stringify!($extension), "::", stringify!($method), ")."
        )]
        ///
        /// # Cancel safety
        ///
        #[doc = $cancel]
        #[allow(clippy::needless_lifetimes, reason = "the buffers share it")]
        pub fn $method<'a>(&'a mut self $(, $name: $kind)?) -> impl Future<Output = std::io::Result<$output>> {
            $crate::io::$extension::$method(self $(, $name)?)
        }
    )+};
}
pub(crate) use forward;
