//! The one socket type behind all the public ones: a non-blocking socket that the driver watches.
//!
//! Every operation is the same loop: wait until the cached readiness says to try, make the system
//! call, and on `WouldBlock` clear the readiness and wait again. Any other error leaves the
//! readiness alone, so a failed `accept` is tried again although no new event comes.
//!
//! Two short cuts save a call or a wait: see [`Evented::fresh`] and [`Evented::is_exhausted`].

use std::io::{self, IoSlice};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use filch_driver::{self as driver, Direction, ReadyEvent, Registration};
use socket2::Socket;

use super::sys;
use crate::io::wait::{self, would_block};
use crate::io::{Interest, ReadBuf, Ready};
use crate::runtime::driver::with_driver;

pub(super) struct Evented {
    source: Registration<Socket>,
    kind: Kind,
    /// No write has filled the buffer since the connection was made, so a write is tried without
    /// waiting for the first event.
    ///
    /// Ordering: a hint, on which a stale answer costs one system call or one wait.
    fresh: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Listener,
    Tcp,
    #[cfg(unix)]
    UnixStream,
    Datagram,
}

/// A pending error is a reason to try an operation too, since the operation reports it.
pub(super) const READ: Interest = Interest::READABLE.or_failure();
pub(super) const WRITE: Interest = Interest::WRITABLE.or_failure();

impl Evented {
    pub(super) fn new(socket: Socket, kind: Kind) -> io::Result<Evented> {
        use driver::Interest;
        let interest = match kind {
            Kind::Listener => Interest::READABLE,
            Kind::Tcp => Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY,
            _ => Interest::READABLE | Interest::WRITABLE,
        };
        Ok(Evented {
            source: with_driver(|driver, _| driver.register(socket, interest))?,
            kind,
            fresh: AtomicBool::new(false),
        })
    }

    /// For a connection just made, whose send buffer is empty.
    pub(super) fn fresh(socket: Socket, kind: Kind) -> io::Result<Evented> {
        let mut evented = Evented::new(socket, kind)?;
        *evented.fresh.get_mut() = true;
        Ok(evented)
    }

    pub(super) fn socket(&self) -> &Socket {
        self.source.get_ref()
    }

    pub(super) fn into_socket(self) -> Socket {
        self.source.into_inner()
    }

