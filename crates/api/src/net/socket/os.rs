//! The back end of every real socket: the system calls. [`Socket`](super::Socket) documents them.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;

use bytes::BufMut;
use socket2::{Domain, SockAddr, Type};

use super::{Receive, fill};
use crate::net::backoff::try_later;
use crate::runtime::context::refuse_in_simulation;

/// Makes a write to a closed connection an error rather than a signal. On Apple's systems an
/// option, set when the socket is made, does the same.
#[cfg(all(unix, not(target_vendor = "apple")))]
const NO_SIGPIPE: std::ffi::c_int = libc::MSG_NOSIGNAL;
#[cfg(not(all(unix, not(target_vendor = "apple"))))]
const NO_SIGPIPE: std::ffi::c_int = 0;

#[derive(Debug)]
pub(in crate::net) struct OsSocket(pub(super) socket2::Socket);

impl OsSocket {
    #[cfg(target_os = "linux")]
    pub(super) fn open(domain: Domain, kind: Type) -> io::Result<OsSocket> {
        socket2::Socket::new(domain, kind.nonblocking(), None).map(OsSocket)
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn open(domain: Domain, kind: Type) -> io::Result<OsSocket> {
        OsSocket(socket2::Socket::new(domain, kind, None)?).prepared()
    }

    #[cfg(unix)]
    pub(super) fn pair(kind: Type) -> io::Result<(OsSocket, OsSocket)> {
        let (one, other) = socket2::Socket::pair(Domain::UNIX, kind, None)?;
        Ok((OsSocket(one).prepared()?, OsSocket(other).prepared()?))
    }

    pub(super) fn prepared(self) -> io::Result<OsSocket> {
        refuse_in_simulation(
            "a real socket that is connected, or whose address the host cannot have,",
        )?;
        self.0.set_nonblocking(true)?;
        Ok(self)
    }

    pub(super) fn into_os(self) -> socket2::Socket {
        self.0
    }

    pub(super) fn options(&self) -> &socket2::Socket {
        &self.0
    }

    pub(super) fn bind(&self, addr: &SockAddr) -> io::Result<()> {
        self.0.bind(addr)
    }

    pub(super) fn listen(&self, backlog: u32) -> io::Result<()> {
        self.0.listen(backlog.try_into().unwrap_or(i32::MAX))
    }

    pub(super) fn connect(&self, addr: &SockAddr) -> io::Result<()> {
        match self.0.connect(addr) {
            #[cfg(unix)]
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => Ok(()),
            #[cfg(windows)]
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            result => result,
        }
    }

    #[cfg(target_os = "linux")]
    pub(super) fn accept(&self) -> io::Result<(OsSocket, SockAddr)> {
        let (socket, peer) = self.0.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)?;
        Ok((OsSocket(socket), peer))
    }

    #[cfg(target_vendor = "apple")]
    pub(super) fn accept(&self) -> io::Result<(OsSocket, SockAddr)> {
        let (socket, peer) = self.0.accept_raw()?;
        socket.set_cloexec(true)?;
        // On a connection that has been reset this gives `EINVAL`, which from `accept` would mean
        // that the listener is broken.
        let aborted = |error| io::Error::new(io::ErrorKind::ConnectionAborted, error);
        socket.set_nosigpipe(true).map_err(aborted)?;
        Ok((OsSocket(socket).prepared()?, peer))
    }

    #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
    pub(super) fn accept(&self) -> io::Result<(OsSocket, SockAddr)> {
        let (socket, peer) = self.0.accept()?;
        Ok((OsSocket(socket).prepared()?, peer))
    }

    pub(super) fn local_addr(&self) -> io::Result<SockAddr> {
        self.0.local_addr()
    }

    pub(super) fn peer_addr(&self) -> io::Result<SockAddr> {
        self.0.peer_addr()
    }

    pub(super) fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.0.take_error()
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.shutdown(how)
    }

    #[inline]
    pub(super) fn recv(&self, buf: impl BufMut, mode: Receive) -> io::Result<usize> {
        // Only socket2's vectored calls take Windows's `WSAEMSGSIZE` for a success. The buffer is then
        // full, whatever count comes with it.
        #[cfg(windows)]
        let call = |spare: &mut [MaybeUninit<u8>]| {
            let room = spare.len();
            let bufs = &mut [socket2::MaybeUninitSlice::new(spare)];
            let (count, flags) = self.0.recv_vectored_with_flags(bufs, mode.flags())?;
            Ok((if flags.is_truncated() { room } else { count }, ()))
        };
        #[cfg(unix)]
        let call =
            |spare: &mut [MaybeUninit<u8>]| Ok((self.0.recv_with_flags(spare, mode.flags())?, ()));
        // SAFETY: the call only writes bytes, and returns how many.
        unsafe { fill(buf, call) }.map(|(count, ())| count)
    }

    pub(super) fn recv_from(
        &self,
        buf: impl BufMut,
        mode: Receive,
    ) -> io::Result<(usize, SockAddr)> {
        #[cfg(windows)]
        let call = |spare: &mut [MaybeUninit<u8>]| {
            let room = spare.len();
            let bufs = &mut [socket2::MaybeUninitSlice::new(spare)];
            let (count, flags, sender) =
                self.0.recv_from_vectored_with_flags(bufs, mode.flags())?;
            Ok((if flags.is_truncated() { room } else { count }, sender))
        };
        #[cfg(unix)]
        let call = |spare: &mut [MaybeUninit<u8>]| self.0.recv_from_with_flags(spare, mode.flags());
        // SAFETY: the call only writes bytes, and returns how many.
        unsafe { fill(buf, call) }
    }

    pub(super) fn peek_sender(&self) -> io::Result<SockAddr> {
        self.0.peek_sender()
    }

    pub(super) fn recv_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        (&self.0).read_vectored(bufs)
    }

    #[inline]
    pub(super) fn send(&self, buf: &[u8]) -> io::Result<usize> {
        (self.0.send_with_flags(buf, NO_SIGPIPE))
            .map_err(|error| unless_congested(error, buf.len()))
    }

    pub(super) fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        (self.0.send_vectored_with_flags(bufs, NO_SIGPIPE))
            .map_err(|error| unless_congested(error, bufs.iter().map(|buf| buf.len()).sum()))
    }

    pub(super) fn send_to(&self, buf: &[u8], target: &SockAddr) -> io::Result<usize> {
        match self.0.send_to_with_flags(buf, target, NO_SIGPIPE) {
            // It is the receiver that is full, and events tell only of the sender's own buffer.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && target.is_unix() => {
                Err(try_later(error))
            }
            outcome => outcome.map_err(|error| unless_congested(error, buf.len())),
        }
    }
}

impl Receive {
    fn flags(self) -> std::ffi::c_int {
        #[cfg(unix)]
        use libc::MSG_PEEK;
        #[cfg(windows)]
        const MSG_PEEK: std::ffi::c_int = 2;
        match self {
            Receive::Take => 0,
            Receive::Peek => MSG_PEEK,
        }
    }
}

/// Turns `ENOBUFS`, with which the OS refuses `len` bytes while a queue or its memory is full, into
/// [`try_later`].
#[cold]
fn unless_congested(error: io::Error, len: usize) -> io::Error {
    #[cfg(unix)]
    use libc::ENOBUFS;
    #[cfg(windows)]
    const ENOBUFS: i32 = 10055;
    /// More may be refused for its size alone, and so for ever: Linux does that from about 4 MiB.
    const ALWAYS_FITS: usize = 1 << 20;
    if error.raw_os_error() == Some(ENOBUFS) && len <= ALWAYS_FITS {
        return try_later(error);
    }
    error
}
