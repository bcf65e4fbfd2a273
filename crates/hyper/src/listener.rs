//! Where connections come from, and what to do when accepting one fails.

use std::future::{Ready, ready};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use filch::io::{AsyncRead, AsyncWrite};
#[cfg(unix)]
use filch::net;
use filch::net::{TcpListener, TcpStream};

/// The pause after a failed accept doubles from the first to the second. Both are guesses.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A source of connections for [`serve`](crate::serve()). filch's TCP and Unix listeners
/// implement it.
///
/// A connection is made in two steps. [`accept`](Self::accept) takes it from the OS and must not
/// wait for the peer. Its [`Handshake`](Self::Handshake) then runs in the connection's own task,
/// under the [time-out](crate::Serve::client_timeout), so a slow peer delays no other.
/// For TLS, the handshake is what tokio-rustls's `TlsAcceptor::accept` returns.
///
/// # Examples
///
/// A listener whose peers start with a password:
///
/// ```
/// use std::{io, net::SocketAddr, pin::Pin};
///
/// use filch::io::AsyncReadExt;
/// use filch::net::{TcpListener, TcpStream};
///
/// struct Guarded(TcpListener);
///
/// impl filch_hyper::Listener for Guarded {
///     type Io = TcpStream;
///     type Addr = SocketAddr;
///     type Handshake = Pin<Box<dyn Future<Output = io::Result<TcpStream>> + Send>>;
///
///     async fn accept(&mut self) -> io::Result<(Self::Handshake, SocketAddr)> {
///         let (mut stream, peer) = self.0.accept().await?;
///         let handshake = async move {
///             match &stream.read_u32().await?.to_be_bytes() {
///                 b"open" => Ok(stream),
///                 _ => Err(io::ErrorKind::PermissionDenied.into()),
///             }
///         };
///         Ok((Box::pin(handshake), peer))
///     }
///
///     fn local_addr(&self) -> io::Result<SocketAddr> {
///         self.0.local_addr()
///     }
/// }
/// ```
pub trait Listener: Send + 'static {
    /// A connection that is ready for HTTP.
    type Io: AsyncRead + AsyncWrite + Unpin + Send + 'static;
    /// An address. Each request carries its peer's as an extension of this type.
    type Addr: Clone + Send + Sync + 'static;
    /// Makes an accepted connection ready. Its failure costs only that connection.
    type Handshake: Future<Output = io::Result<Self::Io>> + Send + 'static;

    /// Waits for the next connection, and gives its handshake and its peer's address.
    ///
    /// The server drops this future only when it stops accepting.
    ///
    /// # Errors
    ///
    /// After an error that concerns one connection, such as `ConnectionAborted`, the server tries
    /// again at once. After others from the OS, such as a lack of descriptors, it tries again
    /// following a pause that grows to a second. `InvalidInput` (the socket is not listening), and
    /// any other error that is not from the OS, shut the server down.
    fn accept(&mut self) -> impl Future<Output = io::Result<(Self::Handshake, Self::Addr)>> + Send;

    /// The address that this listens on.
    fn local_addr(&self) -> io::Result<Self::Addr>;

    /// How much of what was written to `io` the OS still holds, if that can be known. While the
    /// figure changes, the client is not [timed out](crate::Serve::client_timeout).
    ///
    /// filch's listeners know it on Linux and Android. There, without it, a client shows progress
    /// only each time it has taken a third of the send buffer, which grows to 4 MiB. So a listener
    /// that wraps a TCP stream, as for TLS, should return `TcpListener::undelivered` of that stream.
    fn undelivered(_io: &Self::Io) -> Option<usize> {
        None
    }
}

/// Sets `TCP_NODELAY` on each connection, since hyper does its own buffering.
impl Listener for TcpListener {
    type Io = TcpStream;
    type Addr = SocketAddr;
    type Handshake = Ready<io::Result<TcpStream>>;

    async fn accept(&mut self) -> io::Result<(Self::Handshake, SocketAddr)> {
        let (stream, peer) = TcpListener::accept(self).await?;
        Ok((ready(stream.set_nodelay(true).map(|()| stream)), peer))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        TcpListener::local_addr(self)
    }

    #[cfg(any(target_os = "linux", target_os = "android"))]
    fn undelivered(io: &TcpStream) -> Option<usize> {
        send_queue(io)
    }
}

#[cfg(unix)]
impl Listener for net::UnixListener {
    type Io = net::UnixStream;
    type Addr = net::unix::SocketAddr;
    type Handshake = Ready<io::Result<net::UnixStream>>;

    async fn accept(&mut self) -> io::Result<(Self::Handshake, Self::Addr)> {
        let (stream, peer) = net::UnixListener::accept(self).await?;
        Ok((ready(Ok(stream)), peer))
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        net::UnixListener::local_addr(self)
    }

    #[cfg(any(target_os = "linux", target_os = "android"))]
    fn undelivered(io: &net::UnixStream) -> Option<usize> {
        send_queue(io)
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn send_queue(socket: &impl std::os::fd::AsRawFd) -> Option<usize> {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the socket is open, and this request writes one integer.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    usize::try_from(bytes).ok().filter(|_| status == 0)
}

/// Accepts one connection, through any errors that may pass.
pub(crate) async fn accept_patiently<L: Listener>(
    listener: &mut L,
) -> io::Result<(L::Handshake, L::Addr)> {
    use ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset, Interrupted};
    let mut pause = FIRST_PAUSE;
    loop {
        let error = match listener.accept().await {
            Ok(accepted) => return Ok(accepted),
            Err(error) => error,
        };
        match error.kind() {
            ConnectionAborted | ConnectionRefused | ConnectionReset | Interrupted => {
                filch::task::yield_now().await;
            }
            ErrorKind::InvalidInput => return Err(error),
            _ if error.raw_os_error().is_none() => return Err(error),
            _ => {
                tracing::error!("cannot accept a connection, will try again in {pause:?}: {error}");
                filch::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }
}
