//! Unix datagram sockets.

use std::io;
use std::net::Shutdown;
use std::os::unix::net;
use std::path::Path;
use std::task::{Context, Poll};

use bytes::BufMut;
use socket2::{Domain, Type};

use super::addr::{self, SocketAddr};
use crate::io::ReadBuf;
use crate::net::datagram::datagram_methods;
use crate::net::evented::{Evented, Kind, READ, WRITE, wraps_evented};
use crate::net::options::socket_options;
use crate::net::sys;

/// A Unix socket that carries datagrams. Dropping it does not remove its file.
///
/// On Linux, a path that starts with a zero byte is a name in the abstract namespace.
///
/// # Examples
///
/// ```
/// use filch::net::UnixDatagram;
///
/// # filch::block_on(async {
/// let (near, far) = UnixDatagram::pair()?;
/// near.send(b"one").await?;
/// near.send(b"two").await?;
///
/// let mut buf = [0; 64];
/// let count = far.recv(&mut buf).await?;
/// assert_eq!(&buf[..count], b"one");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixDatagram {
    io: Evented,
}

wraps_evented!(UnixDatagram, net::UnixDatagram, Kind::Datagram);

impl UnixDatagram {
    /// Makes a socket at `path`, which must not exist yet.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixDatagram> {
        let socket = sys::open(Domain::UNIX, Type::DGRAM)?;
        socket.bind(&addr::from_path(path)?)?;
        UnixDatagram::register(socket)
    }

    /// Makes a socket with no address, which can send but gets no replies.
    pub fn unbound() -> io::Result<UnixDatagram> {
        UnixDatagram::register(sys::open(Domain::UNIX, Type::DGRAM)?)
    }

    /// Makes two unnamed sockets that are connected to each other.
    pub fn pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
        let (one, other) = sys::pair(Type::DGRAM)?;
        let fresh = |socket| Evented::fresh(socket, Kind::Datagram).map(|io| UnixDatagram { io });
        Ok((fresh(one)?, fresh(other)?))
    }

    /// Makes the socket at `path` the only peer, to which [`send`](Self::send) goes.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.socket().connect(&addr::from_path(path)?)
    }

    /// Sends one datagram to the socket at `target`, and returns its length.
    ///
    /// Where the receiver may fall behind, prefer [`connect`](Self::connect) and
    /// [`send`](Self::send): the OS tells only a connected sender when there is room again.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the datagram was not sent.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = addr::from_path(target)?;
        self.io
            .async_io(WRITE, |socket| socket.send_to(buf, &target))
            .await
    }

    /// The `poll` form of [`send_to`](Self::send_to).
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        let target = addr::from_path(target)?;
        self.io
            .poll_io(cx, WRITE, |socket| socket.send_to(buf, &target))
    }

    /// As [`send_to`](Self::send_to), but fails with `WouldBlock` rather than wait.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = addr::from_path(target)?;
        self.io.try_io(WRITE, |socket| socket.send_to(buf, &target))
    }

    /// Ends receiving, sending or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket().shutdown(how)
    }

    datagram_methods!(SocketAddr, addr::from_os);
    socket_options!(error);
}
