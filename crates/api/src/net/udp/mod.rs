//! UDP sockets.

mod options;

use std::future::ready;
use std::io;
use std::net::{self, SocketAddr};
use std::task::{Context, Poll};

use bytes::BufMut;
use socket2::{Domain, Type};

use super::addr::{ToSocketAddrs, ip_addr, lookup_host, no_address, try_each};
use super::evented::{Evented, Kind, READ, WRITE};
use super::socket::Receive::{self, Peek, Take};
use super::socket::Socket;
use super::traits::socket_traits;
use crate::io::{Interest, ReadBuf, Ready};

/// A UDP socket.
///
/// It talks to anyone through [`send_to`](Self::send_to) and [`recv_from`](Self::recv_from), or
/// to one peer after [`connect`](Self::connect). Every method takes `&self`, so tasks can share
/// it in an `Arc`.
///
/// # Examples
///
/// ```
/// use filch::net::UdpSocket;
///
/// # filch::block_on(async {
/// let server = UdpSocket::bind("127.0.0.1:0").await?;
/// let client = UdpSocket::bind("127.0.0.1:0").await?;
/// client.send_to(b"ping", server.local_addr()?).await?;
///
/// let mut buf = [0; 1500];
/// let (count, sender) = server.recv_from(&mut buf).await?;
/// assert_eq!((&buf[..count], sender), (&b"ping"[..], client.local_addr()?));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// One task receives while another sends on the same socket:
///
/// ```
/// use std::sync::Arc;
/// use filch::net::UdpSocket;
///
/// # filch::block_on(async {
/// let server = UdpSocket::bind("127.0.0.1:0").await?;
/// let client = UdpSocket::bind("127.0.0.1:0").await?;
/// let client = Arc::new(client);
/// let listening = client.clone();
/// let reply = filch::spawn(async move { listening.recv(&mut [0; 64]).await });
/// client.send_to(b"anyone?", server.local_addr()?).await?;
///
/// let (_, asker) = server.recv_from(&mut [0; 64]).await?;
/// server.send_to(b"here", asker).await?;
/// assert_eq!(reply.await??, 4);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UdpSocket {
    io: Evented,
}