    pub(super) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        Ok(Ready(wait::until(&self.source, interest).await?.ready))
    }

    pub(super) fn poll_readable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        wait::poll(&self.source, cx, Direction::Read).map_ok(drop)
    }

    pub(super) fn poll_writable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        wait::poll(&self.source, cx, Direction::Write).map_ok(drop)
    }

    /// Tries `operation` at most once, without waiting.
    pub(super) fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce(&Socket) -> io::Result<R>,
    ) -> io::Result<R> {
        let event = self.source.ready_now(interest.or_failure().0)?;
        if event.ready.is_empty() && !self.may_write_at_once(interest) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.attempt(interest, event, operation)
    }

    pub(super) async fn async_io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut(&Socket) -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            let event = wait::until(&self.source, interest.or_failure()).await?;
            let outcome = self.attempt(interest, event, &mut operation);
            if !would_block(&outcome) {
                return outcome;
            }
        }
    }

    /// `interest` is [`READ`] or [`WRITE`].
    pub(super) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        operation: impl FnMut(&Socket) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_attempts(cx, interest, operation)
            .map_ok(|(value, _)| value)
    }

    pub(super) fn poll_read(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        self.poll_transfer(cx, READ, room, |socket| sys::recv(socket, &mut *buf))
            .map_ok(drop)
    }

    pub(super) fn poll_write(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_transfer(cx, WRITE, buf.len(), |socket| sys::send(socket, buf))
    }

    pub(super) fn poll_write_vectored(
        &self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_io(cx, WRITE, |socket| sys::send_vectored(socket, bufs))
    }

    pub(super) fn poll_shutdown(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        wait::charged(cx, |_| Poll::Ready(sys::close_writing(self.socket())))
    }

    /// Moves up to `asked` bytes, and saves the next call if that is sure to block.
    #[inline]
    fn poll_transfer(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        asked: usize,
        transfer: impl FnMut(&Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let (moved, mut event) = ready!(self.poll_attempts(cx, interest, transfer))?;
        if self.is_exhausted(moved, asked) {
            // The call may have stopped short of an error, which the next one must report.
            event.ready = event.ready - driver::Ready::ERROR - driver::Ready::WRITE_CLOSED;
            self.clear(interest, event);
        }
        Poll::Ready(Ok(moved))
    }

    #[inline]
    fn poll_attempts<R>(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut operation: impl FnMut(&Socket) -> io::Result<R>,
    ) -> Poll<io::Result<(R, ReadyEvent)>> {
        loop {
            let event = ready!(if self.may_write_at_once(interest) {
                wait::charged(cx, |_| Poll::Ready(self.source.ready_now(interest.0)))
            } else if interest.is_writable() {
                wait::poll(&self.source, cx, Direction::Write)
            } else {
                wait::poll(&self.source, cx, Direction::Read)
            })?;
            let outcome = self.attempt(interest, event, &mut operation);
            if !would_block(&outcome) {
                return Poll::Ready(outcome.map(|value| (value, event)));
            }
        }
    }

    #[inline]
    fn attempt<R>(
        &self,
        interest: Interest,
        event: ReadyEvent,
        operation: impl FnOnce(&Socket) -> io::Result<R>,
    ) -> io::Result<R> {
        let outcome = operation(self.socket());
        if would_block(&outcome) {
            self.clear(interest, event);
            // Linux answers `WouldBlock` here for ever, and the socket never stops being ready.
            if self.kind == Kind::Datagram
                && interest.is_readable()
                && !interest.is_writable()
                && Ready(event.ready).is_read_closed()
            {
                let cause = "the socket has been shut down for receiving";
                return Err(io::Error::new(io::ErrorKind::NotConnected, cause));
            }
        }
        outcome
    }

    #[inline]
    fn clear(&self, interest: Interest, event: ReadyEvent) {
        if self.may_write_at_once(interest) {
            self.fresh.store(false, Relaxed);
        }
        self.source.clear(event);
    }

    #[inline]
    fn may_write_at_once(&self, interest: Interest) -> bool {
        interest.is_writable() && self.fresh.load(Relaxed)
    }

    /// Whether moving fewer bytes than were asked proves that the next call would block.
    ///
    /// It does for TCP on Linux, but for two cases: one call moves less than 2 GiB, and a read
    /// stops at urgent data. An end-of-stream behind the data is safe, since that state is never
    /// cleared. A Unix stream gives no such proof, as its reads stop at descriptors and packets.
    #[inline]
    fn is_exhausted(&self, moved: usize, asked: usize) -> bool {
        cfg!(target_os = "linux")
            && self.kind == Kind::Tcp
            && (1..asked.min(1 << 30)).contains(&moved)
            && (self.source.ready_now(driver::Interest::PRIORITY))
                .is_ok_and(|urgent| urgent.ready.is_empty())
    }
}

/// What every `struct $socket { io: Evented }` has: conversions to and from its twin in std, its
/// OS handle and `Debug`.
macro_rules! wraps_evented {
    ($socket:ident, $std:ty, $kind:expr) => {
        impl $socket {
            /// Takes over a socket from the standard library, and puts it in non-blocking mode.
            pub fn from_std(socket: $std) -> std::io::Result<$socket> {
                $socket::register($crate::net::sys::adopt(socket.into())?)
            }

            /// Hands the socket over to the standard library, still in non-blocking mode.
            pub fn into_std(self) -> std::io::Result<$std> {
                Ok(self.io.into_socket().into())
            }

            pub(in crate::net) fn register(socket: socket2::Socket) -> std::io::Result<$socket> {
                Evented::new(socket, $kind).map(|io| $socket { io })
            }

            pub(in crate::net) fn evented(&self) -> &Evented {
                &self.io
            }

            fn socket(&self) -> &socket2::Socket {
                self.evented().socket()
            }
        }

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

        $crate::net::options::borrow_handle!($socket);
    };
}
pub(super) use wraps_evented;
