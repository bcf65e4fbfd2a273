//! A TCP socket whose options are set before it listens or connects.

use std::net::{self, SocketAddr};
#[cfg(unix)]
use std::os::fd::{FromRawFd, IntoRawFd, RawFd};
#[cfg(windows)]
use std::os::windows::io::{FromRawSocket, IntoRawSocket, RawSocket};
use std::{fmt, io};

use socket2::{Domain, Type};

use crate::net::addr::ip_addr;
use crate::net::options::socket_options;
use crate::net::socket::Socket;
use crate::net::traits::borrow_handle;
use crate::net::{TcpListener, TcpStream};

/// A TCP socket that is not yet a listener or a stream, so that options can be set first.
///
/// # Examples
///
/// ```
/// use filch::net::TcpSocket;
///
/// let socket = TcpSocket::new_v4()?;
/// socket.set_reuseaddr(true)?;
/// socket.bind(([127, 0, 0, 1], 0).into())?;
/// let listener = socket.listen(1024)?;
/// assert_ne!(listener.local_addr()?.port(), 0);
/// # std::io::Result::Ok(())
/// ```
pub struct TcpSocket {
    socket: Socket,
    /// A socket made elsewhere may be in blocking mode.
    may_block: bool,
}

impl TcpSocket {
    /// Makes an IPv4 socket.
    pub fn new_v4() -> io::Result<TcpSocket> {
        TcpSocket::new(Domain::IPV4)
    }

    /// Makes an IPv6 socket.
    pub fn new_v6() -> io::Result<TcpSocket> {
        TcpSocket::new(Domain::IPV6)
    }

    /// Takes over a socket that is not yet connected, such as one set up with the socket2 crate. It
    /// is put in non-blocking mode when it listens or connects.
    pub fn from_std_stream(stream: net::TcpStream) -> TcpSocket {
        TcpSocket {
            socket: Socket::adopt(stream),
            may_block: true,
        }
    }

