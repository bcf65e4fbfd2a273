//! The address of a Unix socket.

#[cfg(target_os = "android")]
use std::os::android::net::SocketAddrExt;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net;
use std::path::Path;
use std::{fmt, io};

use socket2::SockAddr;

/// The address of a Unix socket: a path, a name in Linux's abstract namespace, or nothing.
///
/// It converts to and from [the standard library's](net::SocketAddr).
///
/// # Examples
///
/// ```
/// use filch::net::{UnixListener, UnixStream};
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let path = dir.join("service.sock");
/// let _listener = UnixListener::bind(&path)?;
/// let client = UnixStream::connect(&path).await?;
///
/// assert_eq!(client.peer_addr()?.as_pathname(), Some(&*path));
/// assert!(client.local_addr()?.is_unnamed());
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct SocketAddr(net::SocketAddr);

impl SocketAddr {
    /// Whether the socket has no address, as when it was never bound.
    pub fn is_unnamed(&self) -> bool {
        self.0.is_unnamed()
    }

    /// The path, if the address is one.
    pub fn as_pathname(&self) -> Option<&Path> {
        self.0.as_pathname()
    }

    /// The name without its leading zero byte, if the address is in the abstract namespace.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::net::UnixListener;
    ///
    /// # filch::block_on(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let dir = temporary.path();
    /// // Any name will do that no other socket has. No file is made for it.
    /// let name = dir.to_str().unwrap();
    /// let addr = UnixListener::bind(format!("\0{name}"))?.local_addr()?;
    /// assert_eq!(addr.as_abstract_name(), Some(name.as_bytes()));
    /// assert_eq!(addr.as_pathname(), None);
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn as_abstract_name(&self) -> Option<&[u8]> {
        self.0.as_abstract_name()
    }

    pub(super) fn to_os(&self) -> io::Result<SockAddr> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if let Some(name) = self.as_abstract_name() {
            return SockAddr::unix(std::ffi::OsStr::from_bytes(&[b"\0", name].concat()));
        }
        SockAddr::unix(self.as_pathname().unwrap_or(Path::new("")))
    }
}

impl From<net::SocketAddr> for SocketAddr {
    fn from(addr: net::SocketAddr) -> SocketAddr {
        SocketAddr(addr)
    }
}

impl From<SocketAddr> for net::SocketAddr {
    fn from(addr: SocketAddr) -> net::SocketAddr {
        addr.0
    }
}

impl fmt::Debug for SocketAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// On Linux a path that starts with a zero byte is a name in the abstract namespace. Any other
/// zero byte would cut the path short, so it is refused.
pub(super) fn from_path(path: impl AsRef<Path>) -> io::Result<SockAddr> {
    let bytes = path.as_ref().as_os_str().as_bytes();
    let is_abstract =
        cfg!(any(target_os = "linux", target_os = "android")) && bytes.starts_with(b"\0");
    if !is_abstract && bytes.contains(&0) {
        let cause = "the path of a socket must not contain a zero byte";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    SockAddr::unix(path)
}

/// A path too long for std's type is reported as unnamed, so that what came from it is not lost.
pub(super) fn from_os(addr: SockAddr) -> io::Result<SocketAddr> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if let Some(name) = addr.as_abstract_namespace() {
        return net::SocketAddr::from_abstract_name(name).map(SocketAddr);
    }
    addr.as_unix()
        .map_or_else(|| net::SocketAddr::from_pathname(""), Ok)
        .map(SocketAddr)
}
