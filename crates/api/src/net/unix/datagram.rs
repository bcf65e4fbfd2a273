//! Unix datagram sockets.

use std::io;
use std::net::Shutdown;
use std::os::unix::net;
use std::path::Path;
use std::task::{Context, Poll};

use bytes::BufMut;
use socket2::{Domain, Type};

use super::addr::{self, SocketAddr};
use crate::io::{Interest, ReadBuf, Ready};
use crate::net::evented::{Evented, Kind, READ, WRITE};
use crate::net::socket::Receive::{self, Take};
use crate::net::socket::Socket;
use crate::net::traits::socket_traits;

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
    pub(super) io: Evented,
}

impl UnixDatagram {
    /// Makes a socket at `path`, which must not exist yet.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UnixDatagram;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let server = UnixDatagram::bind(dir.join("server"))?;
    /// let client = UnixDatagram::bind(dir.join("client"))?;
    /// client.send_to(b"time?", dir.join("server")).await?;
    ///
    /// // The client has an address, so it can be answered.
    /// let (_, asker) = server.recv_from(&mut [0; 64]).await?;
    /// server.send_to(b"noon", asker.as_pathname().unwrap()).await?;
    /// assert_eq!(client.recv(&mut [0; 64]).await?, 4);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixDatagram> {
        let socket = Socket::open(Domain::UNIX, Type::DGRAM)?;
        socket.bind(&addr::from_path(path)?)?;
        UnixDatagram::new(socket, Ready::EMPTY)
    }

    /// Makes a socket with no address, which can send but gets no replies.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UnixDatagram;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let log = UnixDatagram::bind(dir.join("log"))?;
    /// UnixDatagram::unbound()?.send_to(b"started", dir.join("log")).await?;
    ///
    /// let (count, sender) = log.recv_from(&mut [0; 64]).await?;
    /// assert_eq!(count, 7);
    /// assert!(sender.is_unnamed());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn unbound() -> io::Result<UnixDatagram> {
        UnixDatagram::new(Socket::open(Domain::UNIX, Type::DGRAM)?, Ready::EMPTY)
    }

    /// Makes two unnamed sockets that are connected to each other.
    pub fn pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
        let (one, other) = Socket::pair(Type::DGRAM)?;
        let new = |socket| UnixDatagram::new(socket, Ready::WRITABLE);
        Ok((new(one)?, new(other)?))
    }

    /// Takes over a socket from the standard library, and puts it in non-blocking mode.
    pub fn from_std(socket: net::UnixDatagram) -> io::Result<UnixDatagram> {
        Evented::from_std(socket, Kind::UnixDatagram).map(|io| UnixDatagram { io })
    }

    /// Hands the socket over to the standard library, still in non-blocking mode.
    pub fn into_std(self) -> io::Result<net::UnixDatagram> {
        self.io.into_std()
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        addr::from_os(self.io.socket().local_addr()?)
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        addr::from_os(self.io.socket().peer_addr()?)
    }

    /// Makes the socket at `path` the only peer, to which [`send`](Self::send) goes.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UnixDatagram;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let log = UnixDatagram::bind(dir.join("log"))?;
    /// let client = UnixDatagram::unbound()?;
    /// assert!(client.send(b"to whom?").await.is_err());
    ///
    /// client.connect(dir.join("log"))?;
    /// client.send(b"ready").await?;
    /// assert_eq!(log.recv(&mut [0; 64]).await?, 5);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.io.socket().connect(&addr::from_path(path)?)
    }

    /// Sends one datagram to the socket at `target`, and returns its length.
    ///
    /// While the receiver is full, this tries again after pauses that grow to 32 ms: the OS tells
    /// only a connected sender when there is room. So [`connect`](Self::connect) and
    /// [`send`](Self::send) are quicker where the receiver may fall behind.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the datagram was not sent.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UnixDatagram;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// // Unlike UDP, a Unix socket says at once that there is no receiver.
    /// let sent = UnixDatagram::unbound()?.send_to(b"hello?", dir.join("nobody")).await;
    /// assert_eq!(sent.unwrap_err().kind(), ErrorKind::NotFound);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = addr::from_path(target)?;
        self.io.send_to(buf, &target).await
    }

    /// The `poll` form of [`send_to`](Self::send_to).
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        let target = addr::from_path(target)?;
        self.io.poll_send_to(cx, buf, &target)
    }

    /// As [`send_to`](Self::send_to), but fails with `WouldBlock` rather than wait.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = addr::from_path(target)?;
        self.io.try_io(WRITE, |socket| socket.send_to(buf, &target))
    }

    /// Ends receiving, sending or both.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UnixDatagram;
    ///
    /// # filch::block_on(async {
    /// let (near, _far) = UnixDatagram::pair()?;
    /// near.shutdown(std::net::Shutdown::Write)?;
    /// assert_eq!(near.send(b"late").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.io.socket().shutdown(how)
    }

    /// Sends one datagram to the connected peer, and returns its length.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the datagram was not sent.
    pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
        self.io.async_io(WRITE, |socket| socket.send(buf)).await
    }

    /// The `poll` form of [`send`](Self::send).
    pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, WRITE, |socket| socket.send(buf))
    }

    /// As [`send`](Self::send), but fails with `WouldBlock` rather than wait.
    pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
        self.io.try_io(WRITE, |socket| socket.send(buf))
    }

    /// Receives one datagram, and returns how many bytes were stored. What does not fit is
    /// discarded.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no datagram was taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UnixDatagram;
    ///
    /// # filch::block_on(async {
    /// let (near, far) = UnixDatagram::pair()?;
    /// near.send(b"first").await?;
    /// near.send(b"second").await?;
    ///
    /// // The end of the first datagram is discarded, and does not run into the second.
    /// let mut buf = [0; 3];
    /// far.recv(&mut buf).await?;
    /// far.recv(&mut buf).await?;
    /// assert_eq!(&buf, b"sec");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn recv(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io
            .async_io(READ, |socket| socket.recv(&mut *buf, Take))
            .await
    }

    /// The `poll` form of [`recv`](Self::recv).
    pub fn poll_recv(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.io
            .poll_io(cx, READ, |socket| socket.recv(&mut *buf, Take))
            .map_ok(drop)
    }

    /// As [`recv`](Self::recv), but fails with `WouldBlock` rather than wait.
    pub fn try_recv(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv(buf, Take))
    }

    /// As [`recv`](Self::recv), into the spare room of `buf`, which is advanced and
    /// need not be initialised.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no datagram was taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UnixDatagram;
    ///
    /// # filch::block_on(async {
    /// let (near, far) = UnixDatagram::pair()?;
    /// near.send(b"reload").await?;
    ///
    /// let mut command = Vec::with_capacity(256);
    /// far.recv_buf(&mut command).await?;
    /// assert_eq!(command, b"reload");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn recv_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
        self.io
            .async_io(READ, |socket| socket.recv(&mut *buf, Take))
            .await
    }

    /// As [`recv_buf`](Self::recv_buf), but fails with `WouldBlock` rather than wait.
    pub fn try_recv_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv(buf, Take))
    }

    /// Receives one datagram, and returns how many bytes were stored and who sent them. What does
    /// not fit is discarded.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no datagram was taken.
    pub async fn recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io
            .async_io(READ, |socket| recv_from(socket, &mut *buf, Take))
            .await
    }

    /// The `poll` form of [`recv_from`](Self::recv_from).
    pub fn poll_recv_from(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.io
            .poll_io(cx, READ, |socket| recv_from(socket, &mut *buf, Take))
            .map_ok(|(_, sender)| sender)
    }

    /// As [`recv_from`](Self::recv_from), but fails with `WouldBlock` rather than wait.
    pub fn try_recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.try_io(READ, |socket| recv_from(socket, buf, Take))
    }

    /// As [`recv_from`](Self::recv_from), into the spare room of `buf`, which is advanced and
    /// need not be initialised.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no datagram was taken.
    pub async fn recv_buf_from<B: BufMut>(&self, buf: &mut B) -> io::Result<(usize, SocketAddr)> {
        self.io
            .async_io(READ, |socket| recv_from(socket, &mut *buf, Take))
            .await
    }

    /// As [`recv_buf_from`](Self::recv_buf_from), but fails with `WouldBlock` rather than wait.
    pub fn try_recv_buf_from<B: BufMut>(&self, buf: &mut B) -> io::Result<(usize, SocketAddr)> {
        self.io.try_io(READ, |socket| recv_from(socket, buf, Take))
    }

    /// As [`TcpStream::ready`](crate::net::TcpStream::ready).
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: readiness lasts until an operation finds that it is gone.
    pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        self.io.ready(interest).await
    }

    /// Waits until a read is worth trying, as [`ready`](Self::ready) does.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    pub async fn readable(&self) -> io::Result<()> {
        self.io.ready(READ).await.map(drop)
    }

    /// Waits until a write is worth trying, as [`ready`](Self::ready) does.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    pub async fn writable(&self) -> io::Result<()> {
        self.io.ready(WRITE).await.map(drop)
    }

    /// The `poll` form of [`readable`](Self::readable).
    pub fn poll_recv_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.poll_readable(cx)
    }

    /// The `poll` form of [`writable`](Self::writable).
    pub fn poll_send_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.poll_writable(cx)
    }

    /// As [`TcpStream::try_io`](crate::net::TcpStream::try_io).
    pub fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.try_io(interest, |_| operation())
    }

    /// Runs `operation` whenever the socket is ready for `interest`, until it returns anything but
    /// `WouldBlock`. The rule of [`try_io`](Self::try_io) applies.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, every call so far returned `WouldBlock`.
    pub async fn async_io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.async_io(interest, move |_| operation()).await
    }

    /// Takes the error that is waiting on the socket (`SO_ERROR`), if there is one.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.io.socket().take_error()
    }

    fn new(socket: Socket, ready: Ready) -> io::Result<UnixDatagram> {
        let io = Evented::new(socket, Kind::UnixDatagram)?.assuming(ready);
        Ok(UnixDatagram { io })
    }
}

socket_traits!(UnixDatagram, net::UnixDatagram);

fn recv_from(socket: &Socket, buf: impl BufMut, mode: Receive) -> io::Result<(usize, SocketAddr)> {
    let (count, sender) = socket.recv_from(buf, mode)?;
    Ok((count, addr::from_os(sender)?))
}
