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
///
/// A stream has no message boundaries, so a protocol marks them itself, here with newlines:
///
/// ```
/// use filch::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
///
/// # filch::block_on(async {
/// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
/// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
/// # let (mut server, _) = listener.accept().await?;
/// // `client` and `server` are the two ends of a connection.
/// client.write_all(b"GET a\nGE").await?;
/// client.write_all(b"T b\n").await?;
///
/// let mut requests = BufReader::new(server).lines();
/// assert_eq!(requests.next_line().await?.unwrap(), "GET a");
/// assert_eq!(requests.next_line().await?.unwrap(), "GET b");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// After [`set_zero_linger`](Self::set_zero_linger), the peer sees a drop as an error, and not as
/// the end of the stream:
///
/// ```
/// use std::io::ErrorKind;
/// use filch::io::AsyncReadExt;
///
/// # filch::block_on(async {
/// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
/// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
/// # let (mut server, _) = listener.accept().await?;
/// // `client` and `server` are the two ends of a connection.
/// server.set_zero_linger()?;
/// drop(server);
/// assert_eq!(client.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct TcpStream {
    pub(in crate::net) io: Evented,
}

impl TcpStream {
    /// Connects to each of the addresses in turn, until one answers. If none does, the error is
    /// that of the last.
    ///
    /// Only the OS limits how long an attempt takes, which can be minutes. Put a time-out around
    /// it.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future abandons the attempt. The peer may see a connection that closes at once.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::{TcpListener, TcpStream};
    /// use filch::time::{Duration, timeout};
    ///
    /// # filch::block_on(async {
    /// let listener = TcpListener::bind("127.0.0.1:0").await?;
    /// let addr = listener.local_addr()?;
    ///
    /// let stream = timeout(Duration::from_secs(60), TcpStream::connect(addr)).await??;
    /// assert_eq!(stream.peer_addr()?, addr);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    ///
    /// The second address is tried when the first refuses:
    ///
    /// ```
    /// use filch::net::{TcpListener, TcpSocket, TcpStream};
    ///
    /// # #[cfg(target_os = "linux")]
    /// # filch::block_on(async {
    /// let not_listening = TcpSocket::new_v4()?;
    /// not_listening.bind(([127, 0, 0, 1], 0).into())?;
    /// let fallback = TcpListener::bind("127.0.0.1:0").await?;
    ///
    /// let addrs = [not_listening.local_addr()?, fallback.local_addr()?];
    /// assert_eq!(TcpStream::connect(&addrs[..]).await?.peer_addr()?, addrs[1]);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<TcpStream> {
        try_each(addr, |addr| async move {
            let socket = Socket::open(Domain::for_address(addr), Type::STREAM)?;
            TcpStream::connect_socket(socket, addr).await
        })
        .await
    }

    /// Takes over a socket from the standard library, and puts it in non-blocking mode.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Write;
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    /// use filch::net::{TcpListener, TcpStream};
    ///
    /// # filch::block_on(async {
    /// let listener = TcpListener::bind("127.0.0.1:0").await?;
    /// let mut blocking = std::net::TcpStream::connect(listener.local_addr()?)?;
    /// blocking.write_all(&[1])?;
    ///
    /// let mut client = TcpStream::from_std(blocking)?;
    /// client.write_u8(2).await?;
    /// assert_eq!(listener.accept().await?.0.read_u16().await?, 0x0102);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn from_std(socket: net::TcpStream) -> io::Result<TcpStream> {
        Evented::from_std(socket, Kind::Tcp).map(|io| TcpStream { io })
    }

    /// Hands the socket over to the standard library, still in non-blocking mode.
    ///
    /// # Examples
    ///
    /// A library that blocks takes over the connection:
    ///
    /// ```
    /// use filch::io::AsyncWriteExt;
    /// use filch::task::spawn_blocking;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// let blocking = server.into_std()?;
    /// blocking.set_nonblocking(false)?;
    /// let job = spawn_blocking(move || std::io::read_to_string(blocking));
    ///
    /// client.write_all(b"report").await?;
    /// client.shutdown().await?;
    /// assert_eq!(job.await??, "report");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn into_std(self) -> io::Result<net::TcpStream> {
        self.io.into_std()
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.io.socket().local_addr()?)
    }

    /// The address of the other end.
    ///
    /// # Examples
    ///
    /// ```
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// assert_eq!(client.peer_addr()?, server.local_addr()?);
    /// assert_eq!(server.peer_addr()?, client.local_addr()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.io.socket().peer_addr()?)
    }

    /// Reads what has arrived, or fails with `WouldBlock`. A count of 0 means that the stream has
    /// ended or that `buf` is empty.
    ///
    /// # Examples
    ///
    /// Nothing has been sent, so the call fails where `read` would wait.
    /// [`readable`](Self::readable) shows the loop around it:
    ///
    /// ```
    /// use std::io::ErrorKind;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// let error = server.try_read(&mut [0; 64]).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::WouldBlock);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv(buf, Take))
    }

    /// As [`try_read`](Self::try_read), into the spare room of `buf`, which is advanced and need
    /// not be initialised.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// client.write_all(b"all of it").await?;
    /// drop(client);
    ///
    /// let mut received = Vec::with_capacity(64);
    /// loop {
    ///     server.readable().await?;
    ///     match server.try_read_buf(&mut received) {
    ///         Ok(0) => break,
    ///         Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
    ///         _ => {}
    ///     }
    /// }
    /// assert_eq!(received, b"all of it");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_read_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv(buf, Take))
    }

    /// As [`try_read`](Self::try_read), filling several buffers in order.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::IoSliceMut;
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// client.write_all(b"v1ping").await?;
    /// // Wait until the whole message has arrived.
    /// while server.peek(&mut [0; 6]).await? < 6 {}
    ///
    /// let (mut version, mut body) = ([0; 2], [0; 4]);
    /// server.try_read_vectored(&mut [IoSliceMut::new(&mut version), IoSliceMut::new(&mut body)])?;
    /// assert_eq!((&version, &body), (b"v1", b"ping"));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.io.try_io(READ, |socket| socket.recv_vectored(bufs))
    }

    /// Writes as much of `buf` as there is room for, or fails with `WouldBlock`.
    ///
    /// # Examples
    ///
    /// A server notices a client that does not read, and need not wait for it:
    ///
    /// ```
    /// use std::io::ErrorKind;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// server.writable().await?;
    /// let refusal = loop {
    ///     if let Err(error) = server.try_write(&[0; 16 * 1024]) {
    ///         break error;
    ///     }
    /// };
    /// assert_eq!(refusal.kind(), ErrorKind::WouldBlock);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
        self.io.try_io(WRITE, |socket| socket.send(buf))
    }

    /// As [`try_write`](Self::try_write), taking from several buffers in order.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::IoSlice;
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// client.writable().await?;
    /// let count = client.try_write_vectored(&[IoSlice::new(b"id="), IoSlice::new(b"7")])?;
    /// drop(client);
    ///
    /// let mut received = String::new();
    /// server.read_to_string(&mut received).await?;
    /// assert_eq!(received, "id=7"[..count]);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.io.try_io(WRITE, |socket| socket.send_vectored(bufs))
    }

    /// Borrows the stream as two halves, so that one task can read and write at once.
    ///
    /// # Examples
    ///
    /// The server sends back whatever it reads:
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// client.write_all(b"echo").await?;
    /// client.shutdown().await?;
    ///
    /// let (mut reader, mut writer) = server.split();
    /// assert_eq!(filch::io::copy(&mut reader, &mut writer).await?, 4);
    ///
    /// let mut reply = [0; 4];
    /// client.read_exact(&mut reply).await?;
    /// assert_eq!(&reply, b"echo");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
        super::borrowed_halves(self)
    }

    /// Turns the stream into two halves that can go to different tasks, at the cost of one
    /// allocation. Dropping the write half sends end-of-stream.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// let (mut reader, mut writer) = client.into_split();
    /// let replies = filch::spawn(async move { reader.read_u32().await });
    /// writer.write_u32(20).await?;
    ///
    /// let request = server.read_u32().await?;
    /// server.write_u32(request + 1).await?;
    /// assert_eq!(replies.await??, 21);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
        super::owned_halves(self)
    }

    /// Waits for data and copies it to `buf`, leaving it to be read again.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    ///
    /// # Examples
    ///
    /// A server looks at the first byte to choose a handler, which still gets every byte:
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// client.write_all(b"{}").await?;
    ///
    /// let mut first = [0];
    /// server.peek(&mut first).await?;
    /// assert_eq!(&first, b"{");
    ///
    /// let mut json = [0; 2];
    /// server.read_exact(&mut json).await?;
    /// assert_eq!(&json, b"{}");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io
            .async_io(READ, |socket| socket.recv(&mut *buf, Peek))
            .await
    }

    /// The `poll` form of [`peek`](Self::peek).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::poll_fn;
    /// use filch::io::{AsyncReadExt, AsyncWriteExt, ReadBuf};
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// client.write_u8(9).await?;
    ///
    /// let mut storage = [0; 8];
    /// let mut buf = ReadBuf::new(&mut storage);
    /// poll_fn(|cx| server.poll_peek(cx, &mut buf)).await?;
    /// assert_eq!(buf.filled(), [9]);
    /// assert_eq!(server.read_u8().await?, 9);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    /// `Ready::ERROR` stays set through reads and writes. To clear it, call
    /// [`try_io`](Self::try_io) for `Interest::ERROR` with an operation that returns `WouldBlock`.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: readiness lasts until an operation finds that it is gone.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::Interest;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// // The client has nothing to read, but it has room to write.
    /// let ready = client.ready(Interest::READABLE | Interest::WRITABLE).await?;
    /// assert!(ready.is_writable());
    /// assert!(!ready.is_readable());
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
    ///
    /// # Examples
    ///
    /// An idle connection holds no buffer, since this one exists only between two waits:
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::io::AsyncWriteExt;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// client.write_all(b"!").await?;
    ///
    /// let received = loop {
    ///     server.readable().await?;
    ///     let mut buf = [0; 4096];
    ///     match server.try_read(&mut buf) {
    ///         Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
    ///         count => break buf[..count?].to_vec(),
    ///     }
    /// };
    /// assert_eq!(received, b"!");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn readable(&self) -> io::Result<()> {
        self.io.ready(READ).await.map(drop)
    }

    /// Waits until a write is worth trying, as [`ready`](Self::ready) does.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost if the future is dropped.
    ///
    /// # Examples
    ///
    /// Unlike `write_all`, this loop knows what is still unsent if it is cancelled:
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// let mut unsent = &b"farewell"[..];
    /// while !unsent.is_empty() {
    ///     client.writable().await?;
    ///     match client.try_write(unsent) {
    ///         Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
    ///         count => unsent = &unsent[count?..],
    ///     }
    /// }
    ///
    /// let mut received = [0; 8];
    /// server.read_exact(&mut received).await?;
    /// assert_eq!(&received, b"farewell");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn writable(&self) -> io::Result<()> {
        self.io.ready(WRITE).await.map(drop)
    }

    /// The `poll` form of [`readable`](Self::readable).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::poll_fn;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// drop(server);
    ///
    /// // The end of the stream makes a socket readable too.
    /// poll_fn(|cx| client.poll_read_ready(cx)).await?;
    /// assert_eq!(client.try_read(&mut [0; 8])?, 0);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.poll_readable(cx)
    }

    /// The `poll` form of [`writable`](Self::writable).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::poll_fn;
    /// use filch::io::AsyncReadExt;
    ///
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// poll_fn(|cx| client.poll_write_ready(cx)).await?;
    /// assert_eq!(client.try_write(&[5])?, 1);
    /// assert_eq!(server.read_u8().await?, 5);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.poll_writable(cx)
    }

    /// Runs `operation` if the socket is thought to be ready for `interest`, and otherwise fails
    /// with `WouldBlock`.
    ///
    /// `operation` makes its own non-blocking system call on the socket. It must return
    /// `WouldBlock` only if that call did. The socket then counts as not ready until the OS reports
    /// a new event, so a false `WouldBlock` can make the next wait last for ever.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::Write;
    /// use filch::io::{AsyncReadExt, Interest};
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// # use std::os::fd::AsFd;
    /// // A second descriptor stands for a library that makes its own system calls.
    /// let mut raw = std::net::TcpStream::from(client.as_fd().try_clone_to_owned()?);
    ///
    /// client.writable().await?;
    /// client.try_io(Interest::WRITABLE, || raw.write(&[3]))?;
    /// assert_eq!(server.read_u8().await?, 3);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    /// use filch::io::{AsyncWriteExt, Interest};
    ///
    /// # #[cfg(unix)]
    /// # filch::block_on(async {
    /// # let listener = filch::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let mut client = filch::net::TcpStream::connect(listener.local_addr()?).await?;
    /// # let (mut server, _) = listener.accept().await?;
    /// // `client` and `server` are the two ends of a connection.
    /// # use std::os::fd::AsFd;
    /// // A second descriptor stands for a library that makes its own system calls.
    /// let raw = std::net::TcpStream::from(server.as_fd().try_clone_to_owned()?);
    /// client.write_u8(3).await?;
    ///
    /// let mut buf = [0];
    /// server.async_io(Interest::READABLE, || raw.peek(&mut buf)).await?;
    /// assert_eq!(buf, [3]);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
