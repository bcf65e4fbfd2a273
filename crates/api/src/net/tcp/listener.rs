//! Accepting TCP connections.

use std::io;
use std::net::{self, SocketAddr};
use std::task::{Context, Poll};

use socket2::{Domain, SockAddr, Type};

use crate::io::Ready;
use crate::net::TcpStream;
use crate::net::addr::{ToSocketAddrs, ip_addr, try_each};
use crate::net::evented::{Evented, Kind, READ};
use crate::net::options::socket_options;
use crate::net::socket::{LONGEST_BACKLOG, Socket};
use crate::net::traits::socket_traits;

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

impl TcpListener {
    /// Listens on the first of the addresses that works. Port 0 lets the OS choose.
    ///
    /// The backlog is the longest that the OS allows. On Unix, `SO_REUSEADDR` is set, so that a
    /// restarted server gets its port back at once.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was bound.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::TcpListener;
    ///
    /// # filch::block_on(async {
    /// let listener = TcpListener::bind("127.0.0.1:0").await?;
    ///
    /// // The port that the OS chose is now taken.
    /// let second = TcpListener::bind(listener.local_addr()?).await;
    /// assert_eq!(second.unwrap_err().kind(), ErrorKind::AddrInUse);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<TcpListener> {
        try_each(addr, async |addr| {
            let socket = Socket::open(Domain::for_address(addr), Type::STREAM)?;
            socket.allow_rebinding()?;
            socket.bind(&addr.into())?;
            TcpListener::listen(socket, LONGEST_BACKLOG)
        })
        .await
    }

    /// Takes over a socket from the standard library, and puts it in non-blocking mode.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::TcpListener;
    ///
    /// # filch::block_on(async {
    /// // A program can bind early, before it has a runtime or gives up its privileges.
    /// let early = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// let client = std::net::TcpStream::connect(early.local_addr()?)?;
    ///
    /// let listener = TcpListener::from_std(early)?;
    /// assert_eq!(listener.accept().await?.1, client.local_addr()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn from_std(socket: net::TcpListener) -> io::Result<TcpListener> {
        Evented::from_std(socket, Kind::Listener).map(|io| TcpListener { io })
    }

    /// Hands the socket over to the standard library, still in non-blocking mode.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::TcpListener;
    ///
    /// # filch::block_on(async {
    /// let listener = TcpListener::bind("127.0.0.1:0").await?.into_std()?;
    /// // Until `set_nonblocking(false)` is called, it does not wait.
    /// assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn into_std(self) -> io::Result<net::TcpListener> {
        self.io.into_std()
    }

    /// Waits for a connection, and returns it with the peer's address.
    ///
    /// An error leaves the listener usable. When the process is out of descriptors, connections
    /// stay queued and each call fails at once, so pause before the next. A connection that
    /// was reset before it was taken may show as `ConnectionAborted`.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no connection was taken.
    ///
    /// # Examples
    ///
    /// A time-out leaves the listener as it was:
    ///
    /// ```
    /// use filch::net::{TcpListener, TcpStream};
    /// use filch::time::{Duration, timeout};
    ///
    /// # filch::block_on(async {
    /// let listener = TcpListener::bind("127.0.0.1:0").await?;
    /// assert!(timeout(Duration::from_millis(1), listener.accept()).await.is_err());
    ///
    /// let client = TcpStream::connect(listener.local_addr()?).await?;
    /// let (_stream, peer) = listener.accept().await?;
    /// assert_eq!(peer, client.local_addr()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        accepted(self.io.async_io(READ, Socket::accept).await)
    }

    /// The `poll` form of [`accept`](Self::accept).
    ///
    /// # Examples
    ///
    /// One task waits on any number of listeners:
    ///
    /// ```
    /// use std::future::poll_fn;
    /// use std::task::Poll;
    /// use filch::net::{TcpListener, TcpStream};
    ///
    /// # filch::block_on(async {
    /// let public = TcpListener::bind("127.0.0.1:0").await?;
    /// let admin = TcpListener::bind("127.0.0.1:0").await?;
    /// let _client = TcpStream::connect(admin.local_addr()?).await?;
    ///
    /// let (stream, _) = poll_fn(|cx| {
    ///     let mut polls = [&public, &admin].into_iter().map(|it| it.poll_accept(cx));
    ///     polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
    /// })
    /// .await?;
    /// assert_eq!(stream.local_addr()?, admin.local_addr()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        self.io.poll_io(cx, READ, Socket::accept).map(accepted)
    }

    /// The address that the listener is bound to, with the port that the OS chose if 0 was asked
    /// for.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::TcpListener;
    ///
    /// # filch::block_on(async {
    /// let addr = TcpListener::bind("127.0.0.1:0").await?.local_addr()?;
    /// assert!(addr.ip().is_loopback());
    /// assert_ne!(addr.port(), 0);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.io.socket().local_addr()?)
    }

    pub(super) fn listen(socket: Socket, backlog: u32) -> io::Result<TcpListener> {
        socket.listen(backlog)?;
        Evented::new(socket, Kind::Listener).map(|io| TcpListener { io })
    }
}

socket_options!(TcpListener, [io.socket()]: ttl, error);
socket_traits!(TcpListener, net::TcpListener);

fn accepted(outcome: io::Result<(Socket, SockAddr)>) -> io::Result<(TcpStream, SocketAddr)> {
    let (socket, peer) = outcome?;
    // macOS hands out a connection that has been reset, but no longer knows its peer.
    if peer.len() == 0 {
        let cause = "the connection ended before it was accepted";
        return Err(io::Error::new(io::ErrorKind::ConnectionAborted, cause));
    }
    let io = Evented::new(socket, Kind::Tcp)?.assuming(Ready::READABLE | Ready::WRITABLE);
    Ok((TcpStream { io }, ip_addr(peer)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_without_an_address_is_one_aborted_connection() {
        let socket = Socket::open(Domain::IPV4, Type::STREAM).unwrap();
        // SAFETY: the storage is zeroed, and none of it is claimed to hold an address.
        let nobody = unsafe { SockAddr::new(socket2::SockAddrStorage::zeroed(), 0) };
        let error = accepted(Ok((socket, nobody))).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionAborted);
    }
}
