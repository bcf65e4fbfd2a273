//! What UDP and Unix datagram sockets have in common.

/// Everything but the methods that take an address, whose types differ. The socket's module must
/// import the names that these methods use.
macro_rules! datagram_methods {
    ($addr:ty, $convert:path) => {
        $crate::net::stream::addresses!($addr, $convert);
        $crate::net::stream::readiness!(poll_recv_ready, poll_send_ready);

        /// Sends one datagram to the connected peer, and returns its length.
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped, the datagram was not sent.
        pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
            self.io
                .async_io(WRITE, |socket| sys::send(socket, buf))
                .await
        }

        /// The `poll` form of [`send`](Self::send).
        pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
            self.io.poll_io(cx, WRITE, |socket| sys::send(socket, buf))
        }

        /// As [`send`](Self::send), but fails with `WouldBlock` rather than wait.
        pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
            self.io.try_io(WRITE, |socket| sys::send(socket, buf))
        }

        $crate::net::datagram::receives! {
            /// Receives one datagram, and returns how many bytes were stored. What does not fit is
            /// discarded.
            recv, try_recv -> usize = sys::recv;
            /// The `poll` form of [`recv`](Self::recv).
            poll_recv -> () = drop;
            recv_buf, try_recv_buf
        }

        $crate::net::datagram::receives! {
            /// Receives one datagram, and returns how many bytes were stored and who sent them.
            /// What does not fit is discarded.
            recv_from, try_recv_from -> (usize, $addr) = |socket, buf| {
                let (count, sender) = sys::recv_from(socket, buf)?;
                Ok((count, $convert(sender)?))
            };
            /// The `poll` form of [`recv_from`](Self::recv_from).
            poll_recv_from -> $addr = |(_, sender)| sender;
            recv_buf_from, try_recv_buf_from
        }
    };
}
pub(super) use datagram_methods;

/// One way of receiving, `$call(socket, buffer)`, in its async, `try_` and `poll_` forms, and
/// optionally those for a `BufMut`.
macro_rules! receives {
    (
        $(#[$docs:meta])* $wait:ident, $try:ident -> $output:ty = $call:expr;
        $(#[$poll_docs:meta])* $poll:ident -> $polled:ty = $trim:expr;
        $($wait_buf:ident, $try_buf:ident)?
    ) => {
        $(#[$docs])*
        ///
        /// # Cancel safety
        ///
        /// Nothing is lost: if the future is dropped, no datagram was taken.
        pub async fn $wait(&self, buf: &mut [u8]) -> io::Result<$output> {
            self.io.async_io(READ, |socket| $call(socket, &mut *buf)).await
        }

        #[doc = concat!("As [`", stringify!($wait), "`](Self::", stringify!($wait), "),")]
        /// but fails with `WouldBlock` rather than wait.
        pub fn $try(&self, buf: &mut [u8]) -> io::Result<$output> {
            self.io.try_io(READ, |socket| $call(socket, buf))
        }

        $(#[$poll_docs])*
        pub fn $poll(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<$polled>> {
            self.io.poll_io(cx, READ, |socket| $call(socket, &mut *buf)).map_ok($trim)
        }

        $(
            #[doc = concat!("As [`", stringify!($wait), "`](Self::", stringify!($wait), "),")]
            /// into the spare room of `buf`, which is advanced and need not be initialised.
            ///
            /// # Cancel safety
            ///
            /// Nothing is lost: if the future is dropped, no datagram was taken.
            pub async fn $wait_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<$output> {
                self.io.async_io(READ, |socket| $call(socket, &mut *buf)).await
            }

            #[doc = concat!("As [`", stringify!($wait_buf), "`](Self::", stringify!($wait_buf), "),")]
            /// but fails with `WouldBlock` rather than wait.
            pub fn $try_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<$output> {
                self.io.try_io(READ, |socket| $call(socket, buf))
            }
        )?
    };
}
pub(super) use receives;
