//! Accepting TCP connections.

use std::io;
use std::net::{self, SocketAddr};
use std::task::{Context, Poll};

use socket2::{Domain, SockAddr, Socket, Type};

use crate::net::addr::{ToSocketAddrs, try_each};
use crate::net::evented::{Evented, Kind, READ, wraps_evented};
use crate::net::options::socket_options;
use crate::net::{TcpStream, sys};

/// A socket that accepts TCP connections. [`TcpSocket`](crate::net::TcpSocket) makes one with
/// other options.
///
/// # Examples
///
/// ```
/// use filch::net::{TcpListener, TcpStream};
///
/// # filch::block_on(async {
/// let listener = TcpListener::bind("127.0.0.1:0").await?;
/// let client = TcpStream::connect(listener.local_addr()?).await?;
/// let (_stream, peer) = listener.accept().await?;
/// assert_eq!(peer, client.local_addr()?);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct TcpListener {
    io: Evented,
}

wraps_evented!(TcpListener, net::TcpListener, Kind::Listener);

impl TcpListener {
    /// Listens on the first of the addresses that works. Port 0 lets the OS choose.
    ///
    /// The backlog is the longest that the OS allows. On Unix, `SO_REUSEADDR` is set, so that a
    /// restarted server gets its port back at once.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was bound.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<TcpListener> {
        try_each(addr, async |addr| {
            let socket = sys::open(Domain::for_address(addr), Type::STREAM)?;
            // On Windows the option would let another program take over the port.
            #[cfg(unix)]
            socket.set_reuse_address(true)?;
            socket.bind(&addr.into())?;
            socket.listen(sys::LONGEST_BACKLOG)?;
            TcpListener::register(socket)
        })
        .await
    }

    /// Waits for a connection, and returns it with the peer's address.
    ///
    /// An error leaves the listener usable. When the process is out of descriptors, connections
    /// stay queued and each call fails at once, so pause before the next.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no connection was taken.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        accepted(self.io.async_io(READ, sys::accept).await)
    }

    /// The `poll` form of [`accept`](Self::accept).
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        self.io.poll_io(cx, READ, sys::accept).map(accepted)
    }

    /// The address that the listener is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        sys::ip_addr(self.socket().local_addr()?)
    }

    socket_options!(ttl, error);
}

fn accepted(outcome: io::Result<(Socket, SockAddr)>) -> io::Result<(TcpStream, SocketAddr)> {
    let (socket, peer) = outcome?;
    Ok((TcpStream::register_fresh(socket)?, sys::ip_addr(peer)?))
}
