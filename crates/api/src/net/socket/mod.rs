//! The calls on a non-blocking socket: the one way from `net` to the OS, or to a simulated network.
//!
//! A socket gets its back end when it is made, and keeps it. Nothing here waits. Options alone are
//! read and set directly, through [`Socket::options`].

mod os;
#[cfg(feature = "sim")]
mod simulated;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::time::Duration;

use bytes::BufMut;
use filch_driver::{Driver, Interest, Registration};
use socket2::{Domain, SockAddr, Type};

use self::os::OsSocket;
#[cfg(feature = "sim")]
use self::simulated::Simulated;
#[cfg(feature = "sim")]
use crate::runtime::context::is_simulated;

/// As many pending connections as the OS allows: it lowers this to its own limit.
pub(super) const LONGEST_BACKLOG: u32 = u32::MAX;

/// `IOV_MAX` on Linux and macOS, which refuse a call with more slices.
const MOST_SLICES: usize = 1024;

#[derive(Debug)]
pub(super) enum Socket {
    Os(OsSocket),
    #[cfg(feature = "sim")]
    Simulated(Box<Simulated>),
}

/// What receiving does with the data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Receive {
    Take,
    Peek,
}

/// Evaluates `$call` with `$inner` bound to whichever back end `$socket` has.
macro_rules! either {
    ($socket:expr, $inner:ident => $call:expr) => {
        match $socket {
            Socket::Os($inner) => $call,
            #[cfg(feature = "sim")]
            Socket::Simulated($inner) => $call,
        }
    };
}

impl Socket {
    pub(super) fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
        #[cfg(feature = "sim")]
        if is_simulated() {
            return Simulated::open(domain, kind).map(Socket::from);
        }
        OsSocket::open(domain, kind).map(Socket::from)
    }

    #[cfg(unix)]
    pub(super) fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
        #[cfg(feature = "sim")]
        if is_simulated() {
            return Simulated::pair(kind).map(|(one, other)| (one.into(), other.into()));
        }
        OsSocket::pair(kind).map(|(one, other)| (one.into(), other.into()))
    }

    /// Takes over a socket that was made elsewhere. It must be [`prepared`](Self::prepared) before
    /// it listens, connects or is watched, and that also reports a failure to take it over.
    pub(super) fn adopt(socket: impl Into<socket2::Socket>) -> Socket {
        let socket = socket.into();
        #[cfg(feature = "sim")]
        let socket = match is_simulated() {
            true => match Simulated::adopt(socket) {
                Ok(adopted) => return adopted.into(),
                Err(socket) => socket,
            },
            false => socket,
        };
        Socket::Os(OsSocket(socket))
    }

    /// In non-blocking mode.
    pub(super) fn prepared(self) -> io::Result<Socket> {
        match self {
            Socket::Os(socket) => socket.prepared().map(Socket::Os),
            #[cfg(feature = "sim")]
            simulated @ Socket::Simulated(_) => Ok(simulated),
        }
    }

    /// For a listener from elsewhere. One of the OS's listens already.
    pub(super) fn go_on_listening(&self) -> io::Result<()> {
        match self {
            Socket::Os(_) => Ok(()),
            #[cfg(feature = "sim")]
            Socket::Simulated(socket) => socket.listen(LONGEST_BACKLOG),
        }
    }

    pub(super) fn into_std<T: From<socket2::Socket>>(self) -> io::Result<T> {
        self.on_real_network("`into_std`")?;
        Ok(self.into_os().into())
    }

    /// What [`options`](Self::options) shows.
    pub(super) fn into_os(self) -> socket2::Socket {
        either!(self, socket => socket.into_os())
    }

    pub(super) fn watch(
        self,
        driver: &Driver,
        interest: Interest,
    ) -> io::Result<Registration<Socket>> {
        match &self {
            Socket::Os(_) => driver.register(self, interest),
            #[cfg(feature = "sim")]
            Socket::Simulated(socket) => Ok(socket.registrar()(self)),
        }
    }

    /// For options and the OS handle only. In a simulation it is an unconnected socket that only holds options.
    pub(super) fn options(&self) -> &socket2::Socket {
        either!(self, socket => socket.options())
    }

    /// As [`options`](Self::options), for `what` that a simulated socket cannot do.
    pub(super) fn on_real_network(&self, what: &str) -> io::Result<&socket2::Socket> {
        #[allow(
            irrefutable_let_patterns,
            reason = "without `sim` there is one back end"
        )]
        let Socket::Os(socket) = self else {
            let cause = format!("{what} cannot be used on a socket of a simulation");
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        };
        Ok(socket.options())
    }

    /// Rounds down to whole seconds, and to the longest time that the OS can hold.
    pub(super) fn set_linger(&self, linger: Option<Duration>) -> io::Result<()> {
        let seconds = match cfg!(target_os = "linux") {
            true => i32::MAX as u64,
            false => i16::MAX as u64,
        };
        let longest = Duration::from_secs(seconds);
        self.options()
            .set_linger(linger.map(|linger| linger.min(longest)))
    }

    /// Lets a listener have a port that closed connections still hold.
    pub(super) fn allow_rebinding(&self) -> io::Result<()> {
        match self {
            // On Windows the option would let another program take over the port.
            Socket::Os(socket) if cfg!(unix) => socket.options().set_reuse_address(true),
            #[cfg(feature = "sim")]
            Socket::Simulated(socket) => socket.allow_rebinding(),
            _ => Ok(()),
        }
    }

    pub(super) fn bind(&self, addr: &SockAddr) -> io::Result<()> {
        either!(self, socket => socket.bind(addr))
    }

    pub(super) fn listen(&self, backlog: u32) -> io::Result<()> {
        either!(self, socket => socket.listen(backlog))
    }

    /// A stream only starts to connect, and becomes writable when the outcome is known. With
    /// `WouldBlock` nothing has started, and no event will say when to try again.
    pub(super) fn connect(&self, addr: &SockAddr) -> io::Result<()> {
        either!(self, socket => socket.connect(addr))
    }

    pub(super) fn accept(&self) -> io::Result<(Socket, SockAddr)> {
        either!(self, socket => socket.accept().map(|(stream, peer)| (stream.into(), peer)))
    }

    pub(super) fn local_addr(&self) -> io::Result<SockAddr> {
        either!(self, socket => socket.local_addr())
    }

    pub(super) fn peer_addr(&self) -> io::Result<SockAddr> {
        either!(self, socket => socket.peer_addr())
    }

    pub(super) fn take_error(&self) -> io::Result<Option<io::Error>> {
        either!(self, socket => socket.take_error())
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        either!(self, socket => socket.shutdown(how))
    }

    /// Receives into the spare room of `buf`. A datagram that does not fit is cut short.
    #[inline]
    pub(super) fn recv(&self, buf: impl BufMut, mode: Receive) -> io::Result<usize> {
        either!(self, socket => socket.recv(buf, mode))
    }

    /// As [`recv`](Self::recv), with the sender's address.
    pub(super) fn recv_from(
        &self,
        buf: impl BufMut,
        mode: Receive,
    ) -> io::Result<(usize, SockAddr)> {
        either!(self, socket => socket.recv_from(buf, mode))
    }

    pub(super) fn peek_sender(&self) -> io::Result<SockAddr> {
        either!(self, socket => socket.peek_sender())
    }

    pub(super) fn recv_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let window = window(bufs);
        either!(self, socket => socket.recv_vectored(&mut bufs[window]))
    }

    #[inline]
    pub(super) fn send(&self, buf: &[u8]) -> io::Result<usize> {
        either!(self, socket => socket.send(buf))
    }

    pub(super) fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        either!(self, socket => socket.send_vectored(&bufs[window(bufs)]))
    }

    pub(super) fn send_to(&self, buf: &[u8], target: &SockAddr) -> io::Result<usize> {
        either!(self, socket => socket.send_to(buf, target))
    }
}

