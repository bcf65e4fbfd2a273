//! The one socket type behind all the public ones: a non-blocking socket that the driver watches.
//!
//! Every operation is the same loop: wait until the cached readiness says to try, make the system
//! call, and on `WouldBlock` clear the readiness and wait again. Any other error leaves the
//! readiness alone, so a failed `accept` is tried again although no new event comes.
//!
//! Two short cuts save a wait or a call: see [`Evented::assuming`] and [`Evented::is_exhausted`].
//! Where no event says when to try again, [`backoff`] does.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::task::{Context, Poll, ready};

use filch_driver::{Direction, ReadyEvent, Registration, or_failure};
use socket2::SockAddr;

use super::backoff::{self, WriteBackoff, is_try_later};
use super::socket::{Receive, Socket};
use crate::io::{Interest, ReadBuf, Ready};
use crate::runtime::driver::with_driver;
use crate::sys::backoff::Backoff;
use crate::sys::wait::{self, would_block};

pub(super) struct Evented {
    source: Registration<Socket>,
    kind: Kind,
    backoff: WriteBackoff,
}

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(unix), expect(dead_code, reason = "there are no Unix sockets"))]
pub(super) enum Kind {
    Listener,
    Tcp,
    Udp,
    UnixStream,
    UnixDatagram,
}

/// A pending error is a reason to try an operation too, since the operation reports it.
pub(super) const READ: Interest = or_failure(Interest::READABLE);
pub(super) const WRITE: Interest = or_failure(Interest::WRITABLE);

/// Urgent data, on the systems that report it apart from other data.
#[cfg(any(target_os = "linux", target_os = "android"))]
const URGENT: Interest = Interest::PRIORITY;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const URGENT: Interest = Interest::READABLE;

impl Evented {
    pub(super) fn new(socket: Socket, kind: Kind) -> io::Result<Evented> {
        let interest = match kind {
            Kind::Listener => Interest::READABLE,
            Kind::Tcp => Interest::READABLE | Interest::WRITABLE | URGENT,
            _ => Interest::READABLE | Interest::WRITABLE,
        };
        let driver = with_driver(|driver, _| driver.clone());
        Ok(Evented {
            source: socket.watch(&driver, interest)?,
            kind,
            backoff: WriteBackoff::new(driver),
        })
    }

    pub(super) fn from_std(socket: impl Into<socket2::Socket>, kind: Kind) -> io::Result<Evented> {
        let socket = Socket::adopt(socket).prepared()?;
        if kind == Kind::Listener {
            socket.go_on_listening()?;
        }
        Evented::new(socket, kind)
    }

    /// A new connection has room to write, and an accepted one has often been sent data already.
    /// So it is tried without waiting for its first event.
    pub(super) fn assuming(mut self, ready: Ready) -> Evented {
        self.source.assume_ready(ready);
        self
    }

    /// Connects a stream.
    pub(super) async fn connect(socket: Socket, addr: SockAddr, kind: Kind) -> io::Result<Evented> {
        let mut backoff = Backoff::default();
        while let Err(error) = socket.connect(&addr) {
            match error.kind() {
                io::ErrorKind::WouldBlock if !backoff.has_waited_long() => {
                    backoff::pause(&mut backoff).await?;
                }
                _ => return Err(error),
            }
        }
        // A Unix stream is connected by now. Waiting for its first event all the same lets the
        // listener's task run, so that a loop of connects does not fill the backlog.
        let stream = Evented::new(socket, kind)?;
        let ready = wait::until(&stream.source, WRITE).await?.ready;
        // Linux reports a failed attempt in the event, so a success needs no call to confirm it.
        let may_have_failed = !cfg!(target_os = "linux") || ready != Ready::WRITABLE;
        if may_have_failed && let Some(error) = stream.socket().take_error()? {
            return Err(error);
        }
        Ok(stream)
    }

    pub(super) fn socket(&self) -> &Socket {
        self.source.get_ref()
    }

    pub(super) fn options(&self) -> &socket2::Socket {
        self.socket().options()
    }

    pub(super) fn into_std<T: From<socket2::Socket>>(self) -> io::Result<T> {
        self.source.into_inner().into_std()
    }

    pub(super) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        Ok(wait::readiness(&self.source, interest).await?.ready)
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
        // Asked first, since the end of a pause makes the socket writable.
        let is_paused = interest.is_writable() && self.source.holds_writers();
        let event = self.source.ready_now(or_failure(interest))?;
        if event.ready.is_empty() && !is_paused {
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
            let event = wait::until(&self.source, or_failure(interest)).await?;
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
        self.poll_transfer(cx, READ, room, |socket| {
            socket.recv(&mut *buf, Receive::Take)
        })
        .map_ok(drop)
    }

    pub(super) fn poll_write(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_transfer(cx, WRITE, buf.len(), |socket| socket.send(buf))
    }

    pub(super) fn poll_write_vectored(
        &self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_io(cx, WRITE, |socket| socket.send_vectored(bufs))
    }

