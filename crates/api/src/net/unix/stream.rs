//! A connection over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::net;
use std::path::Path;
use std::task::{Context, Poll};

use bytes::BufMut;
use socket2::{Domain, SockAddr, Type};

use super::addr::{self, SocketAddr};
use super::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, UCred, WriteHalf};
use crate::io::{Interest, Ready};
use crate::net::evented::{Evented, Kind, READ, WRITE};
use crate::net::socket::{Receive::Take, Socket};
use crate::net::traits::{async_read, async_write, socket_traits};
use crate::sys::wait;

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
    pub(in crate::net) io: Evented,
}

impl UnixStream {
    /// Connects to the listener at `path`. On Linux, a path that starts with a zero byte is a name
    /// in the abstract namespace, and while the listener's backlog is full this waits for room. After a
    /// second, it fails with `WouldBlock`.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future abandons the attempt. The peer may see a connection that closes at once.
    ///
    /// # Examples
    ///
    /// The error tells a service that never started from one that has ended:
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::{UnixListener, UnixStream};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let path = dir.join("service.sock");
    /// assert_eq!(UnixStream::connect(&path).await.unwrap_err().kind(), ErrorKind::NotFound);
    ///
    /// drop(UnixListener::bind(&path)?);
    /// let error = UnixStream::connect(&path).await.unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn connect<P: AsRef<Path>>(path: P) -> io::Result<UnixStream> {
        UnixStream::connect_to(addr::from_path(path)?).await
    }

    /// As [`connect`](Self::connect), given an address.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future abandons the attempt. The peer may see a connection that closes at once.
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
    /// let listener = UnixListener::bind(dir.join("service.sock"))?;
    /// let mut client = UnixStream::connect_addr(&listener.local_addr()?).await?;
    /// client.write_u8(8).await?;
    /// assert_eq!(listener.accept().await?.0.read_u8().await?, 8);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn connect_addr(addr: &SocketAddr) -> io::Result<UnixStream> {
        UnixStream::connect_to(addr.to_os()?).await
    }

    /// Makes two unnamed streams that are connected to each other.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    /// use filch::net::UnixStream;
    ///
    /// # filch::block_on(async {
    /// let (mut near, mut far) = UnixStream::pair()?;
    /// near.shutdown().await?;
    /// assert_eq!(far.read(&mut [0; 8]).await?, 0);
    ///
    /// // The other direction is still open.
    /// far.write_u8(1).await?;
    /// assert_eq!(near.read_u8().await?, 1);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn pair() -> io::Result<(UnixStream, UnixStream)> {
        let (one, other) = Socket::pair(Type::STREAM)?;
        let new = |socket| -> io::Result<UnixStream> {
            let io = Evented::new(socket, Kind::UnixStream)?.assuming(Ready::WRITABLE);
            Ok(UnixStream { io })
        };
        Ok((new(one)?, new(other)?))
    }

    /// Takes over a socket from the standard library, and puts it in non-blocking mode.
    ///
    /// # Examples
    ///
    /// A thread that blocks talks to a task:
    ///
    /// ```
    /// use std::io::Write;
    /// use filch::io::AsyncReadExt;
    /// use filch::net::UnixStream;
    ///
    /// # filch::block_on(async {
    /// let (mut for_thread, for_task) = std::os::unix::net::UnixStream::pair()?;
    /// let thread = std::thread::spawn(move || for_thread.write_all(&[7]));
    ///
    /// assert_eq!(UnixStream::from_std(for_task)?.read_u8().await?, 7);
    /// thread.join().unwrap()?;
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn from_std(socket: net::UnixStream) -> io::Result<UnixStream> {
        Evented::from_std(socket, Kind::UnixStream).map(|io| UnixStream { io })
    }

    /// Hands the socket over to the standard library, still in non-blocking mode.
    pub fn into_std(self) -> io::Result<net::UnixStream> {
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

    /// The credentials that the peer had when it made its end of the connection.
    ///
    /// # Examples
    ///
    /// A server checks that its client is the user who owns its folder:
    ///
    /// ```
    /// use std::os::unix::fs::MetadataExt;
    /// use filch::net::{UnixListener, UnixStream};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let listener = UnixListener::bind(dir.join("admin.sock"))?;
    /// let _client = UnixStream::connect(dir.join("admin.sock")).await?;
    ///
    /// let (stream, _) = listener.accept().await?;
    /// assert_eq!(stream.peer_cred()?.uid(), dir.metadata()?.uid());
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn peer_cred(&self) -> io::Result<UCred> {
        match self.io.socket().on_real_network("`peer_cred`") {
            Ok(socket) => super::peer::credentials(socket),
            // A simulated peer is this process, as is the peer in any pair.
            Err(_) => super::peer::credentials(
                &socket2::Socket::pair(Domain::UNIX, Type::STREAM, None)?.0,
            ),
        }
    }

    /// Reads what has arrived, or fails with `WouldBlock`. A count of 0 means that the stream has
    /// ended or that `buf` is empty.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use filch::net::UnixStream;
    ///
    /// # filch::block_on(async {
    /// let (near, far) = UnixStream::pair()?;
    /// assert_eq!(near.try_read(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
    ///
    /// drop(far);
    /// near.readable().await?;
    /// assert_eq!(near.try_read(&mut [0; 8])?, 0);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::AsyncReadExt;
    /// use filch::net::UnixStream;
    ///
    /// # filch::block_on(async {
    /// let (near, mut far) = UnixStream::pair()?;
    /// let mut accepted = 0;
    /// while let Ok(count) = near.try_write(&[0; 4096]) {
    ///     accepted += count;
    /// }
    /// drop(near);
    ///
    /// // The buffer filled up, and all that it took arrives.
    /// assert_eq!(far.read_to_end(&mut Vec::new()).await?, accepted);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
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
    pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.poll_readable(cx)
    }

    /// The `poll` form of [`writable`](Self::writable).
    pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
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

    async fn connect_to(addr: SockAddr) -> io::Result<UnixStream> {
        wait::charge().await;
        let socket = Socket::open(Domain::UNIX, Type::STREAM)?;
        let io = Evented::connect(socket, addr, Kind::UnixStream).await?;
        Ok(UnixStream { io })
    }
}

socket_traits!(UnixStream, net::UnixStream);
async_read!(UnixStream, io);
async_write!(UnixStream, io);

impl AsRef<UnixStream> for UnixStream {
    fn as_ref(&self) -> &UnixStream {
        self
    }
}