impl From<OsSocket> for Socket {
    fn from(socket: OsSocket) -> Socket {
        Socket::Os(socket)
    }
}

#[cfg(feature = "sim")]
impl From<Simulated> for Socket {
    fn from(socket: Simulated) -> Socket {
        Socket::Simulated(Box::new(socket))
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Socket {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.options().as_fd()
    }
}

#[cfg(windows)]
impl std::os::windows::io::AsSocket for Socket {
    fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
        self.options().as_socket()
    }
}

/// Lets `receive` write into the spare room of `buf`, which need not be initialised.
///
/// # Safety
///
/// `receive` must initialise as many leading bytes as it returns, and de-initialise none.
pub(super) unsafe fn fill<T>(
    mut buf: impl BufMut,
    receive: impl FnOnce(&mut [MaybeUninit<u8>]) -> io::Result<(usize, T)>,
) -> io::Result<(usize, T)> {
    // SAFETY: the caller promises that nothing is de-initialised.
    let (count, extra) = receive(unsafe { buf.chunk_mut().as_uninit_slice_mut() })?;
    // SAFETY: the caller promises that these bytes are initialised.
    unsafe { buf.advance_mut(count) };
    Ok((count, extra))
}

/// The slices that one call can take. Leading empty ones are skipped, since a call with nothing
/// else would return 0 and so claim that the stream has ended.
pub(super) fn window(bufs: &[impl std::ops::Deref<Target = [u8]>]) -> std::ops::Range<usize> {
    let first = bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0);
    first..bufs.len().min(first + MOST_SLICES)
}
