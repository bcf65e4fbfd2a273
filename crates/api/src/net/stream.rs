//! What TCP and Unix streams, and their halves, have in common. Datagram sockets use `addresses`
//! and `readiness` too.
//!
//! Each macro serves a type with a method `evented(&self) -> &Evented`. The addresses are read by
//! a function `$convert: fn(SockAddr) -> io::Result<$addr>`.

/// `local_addr` and `peer_addr`.
macro_rules! addresses {
    ($addr:ty, $convert:path) => {
        /// The address of this end.
        pub fn local_addr(&self) -> std::io::Result<$addr> {
            $convert(self.evented().socket().local_addr()?)
        }

        /// The address of the other end.
        pub fn peer_addr(&self) -> std::io::Result<$addr> {
            $convert(self.evented().socket().peer_addr()?)
        }
    };
}
pub(super) use addresses;

/// The methods that wait for readiness. The names of the two `poll_` methods vary.
macro_rules! readiness {
    ($poll_read:ident, $poll_write:ident) => {
        $crate::net::stream::readiness!(@ready);
        $crate::net::stream::readiness!(@readable);
        $crate::net::stream::readiness!(@writable);

        /// The `poll` form of [`readable`](Self::readable).
        pub fn $poll_read(&self, cx: &mut std::task::Context<'_>) -> std::task::Poll<std::io::Result<()>> {
            self.evented().poll_readable(cx)
        }

        /// The `poll` form of [`writable`](Self::writable).
        pub fn $poll_write(&self, cx: &mut std::task::Context<'_>) -> std::task::Poll<std::io::Result<()>> {
            self.evented().poll_writable(cx)
        }

        /// Runs `operation` if the socket is thought to be ready for `interest`, and otherwise
        /// fails with `WouldBlock`.
        ///
        /// `operation` makes its own non-blocking system call on the socket. It must return
        /// `WouldBlock` only if that call did, because the readiness is then forgotten.
        pub fn try_io<R>(
            &self,
            interest: $crate::io::Interest,
            operation: impl FnOnce() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.evented().try_io(interest, |_| operation())
        }

        /// Runs `operation` whenever the socket is ready for `interest`, until it returns anything
        /// but `WouldBlock`. The rule of [`try_io`](Self::try_io) applies.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost: if the future is dropped, every call so far returned `WouldBlock`.
        pub async fn async_io<R>(
            &self,
            interest: $crate::io::Interest,
            mut operation: impl FnMut() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.evented().async_io(interest, move |_| operation()).await
        }
    };
    (@ready) => {
        /// Waits until the socket is ready for any part of `interest`, and says for which.
        ///
        /// The answer may be out of date, so the next operation can still fail with `WouldBlock`.
        /// Reads and writes do not clear `Ready::ERROR`: a `try_io` for `Interest::ERROR` that would
        /// block does.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost: readiness lasts until an operation finds that it is gone.
        pub async fn ready(&self, interest: $crate::io::Interest) -> std::io::Result<$crate::io::Ready> {
            self.evented().ready(interest).await
        }
    };
    (@readable) => {
        /// Waits until a read is worth trying, as [`ready`](Self::ready) does.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost.
        pub async fn readable(&self) -> std::io::Result<()> {
            self.evented().ready($crate::net::evented::READ).await.map(drop)
        }
    };
    (@writable) => {
        /// Waits until a write is worth trying, as [`ready`](Self::ready) does.
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost.
        pub async fn writable(&self) -> std::io::Result<()> {
            self.evented().ready($crate::net::evented::WRITE).await.map(drop)
        }
    };
}
pub(super) use readiness;

/// The `try_read` methods and `AsyncRead`.
macro_rules! reads {
    ($stream:ty) => {
        impl $stream {
            /// Reads what has arrived, or fails with `WouldBlock`. A count of 0 means that the
            /// stream has ended or that `buf` is empty.
            pub fn try_read(&self, buf: &mut [u8]) -> std::io::Result<usize> {
                self.try_read_buf(&mut &mut *buf)
            }

            /// As [`try_read`](Self::try_read), into the spare room of `buf`, which is advanced
            /// and need not be initialised.
            pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> std::io::Result<usize> {
                use $crate::net::{evented::READ, sys};
                self.evented().try_io(READ, |socket| sys::recv(socket, buf))
            }

            /// As [`try_read`](Self::try_read), filling several buffers in order.
            pub fn try_read_vectored(
                &self,
                bufs: &mut [std::io::IoSliceMut<'_>],
            ) -> std::io::Result<usize> {
                use $crate::net::{evented::READ, sys};
                self.evented()
                    .try_io(READ, |socket| sys::recv_vectored(socket, bufs))
            }
        }

        impl $crate::io::AsyncRead for $stream {
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &mut $crate::io::ReadBuf<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                self.evented().poll_read(cx, buf)
            }
        }

        #[cfg(feature = "futures-io")]
        $crate::io::futures_io::impl_read!($stream);
    };
}
pub(super) use reads;

/// The `try_write` methods and `AsyncWrite`.
macro_rules! writes {
    ($stream:ty) => {
        impl $stream {
            /// Writes as much of `buf` as there is room for, or fails with `WouldBlock`.
            pub fn try_write(&self, buf: &[u8]) -> std::io::Result<usize> {
                use $crate::net::{evented::WRITE, sys};
                self.evented()
                    .try_io(WRITE, |socket| sys::send(socket, buf))
            }

            /// As [`try_write`](Self::try_write), taking from several buffers in order.
            pub fn try_write_vectored(
                &self,
                bufs: &[std::io::IoSlice<'_>],
            ) -> std::io::Result<usize> {
                use $crate::net::{evented::WRITE, sys};
                self.evented()
                    .try_io(WRITE, |socket| sys::send_vectored(socket, bufs))
            }
        }

        impl $crate::io::AsyncWrite for $stream {
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.evented().poll_write(cx, buf)
            }

            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                bufs: &[std::io::IoSlice<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.evented().poll_write_vectored(cx, bufs)
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(
                self: std::pin::Pin<&mut Self>,
                _: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                std::task::Poll::Ready(Ok(()))
            }

            fn poll_shutdown(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                self.evented().poll_shutdown(cx)
            }
        }

        #[cfg(feature = "futures-io")]
        $crate::io::futures_io::impl_write!($stream);
    };
}
pub(super) use writes;