impl UdpSocket {
    /// Binds to the first of the addresses that works. Port 0 lets the OS choose.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was bound.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let socket = UdpSocket::bind("127.0.0.1:0").await?;
    /// let second = UdpSocket::bind(socket.local_addr()?).await;
    /// assert_eq!(second.unwrap_err().kind(), ErrorKind::AddrInUse);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<UdpSocket> {
        try_each(addr, async |addr| {
            let socket = Socket::open(Domain::for_address(addr), Type::DGRAM)?;
            socket.bind(&addr.into())?;
            Evented::new(socket, Kind::Udp).map(|io| UdpSocket { io })
        })
        .await
    }

    /// Takes over a socket from the standard library, and puts it in non-blocking mode.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let early = std::net::UdpSocket::bind("127.0.0.1:0")?;
    /// early.send_to(b"queued", early.local_addr()?)?;
    ///
    /// // What had arrived before is still there.
    /// let socket = UdpSocket::from_std(early)?;
    /// assert_eq!(socket.recv(&mut [0; 64]).await?, 6);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn from_std(socket: net::UdpSocket) -> io::Result<UdpSocket> {
        Evented::from_std(socket, Kind::Udp).map(|io| UdpSocket { io })
    }

    /// Hands the socket over to the standard library, still in non-blocking mode.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let socket = UdpSocket::bind("127.0.0.1:0").await?.into_std()?;
    /// assert_eq!(socket.recv(&mut [0; 64]).unwrap_err().kind(), ErrorKind::WouldBlock);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn into_std(self) -> io::Result<net::UdpSocket> {
        self.io.into_std()
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.io.socket().local_addr()?)
    }

    /// The address that was given to [`connect`](Self::connect). Before that call it is an error.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// assert_eq!(client.peer_addr()?, server.local_addr()?);
    /// assert_eq!(server.peer_addr().unwrap_err().kind(), ErrorKind::NotConnected);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.io.socket().peer_addr()?)
    }

    /// Makes the first of the addresses that works the only peer: [`send`](Self::send) goes to it,
    /// and datagrams from others are discarded.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the peer is unchanged.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// let stranger = UdpSocket::bind("127.0.0.1:0").await?;
    /// stranger.send_to(b"forged", client.local_addr()?).await?;
    /// server.send_to(b"real", client.local_addr()?).await?;
    ///
    /// let mut buf = [0; 64];
    /// let count = client.recv(&mut buf).await?;
    /// assert_eq!(&buf[..count], b"real");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()> {
        try_each(addr, |addr| ready(self.io.socket().connect(&addr.into()))).await
    }

    /// Sends one datagram to the first of the addresses, and returns its length.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the datagram was not sent.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// assert_eq!(client.send_to(b"load=3", server.local_addr()?).await?, 6);
    ///
    /// // A datagram is sent whole or not at all, and this one is too long for UDP.
    /// assert!(client.send_to(&vec![0; 70_000], server.local_addr()?).await.is_err());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> io::Result<usize> {
        let target = lookup_host(addr).await?.next().ok_or_else(no_address)?;
        self.io.send_to(buf, &target.into()).await
    }

    /// The `poll` form of [`send_to`](Self::send_to).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::poll_fn;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// let target = server.local_addr()?;
    /// poll_fn(|cx| client.poll_send_to(cx, b"tick", target)).await?;
    /// assert_eq!(server.recv(&mut [0; 64]).await?, 4);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_send_to(cx, buf, &target.into())
    }

    /// As [`send_to`](Self::send_to), but fails with `WouldBlock` rather than wait.
    ///
    /// A new socket is not known to be writable until the runtime has heard so from the OS. Await
    /// [`writable`](Self::writable) once before the first call.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.writable().await?;
    /// client.try_send_to(b"hits=1", server.local_addr()?)?;
    /// assert_eq!(server.recv(&mut [0; 64]).await?, 6);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.io
            .try_io(WRITE, |socket| socket.send_to(buf, &target.into()))
    }

    /// Sends one datagram to the connected peer, and returns its length.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the datagram was not sent.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"ab").await?;
    /// client.send(b"cde").await?;
    ///
    /// // Datagrams are never joined, however large the buffer is.
    /// let mut buf = [0; 64];
    /// let mut lengths = [server.recv(&mut buf).await?, server.recv(&mut buf).await?];
    /// lengths.sort();
    /// assert_eq!(lengths, [2, 3]);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
        self.io.async_io(WRITE, |socket| socket.send(buf)).await
    }

    /// The `poll` form of [`send`](Self::send).
    pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, WRITE, |socket| socket.send(buf))
    }

    /// As [`send`](Self::send), but fails with `WouldBlock` rather than wait.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.writable().await?;
    /// assert_eq!(client.try_send(b"beat")?, 4);
    /// assert_eq!(server.peek_sender().await?, client.local_addr()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    /// use filch::net::UdpSocket;
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"too long").await?;
    ///
    /// let mut small = [0; 3];
    /// assert_eq!(server.recv(&mut small).await?, 3);
    /// assert_eq!(&small, b"too");
    /// assert!(server.try_recv(&mut small).is_err(), "the rest is gone");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn recv(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io
            .async_io(READ, |socket| socket.recv(&mut *buf, Take))
            .await
    }

    /// The `poll` form of [`recv`](Self::recv).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::poll_fn;
    /// use filch::io::ReadBuf;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"tick").await?;
    ///
    /// let mut storage = [0; 64];
    /// let mut buf = ReadBuf::new(&mut storage);
    /// poll_fn(|cx| server.poll_recv(cx, &mut buf)).await?;
    /// assert_eq!(buf.filled(), b"tick");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn poll_recv(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.io
            .poll_io(cx, READ, |socket| socket.recv(&mut *buf, Take))
            .map_ok(drop)
    }

    /// As [`recv`](Self::recv), but fails with `WouldBlock` rather than wait.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// let mut buf = [0; 64];
    /// assert_eq!(server.try_recv(&mut buf).unwrap_err().kind(), ErrorKind::WouldBlock);
    ///
    /// client.send(b"now").await?;
    /// server.readable().await?;
    /// assert_eq!(server.try_recv(&mut buf)?, 3);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"42").await?;
    ///
    /// // Reserve room for the longest datagram that you expect.
    /// let mut line = b"got ".to_vec();
    /// line.reserve(1500);
    /// server.recv_buf(&mut line).await?;
    /// assert_eq!(line, b"got 42");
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
    ///
    /// # Examples
    ///
    /// A server answers whoever asked:
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"abc").await?;
    ///
    /// let mut buf = [0; 1500];
    /// let (count, asker) = server.recv_from(&mut buf).await?;
    /// server.send_to(&buf[..count].to_ascii_uppercase(), asker).await?;
    ///
    /// let count = client.recv(&mut buf).await?;
    /// assert_eq!(&buf[..count], b"ABC");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io
            .async_io(READ, |socket| recv_from(socket, &mut *buf, Take))
            .await
    }

    /// The `poll` form of [`recv_from`](Self::recv_from).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::poll_fn;
    /// use filch::io::ReadBuf;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"tick").await?;
    ///
    /// let mut storage = [0; 64];
    /// let mut buf = ReadBuf::new(&mut storage);
    /// let sender = poll_fn(|cx| server.poll_recv_from(cx, &mut buf)).await?;
    /// assert_eq!((buf.filled(), sender), (&b"tick"[..], client.local_addr()?));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"hi").await?;
    ///
    /// let received = loop {
    ///     server.readable().await?;
    ///     match server.try_recv_from(&mut [0; 1500]) {
    ///         Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
    ///         outcome => break outcome?,
    ///     }
    /// };
    /// assert_eq!(received, (2, client.local_addr()?));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.try_io(READ, |socket| recv_from(socket, buf, Take))
    }

    /// As [`recv_from`](Self::recv_from), into the spare room of `buf`, which is advanced and
    /// need not be initialised.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no datagram was taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"join").await?;
    ///
    /// let mut packet = Vec::with_capacity(1500);
    /// let (_, sender) = server.recv_buf_from(&mut packet).await?;
    /// assert_eq!(packet, b"join");
    /// assert_eq!(sender, client.local_addr()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn recv_buf_from<B: BufMut>(&self, buf: &mut B) -> io::Result<(usize, SocketAddr)> {
        self.io
            .async_io(READ, |socket| recv_from(socket, &mut *buf, Take))
            .await
    }

    /// As [`recv_buf_from`](Self::recv_buf_from), but fails with `WouldBlock` rather than wait.
    pub fn try_recv_buf_from<B: BufMut>(&self, buf: &mut B) -> io::Result<(usize, SocketAddr)> {
        self.io.try_io(READ, |socket| recv_from(socket, buf, Take))
    }

    /// As [`recv`](Self::recv), but leaves the datagram to be received again.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no datagram was taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"sized").await?;
    ///
    /// let length = server.peek(&mut [0; 1500]).await?;
    /// let mut packet = vec![0; length];
    /// server.recv(&mut packet).await?;
    /// assert_eq!(packet, b"sized");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io
            .async_io(READ, |socket| socket.recv(&mut *buf, Peek))
            .await
    }

    /// The `poll` form of [`peek`](Self::peek).
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.io
            .poll_io(cx, READ, |socket| socket.recv(&mut *buf, Peek))
            .map_ok(drop)
    }

    /// As [`peek`](Self::peek), but fails with `WouldBlock` rather than wait.
    pub fn try_peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv(buf, Peek))
    }

    /// As [`recv_from`](Self::recv_from), but leaves the datagram to be received again.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: if the future is dropped, no datagram was taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"twice").await?;
    ///
    /// let mut buf = [0; 64];
    /// let peeked = server.peek_from(&mut buf).await?;
    /// assert_eq!(server.recv_from(&mut buf).await?, peeked);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io
            .async_io(READ, |socket| recv_from(socket, &mut *buf, Peek))
            .await
    }

    /// The `poll` form of [`peek_from`](Self::peek_from).
    pub fn poll_peek_from(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.io
            .poll_io(cx, READ, |socket| recv_from(socket, &mut *buf, Peek))
            .map_ok(|(_, sender)| sender)
    }

    /// As [`peek_from`](Self::peek_from), but fails with `WouldBlock` rather than wait.
    pub fn try_peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.try_io(READ, |socket| recv_from(socket, buf, Peek))
    }

    /// Waits for a datagram and says who sent it, leaving it to be received.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    ///
    /// # Examples
    ///
    /// The sender decides which buffer the datagram goes to:
    ///
    /// ```
    /// use std::collections::HashMap;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// client.send(b"part").await?;
    ///
    /// let mut uploads = HashMap::new();
    /// let sender = server.peek_sender().await?;
    /// let upload = uploads.entry(sender).or_insert_with(|| Vec::with_capacity(1500));
    /// server.recv_buf(upload).await?;
    /// assert_eq!(uploads[&client.local_addr()?], b"part");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.async_io(READ, next_sender).await
    }

    /// The `poll` form of [`peek_sender`](Self::peek_sender).
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>> {
        self.io.poll_io(cx, READ, next_sender)
    }

    /// As [`peek_sender`](Self::peek_sender), but fails with `WouldBlock` rather than wait.
    pub fn try_peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.try_io(READ, next_sender)
    }

    /// As [`TcpStream::ready`](crate::net::TcpStream::ready).
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: readiness lasts until an operation finds that it is gone.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::Interest;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// let server = UdpSocket::bind("127.0.0.1:0").await?;
    /// let client = UdpSocket::bind("127.0.0.1:0").await?;
    /// client.connect(server.local_addr()?).await?;
    /// assert!(!server.ready(Interest::READABLE | Interest::WRITABLE).await?.is_readable());
    /// client.send(b"wake").await?;
    /// assert!(server.ready(Interest::READABLE).await?.is_readable());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::Interest;
    /// use filch::net::UdpSocket;
    ///
    /// # filch::block_on(async {
    /// // The clone stands for a library that makes its own system calls.
    /// let raw = std::net::UdpSocket::bind("127.0.0.1:0")?;
    /// let socket = UdpSocket::from_std(raw.try_clone()?)?;
    /// raw.set_nonblocking(true)?;
    /// socket.send_to(b"own", socket.local_addr()?).await?;
    ///
    /// let mut buf = [0; 64];
    /// assert_eq!(socket.async_io(Interest::READABLE, || raw.recv(&mut buf)).await?, 3);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn async_io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.async_io(interest, move |_| operation()).await
    }
}

socket_traits!(UdpSocket, net::UdpSocket);

fn recv_from(socket: &Socket, buf: impl BufMut, mode: Receive) -> io::Result<(usize, SocketAddr)> {
    let (count, sender) = socket.recv_from(buf, mode)?;
    Ok((count, ip_addr(sender)?))
}

fn next_sender(socket: &Socket) -> io::Result<SocketAddr> {
    ip_addr(socket.peek_sender()?)
}
