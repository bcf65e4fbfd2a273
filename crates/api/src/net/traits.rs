//! The trait impls that are the same for several socket types.

/// `TryFrom`, `Debug` and the OS handle, for a `struct $socket { io: Evented }`.
macro_rules! socket_traits {
    ($socket:ident, $std:ty) => {
        impl TryFrom<$std> for $socket {
            type Error = std::io::Error;

            fn try_from(socket: $std) -> std::io::Result<$socket> {
                $socket::from_std(socket)
            }
        }

        impl std::fmt::Debug for $socket {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($socket));
                if let Ok(addr) = self.local_addr() {
                    fields.field("local_addr", &addr);
                }
                fields.finish_non_exhaustive()
            }
        }

        $crate::net::traits::borrow_handle!($socket, io);
    };
}
pub(super) use socket_traits;

/// `AsFd` and `AsRawFd`, or their Windows counterparts, from `self.$field.options()`.
macro_rules! borrow_handle {
    ($socket:ty, $field:ident) => {
        #[cfg(unix)]
        impl std::os::fd::AsFd for $socket {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.$field.options().as_fd()
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsRawFd for $socket {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.$field.options().as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsSocket for $socket {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                self.$field.options().as_socket()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsRawSocket for $socket {
            fn as_raw_socket(&self) -> std::os::windows::io::RawSocket {
                self.$field.options().as_raw_socket()
            }
        }
    };
}
pub(super) use borrow_handle;

/// `AsyncRead`, for a stream or half whose `Evented` is at `self.$path`.
macro_rules! async_read {
    ($stream:ty, $($path:tt)+) => {
        impl $crate::io::AsyncRead for $stream {
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &mut $crate::io::ReadBuf<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                self.$($path)+.poll_read(cx, buf)
            }
        }

        #[cfg(feature = "futures-io")]
        $crate::sys::futures_io::impl_read!($stream);
    };
}
pub(super) use async_read;

/// `AsyncWrite`, for a stream or half whose `Evented` is at `self.$path`.
macro_rules! async_write {
    ($stream:ty, $($path:tt)+) => {
        impl $crate::io::AsyncWrite for $stream {
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buf: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.$($path)+.poll_write(cx, buf)
            }

            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                bufs: &[std::io::IoSlice<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.$($path)+.poll_write_vectored(cx, bufs)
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
                self.$($path)+.poll_shutdown(cx)
            }
        }

        #[cfg(feature = "futures-io")]
        $crate::sys::futures_io::impl_write!($stream);
    };
}
pub(super) use async_write;
