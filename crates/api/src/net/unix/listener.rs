//! Accepting connections on a Unix socket.

use std::io;
use std::os::unix::net;
use std::path::Path;
use std::task::{Context, Poll};

use socket2::{Domain, SockAddr, Type};

use super::addr::{self, SocketAddr};
use crate::io::Ready;
use crate::net::UnixStream;
use crate::net::evented::{Evented, Kind, READ};
use crate::net::socket::{LONGEST_BACKLOG, Socket};
use crate::net::traits::socket_traits;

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

impl UnixListener {
    /// Listens at `path`, which must not exist yet. On Linux, a path that starts with a zero byte
    /// is a name in the abstract namespace.
    ///
    /// # Examples
    ///
    /// A server that restarts must remove the file that it left:
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UnixListener;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let path = dir.join("service.sock");
    /// drop(UnixListener::bind(&path)?);
    /// assert_eq!(UnixListener::bind(&path).unwrap_err().kind(), ErrorKind::AddrInUse);
    ///
    /// std::fs::remove_file(&path)?;
    /// assert!(UnixListener::bind(&path).is_ok());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixListener> {
        UnixListener::listen_at(&addr::from_path(path)?)
    }

    /// As [`bind`](Self::bind), given an address.
    pub fn bind_addr(addr: &SocketAddr) -> io::Result<UnixListener> {
        UnixListener::listen_at(&addr.to_os()?)
    }

    /// Takes over a socket from the standard library, and puts it in non-blocking mode.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    /// use filch::net::{UnixListener, UnixStream};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let path = dir.join("service.sock");
    /// let inherited = std::os::unix::net::UnixListener::bind(&path)?;
    /// UnixStream::connect(&path).await?.write_u8(1).await?;
    ///
    /// let listener = UnixListener::from_std(inherited)?;
    /// assert_eq!(listener.accept().await?.0.read_u8().await?, 1);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn from_std(socket: net::UnixListener) -> io::Result<UnixListener> {
        Evented::from_std(socket, Kind::Listener).map(|io| UnixListener { io })
    }

    /// Hands the socket over to the standard library, still in non-blocking mode.
    pub fn into_std(self) -> io::Result<net::UnixListener> {
        self.io.into_std()
    }

    /// Waits for a connection, and returns it with the peer's address. An error leaves the
    /// listener usable.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no connection was taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    /// use filch::net::{UnixListener, UnixStream};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let listener = UnixListener::bind(dir.join("status.sock"))?;
    /// let server = filch::spawn(async move {
    ///     let (mut stream, _) = listener.accept().await?;
    ///     stream.write_all(b"healthy").await
    /// });
    ///
    /// let mut status = String::new();
    /// UnixStream::connect(dir.join("status.sock")).await?.read_to_string(&mut status).await?;
    /// assert_eq!(status, "healthy");
    /// server.await??;
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        accepted(self.io.async_io(READ, Socket::accept).await)
    }

    /// The `poll` form of [`accept`](Self::accept).
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(UnixStream, SocketAddr)>> {
        self.io.poll_io(cx, READ, Socket::accept).map(accepted)
    }

    /// The address that the listener is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        addr::from_os(self.io.socket().local_addr()?)
    }

    /// Takes the error that is waiting on the socket (`SO_ERROR`), if there is one.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.io.socket().take_error()
    }

    pub(super) fn listen(socket: Socket, backlog: u32) -> io::Result<UnixListener> {
        socket.listen(backlog)?;
        Evented::new(socket, Kind::Listener).map(|io| UnixListener { io })
    }

    fn listen_at(addr: &SockAddr) -> io::Result<UnixListener> {
        let socket = Socket::open(Domain::UNIX, Type::STREAM)?;
        socket.bind(addr)?;
        UnixListener::listen(socket, LONGEST_BACKLOG)
    }
}

socket_traits!(UnixListener, net::UnixListener);

fn accepted(outcome: io::Result<(Socket, SockAddr)>) -> io::Result<(UnixStream, SocketAddr)> {
    let (socket, peer) = outcome?;
    let io = Evented::new(socket, Kind::UnixStream)?.assuming(Ready::READABLE | Ready::WRITABLE);
    Ok((UnixStream { io }, addr::from_os(peer)?))
}
