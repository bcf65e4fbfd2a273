//! A TCP connection.

use std::io;
use std::net::{self, SocketAddr};
use std::task::{Context, Poll};

use socket2::{Domain, Socket, Type};

use crate::io::{ReadBuf, Ready};
use crate::net::addr::{ToSocketAddrs, try_each};
use crate::net::evented::{Evented, Kind, READ, WRITE, wraps_evented};
use crate::net::options::socket_options;
use crate::net::stream::{addresses, readiness, reads, writes};
use crate::net::sys;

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
    io: Evented,
}

wraps_evented!(TcpStream, net::TcpStream, Kind::Tcp);
reads!(TcpStream);
writes!(TcpStream);

impl TcpStream {
    /// Connects to each of the addresses in turn, until one answers. If none does, the error is
    /// that of the last.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future abandons the attempt. The peer may see a connection that closes at once.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<TcpStream> {
        try_each(addr, |addr| async move {
            let socket = sys::open(Domain::for_address(addr), Type::STREAM)?;
            TcpStream::connect_socket(socket, addr).await
        })
        .await
    }

    /// Waits for data and copies it to `buf`, leaving it to be read again.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io
            .async_io(READ, |socket| sys::peek(socket, &mut *buf))
            .await
    }

    /// The `poll` form of [`peek`](Self::peek).
    pub fn poll_peek(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<usize>> {
        self.io
            .poll_io(cx, READ, |socket| sys::peek(socket, &mut *buf))
    }

    addresses!(SocketAddr, sys::ip_addr);
    readiness!(poll_read_ready, poll_write_ready);
    socket_options!(nodelay, quickack, linger, ttl, error);

    pub(super) async fn connect_socket(socket: Socket, addr: SocketAddr) -> io::Result<TcpStream> {
        sys::start_connecting(&socket, addr)?;
        let stream = TcpStream::register(socket)?;
        let ready = stream.io.ready(WRITE).await?;
        // Linux reports a failed attempt in the event, so a success needs no call to confirm it.
        let may_have_failed = !cfg!(target_os = "linux") || ready != Ready::WRITABLE;
        if may_have_failed && let Some(error) = stream.take_error()? {
            return Err(error);
        }
        Ok(stream)
    }

    pub(super) fn register_fresh(socket: Socket) -> io::Result<TcpStream> {
        Evented::fresh(socket, Kind::Tcp).map(|io| TcpStream { io })
    }
}

impl AsRef<TcpStream> for TcpStream {
    fn as_ref(&self) -> &TcpStream {
        self
    }
}
