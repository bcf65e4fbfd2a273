//! A stream that stands in for another of its type, so that someone can watch its traffic.
//!
//! This is for filch-hyper, and not part of the API. hyper hands an upgraded connection to the
//! application as the very value that it was given, and the application may downcast that to a
//! `TcpStream`. So the value has to be one, although the time-outs must see each read and write.
//!
//! A stand-in passes its own `AsyncRead` and `AsyncWrite` on to a [`Relay`], which holds the real
//! stream. Any other use, that of a half included, takes the real stream from the relay for good.
//! Those traits borrow the stand-in mutably, so none of their calls can race with that.

use std::any::Any;
use std::io::{self, IoSlice};
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;
use std::task::{Context, Poll};

use super::TcpStream;
#[cfg(unix)]
use super::UnixStream;
use super::evented::{Evented, READ};
use super::socket::Receive::Peek;
use crate::io::ReadBuf;

/// The holder of the real stream. It has a stream's auto traits.
#[expect(missing_docs, reason = "as in `AsyncRead` and `AsyncWrite`")]
pub trait Relay: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn poll_read(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>>;
    fn poll_write(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>>;
    fn poll_write_vectored(
        &self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>>;
    fn poll_shutdown(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;
    /// Gives up the real stream. No call follows this one.
    fn surrender(&self) -> Box<dyn Any>;
}

/// A stand-in for the `S` that `relay` holds, if `S` is one of our streams.
pub fn stand_in<S: 'static>(relay: impl Relay + 'static) -> Option<S> {
    let io = || {
        StreamIo::Relayed(Box::new(Relayed {
            relay: Box::new(relay),
            taken: OnceLock::new(),
        }))
    };
    let mut made = None::<S>;
    let slot: &mut dyn Any = &mut made;
    #[cfg(unix)]
    if let Some(slot) = slot.downcast_mut() {
        *slot = Some(UnixStream { io: io() });
        return made;
    }
    *slot.downcast_mut()? = Some(TcpStream { io: io() });
    made
}

/// Waits until `stream` has input or has ended, tells which, and takes nothing from it. `None` if it
/// is not one of ours.
pub fn poll_has_input(stream: &dyn Any, cx: &mut Context<'_>) -> Option<Poll<io::Result<bool>>> {
    let io = stream.downcast_ref().map(|TcpStream { io }| io);
    #[cfg(unix)]
    let io = io.or_else(|| stream.downcast_ref().map(|UnixStream { io }| io));
    let peeked = io?.poll_io(cx, READ, |socket| socket.recv(&mut [0][..], Peek));
    Some(peeked.map_ok(|count| count > 0))
}

/// What a stream holds.
pub(super) enum StreamIo {
    Own(Evented),
    Relayed(Box<Relayed>),
}

pub(super) struct Relayed {
    relay: Box<dyn Relay>,
    taken: OnceLock<Evented>,
}

impl From<Evented> for StreamIo {
    fn from(io: Evented) -> StreamIo {
        StreamIo::Own(io)
    }
}

impl Deref for StreamIo {
    type Target = Evented;

    fn deref(&self) -> &Evented {
        self.own()
    }
}

impl StreamIo {
    /// The real stream, which is taken from the relay if there is one.
    #[inline]
    pub(super) fn own(&self) -> &Evented {
        match self {
            StreamIo::Own(io) => io,
            StreamIo::Relayed(stand_in) => stand_in.taken.get_or_init(|| take(&*stand_in.relay)),
        }
    }

    pub(super) fn into_own(self) -> Evented {
        match self {
            StreamIo::Own(io) => io,
            StreamIo::Relayed(stand_in) => {
                let Relayed { relay, taken } = *stand_in;
                taken.into_inner().unwrap_or_else(|| take(&*relay))
            }
        }
    }

    #[inline]
    pub(super) fn poll_read(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.relay() {
            Some(relay) => relay.poll_read(cx, buf),
            None => self.own().poll_read(cx, buf),
        }
    }

    #[inline]
    pub(super) fn poll_write(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        match self.relay() {
            Some(relay) => relay.poll_write(cx, buf),
            None => self.own().poll_write(cx, buf),
        }
    }

    #[inline]
    pub(super) fn poll_write_vectored(
        &self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match self.relay() {
            Some(relay) => relay.poll_write_vectored(cx, bufs),
            None => self.own().poll_write_vectored(cx, bufs),
        }
    }

    pub(super) fn poll_shutdown(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.relay() {
            Some(relay) => relay.poll_shutdown(cx),
            None => self.own().poll_shutdown(cx),
        }
    }

    #[inline]
    fn relay(&self) -> Option<&dyn Relay> {
        match self {
            StreamIo::Relayed(stand_in) if stand_in.taken.get().is_none() => Some(&*stand_in.relay),
            _ => None,
        }
    }
}

#[cold]
fn take(relay: &dyn Relay) -> Evented {
    let io = relay.surrender().downcast::<TcpStream>().map(|tcp| tcp.io);
    #[cfg(unix)]
    let io = io.or_else(|other| other.downcast::<UnixStream>().map(|unix| unix.io));
    io.expect("a relay holds one of our streams").into_own()
}