    /// Gives the socket its local address. A listener needs one. A client needs one only to choose
    /// the interface or port from which it connects.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::{TcpListener, TcpSocket};
    ///
    /// # filch::block_on(async {
    /// let listener = TcpListener::bind("127.0.0.1:0").await?;
    /// let socket = TcpSocket::new_v4()?;
    /// socket.bind(([127, 0, 0, 1], 0).into())?;
    /// let source = socket.local_addr()?;
    ///
    /// let _client = socket.connect(listener.local_addr()?).await?;
    /// assert_eq!(listener.accept().await?.1, source);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.socket.bind(&addr.into())
    }

    /// Starts to listen, with room for about `backlog` connections that are not yet accepted. The
    /// OS lowers a backlog that is above its limit.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::io::{AsyncReadExt, AsyncWriteExt};
    /// use filch::net::{TcpSocket, TcpStream};
    ///
    /// # filch::block_on(async {
    /// let socket = TcpSocket::new_v4()?;
    /// socket.bind(([127, 0, 0, 1], 0).into())?;
    /// let listener = socket.listen(8)?;
    ///
    /// // The OS completes a connection, and keeps it in the backlog until it is accepted.
    /// let mut client = TcpStream::connect(listener.local_addr()?).await?;
    /// client.write_u8(1).await?;
    /// let (mut stream, _) = listener.accept().await?;
    /// assert_eq!(stream.read_u8().await?, 1);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        TcpListener::listen(self.into_nonblocking()?, backlog)
    }

    /// Connects to `addr`. The stream keeps the options that were set on the socket.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future closes the socket. The peer may see a connection that closes at once.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::{TcpListener, TcpSocket};
    ///
    /// # filch::block_on(async {
    /// let listener = TcpListener::bind("127.0.0.1:0").await?;
    /// let socket = TcpSocket::new_v4()?;
    /// socket.set_nodelay(true)?;
    ///
    /// let stream = socket.connect(listener.local_addr()?).await?;
    /// assert!(stream.nodelay()?);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn connect(self, addr: SocketAddr) -> io::Result<TcpStream> {
        TcpStream::connect_socket(self.into_nonblocking()?, addr).await
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(self.socket.local_addr()?)
    }

    /// Sets `SO_SNDBUF`, which limits how far writes can run ahead of the peer. The OS may round
    /// the size; Linux doubles it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::TcpSocket;
    ///
    /// let socket = TcpSocket::new_v4()?;
    /// socket.set_send_buffer_size(8 * 1024)?;
    /// assert!((8 * 1024..=16 * 1024).contains(&socket.send_buffer_size()?));
    /// # std::io::Result::Ok(())
    /// ```
    pub fn set_send_buffer_size(&self, size: u32) -> io::Result<()> {
        self.socket
            .options()
            .set_send_buffer_size(buffer_size(size))
    }

    /// Reads `SO_SNDBUF`: the size of the send buffer, in bytes.
    pub fn send_buffer_size(&self) -> io::Result<u32> {
        self.socket
            .options()
            .send_buffer_size()
            .map(|size| size as u32)
    }

    /// Sets `SO_RCVBUF`, which limits how much the OS holds that has not been read. The OS may
    /// round the size; Linux doubles it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::TcpSocket;
    ///
    /// let socket = TcpSocket::new_v4()?;
    /// socket.set_recv_buffer_size(8 * 1024)?;
    /// assert!((8 * 1024..=16 * 1024).contains(&socket.recv_buffer_size()?));
    /// # std::io::Result::Ok(())
    /// ```
    pub fn set_recv_buffer_size(&self, size: u32) -> io::Result<()> {
        self.socket
            .options()
            .set_recv_buffer_size(buffer_size(size))
    }

    /// Reads `SO_RCVBUF`: the size of the receive buffer, in bytes.
    pub fn recv_buffer_size(&self) -> io::Result<u32> {
        self.socket
            .options()
            .recv_buffer_size()
            .map(|size| size as u32)
    }

    /// Reads `SO_KEEPALIVE`: whether an idle connection is probed.
    pub fn keepalive(&self) -> io::Result<bool> {
        self.socket.options().keepalive()
    }

    /// Sets the option that [`keepalive`](Self::keepalive) reads.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::TcpSocket;
    ///
    /// let socket = TcpSocket::new_v4()?;
    /// assert!(!socket.keepalive()?, "it is off by default");
    /// socket.set_keepalive(true)?;
    /// assert!(socket.keepalive()?);
    /// # std::io::Result::Ok(())
    /// ```
    pub fn set_keepalive(&self, value: bool) -> io::Result<()> {
        self.socket.options().set_keepalive(value)
    }

    /// Reads `SO_REUSEADDR`: whether an address that closed connections still hold can be bound.
    pub fn reuseaddr(&self) -> io::Result<bool> {
        self.socket.options().reuse_address()
    }

    /// Sets the option that [`reuseaddr`](Self::reuseaddr) reads.
    pub fn set_reuseaddr(&self, value: bool) -> io::Result<()> {
        self.socket.options().set_reuse_address(value)
    }

    /// Reads `SO_REUSEPORT`: whether several sockets can bind one port. Each must set it first.
    #[cfg(all(
        unix,
        not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))
    ))]
    pub fn reuseport(&self) -> io::Result<bool> {
        self.socket.options().reuse_port()
    }

    /// Sets the option that [`reuseport`](Self::reuseport) reads.
    ///
    /// # Examples
    ///
    /// Two listeners share a port:
    ///
    /// ```
    /// use filch::net::TcpSocket;
    ///
    /// let listen = |addr| {
    ///     let socket = TcpSocket::new_v4()?;
    ///     socket.set_reuseport(true)?;
    ///     socket.bind(addr)?;
    ///     socket.listen(128)
    /// };
    /// let first = listen(([127, 0, 0, 1], 0).into())?;
    /// let second = listen(first.local_addr()?)?;
    /// assert_eq!(first.local_addr()?, second.local_addr()?);
    /// # std::io::Result::Ok(())
    /// ```
    #[cfg(all(
        unix,
        not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))
    ))]
    pub fn set_reuseport(&self, value: bool) -> io::Result<()> {
        self.socket.options().set_reuse_port(value)
    }

    fn new(domain: Domain) -> io::Result<TcpSocket> {
        Ok(TcpSocket {
            socket: Socket::open(domain, Type::STREAM)?,
            may_block: false,
        })
    }

    fn into_nonblocking(self) -> io::Result<Socket> {
        if self.may_block {
            self.socket.prepared()
        } else {
            Ok(self.socket)
        }
    }
}

impl fmt::Debug for TcpSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.socket.options().fmt(f)
    }
}

socket_options!(TcpSocket, [socket]: nodelay, linger, tos, traffic_class, device, error);
borrow_handle!(TcpSocket, socket);

#[cfg(unix)]
impl FromRawFd for TcpSocket {
    unsafe fn from_raw_fd(fd: RawFd) -> TcpSocket {
        // SAFETY: the caller hands over an open socket that nothing else owns.
        TcpSocket::from_std_stream(unsafe { net::TcpStream::from_raw_fd(fd) })
    }
}

#[cfg(unix)]
impl IntoRawFd for TcpSocket {
    fn into_raw_fd(self) -> RawFd {
        self.socket.into_os().into_raw_fd()
    }
}

#[cfg(windows)]
impl FromRawSocket for TcpSocket {
    unsafe fn from_raw_socket(socket: RawSocket) -> TcpSocket {
        // SAFETY: the caller hands over an open socket that nothing else owns.
        TcpSocket::from_std_stream(unsafe { net::TcpStream::from_raw_socket(socket) })
    }
}

#[cfg(windows)]
impl IntoRawSocket for TcpSocket {
    fn into_raw_socket(self) -> RawSocket {
        self.socket.into_os().into_raw_socket()
    }
}

/// The OS takes a signed size, and would read a larger one as negative.
fn buffer_size(size: u32) -> usize {
    size.min(i32::MAX.unsigned_abs()) as usize
}
