//! A Unix socket that is set up before it listens, connects or carries datagrams.

use std::io;
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::path::Path;

use socket2::{Domain, Type};

use super::addr;
use crate::net::evented::{Evented, Kind};
use crate::net::socket::Socket;
use crate::net::traits::borrow_handle;
use crate::net::{UnixDatagram, UnixListener, UnixStream};
use crate::sys::wait;

/// A Unix socket that is not yet a listener, a stream or a [`UnixDatagram`], so that its address,
/// its permissions and its backlog can be chosen. Other options are set through `AsFd`.
///
/// # Examples
///
/// ```
/// use filch::net::UnixSocket;
///
/// let folder = tempfile::tempdir()?;
/// let socket = UnixSocket::new_stream()?;
/// socket.bind(folder.path().join("service.sock"))?;
/// let listener = socket.listen(16)?;
/// assert!(listener.local_addr()?.as_pathname().is_some());
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct UnixSocket {
    socket: Socket,
}

impl UnixSocket {
    /// Makes a socket that will [`listen`](Self::listen) or [`connect`](Self::connect).
    pub fn new_stream() -> io::Result<UnixSocket> {
        Socket::open(Domain::UNIX, Type::STREAM).map(|socket| UnixSocket { socket })
    }

    /// Makes a socket that will become a [`datagram`](Self::datagram) socket.
    pub fn new_datagram() -> io::Result<UnixSocket> {
        Socket::open(Domain::UNIX, Type::DGRAM).map(|socket| UnixSocket { socket })
    }

    /// Chooses the permissions that [`bind`](Self::bind) gives the socket's file. The process's
    /// umask is still taken away from them. Call it first: it fails once the file has been made.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::os::unix::fs::MetadataExt;
    /// use filch::net::UnixSocket;
    /// use filch::net::unix::Permissions;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let socket = UnixSocket::new_stream()?;
    /// socket.set_permissions(Permissions::from_mode(0o600))?;
    /// socket.bind(dir.join("private.sock"))?;
    /// assert_eq!(dir.join("private.sock").metadata()?.mode() & 0o777, 0o600);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        if self.socket.local_addr()?.as_pathname().is_some() {
            return Err(io::Error::other(
                "permissions must be set before `bind` makes the file",
            ));
        }
        let fd = std::os::fd::AsRawFd::as_raw_fd(self);
        // SAFETY: the call takes no pointer, and the socket is open.
        match unsafe { libc::fchmod(fd, permissions.mode()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Gives the socket the address `path`, which must not exist yet.
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.socket.bind(&addr::from_path(path)?)
    }

    /// Starts to listen, with room for about `backlog` connections that are not yet accepted. The
    /// OS lowers a backlog that is above its limit. A datagram socket is refused.
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        let socket = self.unless(Type::DGRAM, "a datagram socket cannot listen")?;
        UnixListener::listen(socket, backlog)
    }

    /// Connects as [`UnixStream::connect`] does. A datagram socket is refused.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future closes the socket. The peer may see a connection that closes at once.
    ///
    /// # Examples
    ///
    /// A client binds first, so that the server sees a name for it:
    ///
    /// ```
    /// use filch::net::{UnixListener, UnixSocket};
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let listener = UnixListener::bind(dir.join("server"))?;
    /// let socket = UnixSocket::new_stream()?;
    /// socket.bind(dir.join("worker-1"))?;
    /// let _client = socket.connect(dir.join("server")).await?;
    ///
    /// let (_, peer) = listener.accept().await?;
    /// assert!(peer.as_pathname().unwrap().ends_with("worker-1"));
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn connect(self, path: impl AsRef<Path>) -> io::Result<UnixStream> {
        let addr = addr::from_path(path);
        wait::charge().await;
        let socket = self.unless(Type::DGRAM, "a datagram socket cannot become a stream")?;
        let io = Evented::connect(socket, addr?, Kind::UnixStream).await?;
        Ok(UnixStream { io })
    }

    /// Turns a socket from [`new_datagram`](Self::new_datagram) into one that sends and receives.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UnixSocket;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// let socket = UnixSocket::new_datagram()?;
    /// socket.bind(dir.join("inbox"))?;
    /// let inbox = socket.datagram()?;
    /// inbox.send_to(b"note", dir.join("inbox")).await?;
    /// assert_eq!(inbox.recv(&mut [0; 64]).await?, 4);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        let socket = self.unless(Type::STREAM, "a stream socket cannot carry datagrams")?;
        Evented::new(socket, Kind::UnixDatagram).map(|io| UnixDatagram { io })
    }

    /// The socket, unless it is of the type `refused`.
    fn unless(self, refused: Type, cause: &str) -> io::Result<Socket> {
        if self.socket.options().r#type()? == refused {
            return Err(io::Error::other(cause));
        }
        self.socket.prepared()
    }
}

borrow_handle!(UnixSocket, socket);

impl FromRawFd for UnixSocket {
    unsafe fn from_raw_fd(fd: RawFd) -> UnixSocket {
        // SAFETY: the caller hands over an open socket that nothing else owns.
        let socket = Socket::adopt(unsafe { OwnedFd::from_raw_fd(fd) });
        UnixSocket { socket }
    }
}

impl IntoRawFd for UnixSocket {
    fn into_raw_fd(self) -> RawFd {
        self.socket.into_os().into_raw_fd()
    }
}

/// Who may use a socket's file, for `UnixSocket::set_permissions` on Linux and Android.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permissions {
    mode: mode_t,
}

impl Permissions {
    /// From the bits that `chmod` takes: `0o600` lets only the owner connect.
    pub fn from_mode(mode: mode_t) -> Permissions {
        Permissions { mode }
    }

    /// The bits.
    pub fn mode(&self) -> mode_t {
        self.mode
    }
}

/// The permission bits of a file.
#[allow(non_camel_case_types, reason = "it has its C name")]
pub type mode_t = libc::mode_t;
