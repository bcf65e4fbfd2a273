//! A connection over a Unix socket.

use std::io;
use std::os::unix::net;
use std::path::Path;

use socket2::{Domain, SockAddr, Socket, Type};

use super::UCred;
use super::addr::{self, SocketAddr};
use crate::io::wait;
use crate::net::evented::{Evented, Kind, wraps_evented};
use crate::net::options::socket_options;
use crate::net::stream::{addresses, readiness, reads, writes};
use crate::net::sys;

/// A connection over a Unix socket, which is read and written as a
/// [`TcpStream`](crate::net::TcpStream) is.
///
/// # Examples
///
/// ```
/// use filch::io::{AsyncReadExt, AsyncWriteExt};
/// use filch::net::UnixStream;
///
/// # filch::block_on(async {
/// let (mut near, mut far) = UnixStream::pair()?;
/// near.write_u32(7).await?;
/// assert_eq!(far.read_u32().await?, 7);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixStream {
    io: Evented,
}

wraps_evented!(UnixStream, net::UnixStream, Kind::UnixStream);
reads!(UnixStream);
writes!(UnixStream);

impl UnixStream {
    /// Connects to the listener at `path`. On Linux, a path that starts with a zero byte is a name
    /// in the abstract namespace, and a listener whose backlog is full gives `WouldBlock`.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future abandons the attempt. The peer may see a connection that closes at once.
    pub async fn connect<P: AsRef<Path>>(path: P) -> io::Result<UnixStream> {
        UnixStream::connect_to(addr::from_path(path)?).await
    }

    /// As [`connect`](Self::connect), given an address.
    ///
    /// # Cancel safety
    ///
    /// As for `connect`.
    pub async fn connect_addr(addr: &SocketAddr) -> io::Result<UnixStream> {
        UnixStream::connect_to(addr.to_os()?).await
    }

    /// Makes two unnamed streams that are connected to each other.
    pub fn pair() -> io::Result<(UnixStream, UnixStream)> {
        let (one, other) = sys::pair(Type::STREAM)?;
        Ok((Self::register_fresh(one)?, Self::register_fresh(other)?))
    }

    /// The credentials that the peer had when it made its end of the connection.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        UCred::of_peer(self.socket())
    }

    addresses!(SocketAddr, addr::from_os);
    readiness!(poll_read_ready, poll_write_ready);
    socket_options!(error);

    pub(super) fn register_fresh(socket: Socket) -> io::Result<UnixStream> {
        Evented::fresh(socket, Kind::UnixStream).map(|io| UnixStream { io })
    }

    async fn connect_to(addr: SockAddr) -> io::Result<UnixStream> {
        wait::charge().await;
        let socket = sys::open(Domain::UNIX, Type::STREAM)?;
        socket.connect(&addr)?;
        // The connection is made. Waiting for its first event lets the listener's task run, so
        // that a loop of connects does not fill the backlog.
        let stream = UnixStream::register(socket)?;
        stream.writable().await?;
        Ok(stream)
    }
}

impl AsRef<UnixStream> for UnixStream {
    fn as_ref(&self) -> &UnixStream {
        self
    }
}
