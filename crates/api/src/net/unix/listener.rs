//! Accepting connections on a Unix socket.

use std::io;
use std::os::unix::net;
use std::path::Path;
use std::task::{Context, Poll};

use socket2::{Domain, SockAddr, Socket, Type};

use super::addr::{self, SocketAddr};
use crate::net::evented::{Evented, Kind, READ, wraps_evented};
use crate::net::options::socket_options;
use crate::net::{UnixStream, sys};

/// A Unix socket that accepts connections. Dropping it does not remove its file.
///
/// # Examples
///
/// ```
/// use filch::net::{UnixListener, UnixStream};
///
/// # filch::block_on(async {
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("service.sock");
/// let listener = UnixListener::bind(&path)?;
/// let _client = UnixStream::connect(&path).await?;
/// let (_stream, peer) = listener.accept().await?;
/// assert!(peer.is_unnamed());
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixListener {
    io: Evented,
}

wraps_evented!(UnixListener, net::UnixListener, Kind::Listener);

impl UnixListener {
    /// Listens at `path`, which must not exist yet. On Linux, a path that starts with a zero byte
    /// is a name in the abstract namespace.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixListener> {
        UnixListener::listen(&addr::from_path(path)?)
    }

    /// As [`bind`](Self::bind), given an address.
    pub fn bind_addr(addr: &SocketAddr) -> io::Result<UnixListener> {
        UnixListener::listen(&addr.to_os()?)
    }

    /// Waits for a connection, and returns it with the peer's address. An error leaves the
    /// listener usable.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no connection was taken.
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        accepted(self.io.async_io(READ, sys::accept).await)
    }

    /// The `poll` form of [`accept`](Self::accept).
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(UnixStream, SocketAddr)>> {
        self.io.poll_io(cx, READ, sys::accept).map(accepted)
    }

    /// The address that the listener is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        addr::from_os(self.socket().local_addr()?)
    }

    socket_options!(error);

    fn listen(addr: &SockAddr) -> io::Result<UnixListener> {
        let socket = sys::open(Domain::UNIX, Type::STREAM)?;
        socket.bind(addr)?;
        socket.listen(sys::LONGEST_BACKLOG)?;
        UnixListener::register(socket)
    }
}

fn accepted(outcome: io::Result<(Socket, SockAddr)>) -> io::Result<(UnixStream, SocketAddr)> {
    let (socket, peer) = outcome?;
    Ok((UnixStream::register_fresh(socket)?, addr::from_os(peer)?))
}