    pub(super) fn poll_shutdown(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        wait::charged(cx, |_| Poll::Ready(self.close_writing()))
    }

    /// Sends end-of-stream. A connection that has already ended needs none.
    pub(super) fn close_writing(&self) -> io::Result<()> {
        match self.socket().shutdown(Shutdown::Write) {
            Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
            result => result,
        }
    }

    pub(super) async fn send_to(&self, buf: &[u8], target: &SockAddr) -> io::Result<usize> {
        match poll_fn(|cx| self.send_despite_pause(cx, buf, target)).await {
            Some(outcome) => outcome,
            None => (self.async_io(WRITE, |socket| socket.send_to(buf, target))).await,
        }
    }

    pub(super) fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: &SockAddr,
    ) -> Poll<io::Result<usize>> {
        match ready!(self.send_despite_pause(cx, buf, target)) {
            Some(outcome) => Poll::Ready(outcome),
            None => self.poll_io(cx, WRITE, |socket| socket.send_to(buf, target)),
        }
    }

    /// A pause that one full receiver caused must not hold up datagrams to others. Returns `None`
    /// if there is no pause, or if this datagram has to wait too.
    fn send_despite_pause(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: &SockAddr,
    ) -> Poll<Option<io::Result<usize>>> {
        if !self.source.holds_writers() {
            return Poll::Ready(None);
        }
        wait::charged(cx, |_| {
            let outcome = self.try_io(WRITE, |socket| socket.send_to(buf, target));
            Poll::Ready(Some(outcome).filter(|outcome| !would_block(outcome)))
        })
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
            // The call may have stopped short of an error or the end, which the next one reports.
            event.ready = event.ready - Ready::ERROR - Ready::READ_CLOSED - Ready::WRITE_CLOSED;
            self.source.clear(event);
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
        let direction = match interest.is_writable() {
            true => Direction::Write,
            false => Direction::Read,
        };
        loop {
            let event = ready!(wait::poll(&self.source, cx, direction))?;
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
        match &outcome {
            Ok(_) if interest.is_writable() => self.backoff.succeeded(),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.blocked(interest, event, error)?;
            }
            _ => {}
        }
        outcome
    }

    /// Sees to it that the next wait lasts until the operation is worth trying again.
    fn blocked(&self, interest: Interest, event: ReadyEvent, error: &io::Error) -> io::Result<()> {
        if let Some(cause) = self.backoff.lasting_cause(error) {
            return Err(cause);
        }
        self.source.clear(event);
        if self.kind == Kind::Udp && interest.is_readable() && event.ready.is_error() {
            self.forget_reported_error();
        }
        if interest.is_writable() {
            // A caller's own `sendmsg` names a receiver, whose room no event announces.
            let is_unconnected = || self.socket().peer_addr().is_err();
            if is_try_later(error) || (self.kind == Kind::UnixDatagram && is_unconnected()) {
                self.backoff.refused(&self.source);
            }
        } else if matches!(self.kind, Kind::Udp | Kind::UnixDatagram)
            && interest.is_readable()
            && event.ready.is_read_closed()
        {
            // Linux answers `WouldBlock` here for ever, and the socket never stops being ready.
            let cause = "the socket has been shut down for receiving";
            return Err(io::Error::new(io::ErrorKind::NotConnected, cause));
        }
        Ok(())
    }

    /// A receive reports an error and uses it up, so a loop that waits for [`Interest::ERROR`] and then
    /// receives would spin. An entry in Linux's error queue is not used up, and stays for its reader.
    #[cold]
    fn forget_reported_error(&self) {
        let Ok(event) = self.source.ready_now(Interest::ERROR) else {
            return;
        };
        #[cfg(all(any(target_os = "linux", target_os = "android"), not(miri)))]
        if let Some(descriptor) = self.source.descriptor() {
            let mut asked = libc::pollfd {
                fd: descriptor as libc::c_int,
                events: 0,
                revents: 0,
            };
            // SAFETY: the pointer is to one live `pollfd`. With no time-out the call does not wait.
            unsafe { libc::poll(&mut asked, 1, 0) };
            if asked.revents & libc::POLLERR != 0 {
                return;
            }
        }
        self.source.clear(event);
    }

    /// Whether moving fewer bytes than were asked proves that the next call would block.
    ///
    /// It does for TCP on Linux, but for two cases: one call moves less than 2 GiB, and a read
    /// stops at urgent data. An end-of-stream behind the data is safe, since that state is not
    /// cleared. A Unix stream gives no such proof, as its reads stop at descriptors and packets.
    #[inline]
    fn is_exhausted(&self, moved: usize, asked: usize) -> bool {
        cfg!(target_os = "linux")
            && self.kind == Kind::Tcp
            && (1..asked.min(1 << 30)).contains(&moved)
            && (self.source.ready_now(URGENT)).is_ok_and(|urgent| urgent.ready.is_empty())
    }
}
