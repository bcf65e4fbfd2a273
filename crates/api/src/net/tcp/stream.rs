//! A TCP connection.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{self, SocketAddr};
use std::task::{Context, Poll};

use bytes::BufMut;
use socket2::{Domain, Type};

use super::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, WriteHalf};
use crate::io::{Interest, ReadBuf, Ready};
use crate::net::addr::{ToSocketAddrs, ip_addr, try_each};
use crate::net::evented::{Evented, Kind, READ, WRITE};
use crate::net::options::socket_options;
use crate::net::socket::Receive::{Peek, Take};
use crate::net::socket::Socket;
use crate::net::traits::{async_read, async_write, socket_traits};

/// A TCP connection.
///
/// Read and write it through [`AsyncReadExt`](crate::io::AsyncReadExt) and
/// [`AsyncWriteExt`](crate::io::AsyncWriteExt). `shutdown` sends end-of-stream and leaves the
/// other direction open; dropping the stream closes both. Writes are not buffered.
///
/// # Examples
///
/// ```
/// use filch::io::{self, AsyncWriteExt};
/// use filch::net::{TcpListener, TcpStream};
///
/// # filch::block_on(async {
/// let listener = TcpListener::bind("127.0.0.1:0").await?;
/// let mut client = TcpStream::connect(listener.local_addr()?).await?;
/// client.write_all(b"hello").await?;
/// client.shutdown().await?;
///
/// let (mut server, _) = listener.accept().await?;
/// let mut received = Vec::new();
/// io::copy(&mut server, &mut received).await?;
/// assert_eq!(received, b"hello");
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub struct TcpStream {
    pub(in crate::net) io: Evented,
}

impl TcpStream {
    /// Connects to each of the addresses in turn, until one answers. If none does, the error is
    /// that of the last.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future abandons the attempt. The peer may see a connection that closes at once.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<TcpStream> {
        try_each(addr, |addr| async move {
            let socket = Socket::open(Domain::for_address(addr), Type::STREAM)?;
            TcpStream::connect_socket(socket, addr).await
        })
        .await
    }

    /// Takes over a socket from the standard library, and puts it in non-blocking mode.
    pub fn from_std(socket: net::TcpStream) -> io::Result<TcpStream> {
        Evented::from_std(socket, Kind::Tcp).map(|io| TcpStream { io })
    }

    /// Hands the socket over to the standard library, still in non-blocking mode.
    pub fn into_std(self) -> io::Result<net::TcpStream> {
        self.io.into_std()
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.io.socket().local_addr()?)
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.io.socket().peer_addr()?)
    }

    /// Reads what has arrived, or fails with `WouldBlock`. A count of 0 means that the stream has
    /// ended or that `buf` is empty.
    pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv(buf, Take))
    }

    /// As [`try_read`](Self::try_read), into the spare room of `buf`, which is advanced and need
    /// not be initialised.
    pub fn try_read_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv(buf, Take))
    }

    /// As [`try_read`](Self::try_read), filling several buffers in order.
    pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv_vectored(bufs))
    }

    /// Writes as much of `buf` as there is room for, or fails with `WouldBlock`.
    pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
        self.io.try_io(WRITE, |socket| socket.send(buf))
    }

    /// As [`try_write`](Self::try_write), taking from several buffers in order.
    pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.io.try_io(WRITE, |socket| socket.send_vectored(bufs))
    }

    /// Borrows the stream as two halves, so that one task can read and write at once.
    pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
        super::borrowed_halves(self)
    }

    /// Turns the stream into two halves that can go to different tasks, at the cost of one
    /// allocation. Dropping the write half sends end-of-stream.
    pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
        super::owned_halves(self)
    }

    /// Waits for data and copies it to `buf`, leaving it to be read again.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io
            .async_io(READ, |socket| socket.recv(&mut *buf, Peek))
            .await
    }

    /// The `poll` form of [`peek`](Self::peek).
    pub fn poll_peek(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<usize>> {
        self.io
            .poll_io(cx, READ, |socket| socket.recv(&mut *buf, Peek))
    }

    /// Waits until the socket is ready for any part of `interest`, and says for which.
    ///
    /// The answer may be out of date, so the next operation can still fail with `WouldBlock`.
    /// Reads and writes do not clear `Ready::ERROR`: a `try_io` for `Interest::ERROR` that would
    /// block does.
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
    /// Nothing is lost.
    pub async fn readable(&self) -> io::Result<()> {
        self.io.ready(READ).await.map(drop)
    }

    /// Waits until a write is worth trying, as [`ready`](Self::ready) does.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost.
    pub async fn writable(&self) -> io::Result<()> {
        self.io.ready(WRITE).await.map(drop)
    }

    /// The `poll` form of [`readable`](Self::readable).
    pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.poll_readable(cx)
    }

    /// The `poll` form of [`writable`](Self::writable).
    pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.poll_writable(cx)
    }

    /// Runs `operation` if the socket is thought to be ready for `interest`, and otherwise fails
    /// with `WouldBlock`.
    ///
    /// `operation` makes its own non-blocking system call on the socket. It must return
    /// `WouldBlock` only if that call did, because the readiness is then forgotten.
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

    /// Reads `TCP_QUICKACK`: whether data is acknowledged at once. The kernel may change it again.
    #[cfg(any(
        target_os = "android",
        target_os = "cygwin",
        target_os = "fuchsia",
        target_os = "linux"
    ))]
    pub fn quickack(&self) -> io::Result<bool> {
        self.io.options().tcp_quickack()
    }

    /// Sets the option that [`quickack`](Self::quickack) reads.
    #[cfg(any(
        target_os = "android",
        target_os = "cygwin",
        target_os = "fuchsia",
        target_os = "linux"
    ))]
    pub fn set_quickack(&self, value: bool) -> io::Result<()> {
        self.io.options().set_tcp_quickack(value)
    }

    pub(super) async fn connect_socket(socket: Socket, addr: SocketAddr) -> io::Result<TcpStream> {
        let io = Evented::connect(socket, addr.into(), Kind::Tcp).await?;
        Ok(TcpStream { io })
    }
}

socket_options!(TcpStream, [io.socket()]: nodelay, linger, ttl, error);
socket_traits!(TcpStream, net::TcpStream);
async_read!(TcpStream, io);
async_write!(TcpStream, io);

impl AsRef<TcpStream> for TcpStream {
    fn as_ref(&self) -> &TcpStream {
        self
    }
}
