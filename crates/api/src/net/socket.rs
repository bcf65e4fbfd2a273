//! The system calls on a non-blocking socket: the one way from `net` to the OS.
//!
//! Nothing here waits. Options alone are read and set directly, through [`Socket::options`].

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::time::Duration;

use bytes::BufMut;
use filch_driver::{Driver, Interest, Registration};
use socket2::{Domain, SockAddr, Type};

use super::backoff::try_later;
use crate::runtime::context::refuse_in_simulation;

/// As many pending connections as the OS allows: it lowers this to its own limit.
pub(super) const LONGEST_BACKLOG: u32 = u32::MAX;

/// `IOV_MAX` on Linux and macOS, which refuse a call with more slices.
const MOST_SLICES: usize = 1024;

/// Makes a write to a closed connection an error rather than a signal. On Apple's systems an
/// option, set when the socket is made, does the same.
const NO_SIGPIPE: std::ffi::c_int = cfg_select! {
    all(unix, not(target_vendor = "apple")) => libc::MSG_NOSIGNAL,
    _ => 0,
};

#[derive(Debug)]
pub(super) struct Socket(socket2::Socket);

/// What receiving does with the data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Receive {
    Take,
    Peek,
}

impl Socket {
    pub(super) fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
        refuse_in_simulation("a socket")?;
        cfg_select! {
            target_os = "linux" => socket2::Socket::new(domain, kind.nonblocking(), None).map(Socket),
            _ => Socket(socket2::Socket::new(domain, kind, None)?).prepared(),
        }
    }

    #[cfg(unix)]
    pub(super) fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
        refuse_in_simulation("a socket")?;
        let (one, other) = socket2::Socket::pair(Domain::UNIX, kind, None)?;
        Ok((Socket(one).prepared()?, Socket(other).prepared()?))
    }

    /// Takes over a socket that was made elsewhere. It must be [`prepared`](Self::prepared) before
    /// it listens, connects or is watched.
    pub(super) fn adopt(socket: impl Into<socket2::Socket>) -> Socket {
        Socket(socket.into())
    }

    /// In non-blocking mode.
    pub(super) fn prepared(self) -> io::Result<Socket> {
        refuse_in_simulation("a socket")?;
        self.0.set_nonblocking(true)?;
        Ok(self)
    }

    pub(super) fn into_std<T: From<socket2::Socket>>(self) -> io::Result<T> {
        Ok(self.0.into())
    }

    pub(super) fn into_os(self) -> socket2::Socket {
        self.0
    }

    pub(super) fn watch(
        self,
        driver: &Driver,
        interest: Interest,
    ) -> io::Result<Registration<Socket>> {
        driver.register(self, interest)
    }

    /// For options and the OS handle only.
    pub(super) fn options(&self) -> &socket2::Socket {
        &self.0
    }

    /// Rounds down to whole seconds, and to the longest time that the OS can hold.
    pub(super) fn set_linger(&self, linger: Option<Duration>) -> io::Result<()> {
        let seconds = cfg_select! {
            target_os = "linux" => i32::MAX as u64,
            _ => i16::MAX as u64,
        };
        let longest = Duration::from_secs(seconds);
        self.options()
            .set_linger(linger.map(|linger| linger.min(longest)))
    }

    pub(super) fn bind(&self, addr: &SockAddr) -> io::Result<()> {
        self.0.bind(addr)
    }

    pub(super) fn listen(&self, backlog: u32) -> io::Result<()> {
        self.0.listen(backlog.try_into().unwrap_or(i32::MAX))
    }

    /// A stream only starts to connect, and becomes writable when the outcome is known. With
    /// `WouldBlock` nothing has started, and no event will say when to try again.
    pub(super) fn connect(&self, addr: &SockAddr) -> io::Result<()> {
        match self.0.connect(addr) {
            #[cfg(unix)]
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => Ok(()),
            #[cfg(windows)]
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            result => result,
        }
    }

    pub(super) fn accept(&self) -> io::Result<(Socket, SockAddr)> {
        cfg_select! {
            target_os = "linux" => {
                let (socket, peer) = self.0.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)?;
                Ok((Socket(socket), peer))
            }
            target_vendor = "apple" => {
                let (socket, peer) = self.0.accept_raw()?;
                socket.set_cloexec(true)?;
                // On a connection that has been reset this gives `EINVAL`, which from `accept`
                // would mean that the listener is broken.
                let aborted = |error| io::Error::new(io::ErrorKind::ConnectionAborted, error);
                socket.set_nosigpipe(true).map_err(aborted)?;
                Ok((Socket(socket).prepared()?, peer))
            }
            _ => {
                let (socket, peer) = self.0.accept()?;
                Ok((Socket(socket).prepared()?, peer))
            }
        }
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

    /// Receives into the spare room of `buf`. A datagram that does not fit is cut short.
    #[inline]
    pub(super) fn recv(&self, buf: impl BufMut, mode: Receive) -> io::Result<usize> {
        let call = |spare: &mut [MaybeUninit<u8>]| {
            cfg_select! {
                // Only socket2's vectored calls take Windows's `WSAEMSGSIZE` for a success. The
                // buffer is then full, whatever count comes with it.
                windows => {
                    let room = spare.len();
                    let bufs = &mut [socket2::MaybeUninitSlice::new(spare)];
                    let (count, flags) = self.0.recv_vectored_with_flags(bufs, mode.flags())?;
                    Ok((if flags.is_truncated() { room } else { count }, ()))
                }
                _ => Ok((self.0.recv_with_flags(spare, mode.flags())?, ())),
            }
        };
        // SAFETY: the call only writes bytes, and returns how many.
        unsafe { fill(buf, call) }.map(|(count, ())| count)
    }

    /// As [`recv`](Self::recv), with the sender's address.
    pub(super) fn recv_from(
        &self,
        buf: impl BufMut,
        mode: Receive,
    ) -> io::Result<(usize, SockAddr)> {
        let call = |spare: &mut [MaybeUninit<u8>]| {
            cfg_select! {
                windows => {
                    let room = spare.len();
                    let bufs = &mut [socket2::MaybeUninitSlice::new(spare)];
                    let (count, flags, sender) =
                        self.0.recv_from_vectored_with_flags(bufs, mode.flags())?;
                    Ok((if flags.is_truncated() { room } else { count }, sender))
                }
                _ => self.0.recv_from_with_flags(spare, mode.flags()),
            }
        };
        // SAFETY: the call only writes bytes, and returns how many.
        unsafe { fill(buf, call) }
    }

    pub(super) fn peek_sender(&self) -> io::Result<SockAddr> {
        self.0.peek_sender()
    }

    pub(super) fn recv_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let window = window(bufs);
        (&self.0).read_vectored(&mut bufs[window])
    }

    #[inline]
    pub(super) fn send(&self, buf: &[u8]) -> io::Result<usize> {
        (self.0.send_with_flags(buf, NO_SIGPIPE))
            .map_err(|error| unless_congested(error, buf.len()))
    }

    pub(super) fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        let bufs = &bufs[window(bufs)];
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

#[cfg(unix)]
impl std::os::fd::AsFd for Socket {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.options().as_fd()
    }
}

#[cfg(windows)]
impl std::os::windows::io::AsSocket for Socket {
    fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
        self.options().as_socket()
    }
}

impl Receive {
    fn flags(self) -> std::ffi::c_int {
        const MSG_PEEK: std::ffi::c_int = cfg_select! {
            unix => libc::MSG_PEEK,
            _ => 2,
        };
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
    const ENOBUFS: i32 = cfg_select! {
        unix => libc::ENOBUFS,
        _ => 10055,
    };
    /// More may be refused for its size alone, and so for ever: Linux does that from about 4 MiB.
    const ALWAYS_FITS: usize = 1 << 20;
    if error.raw_os_error() == Some(ENOBUFS) && len <= ALWAYS_FITS {
        return try_later(error);
    }
    error
}

/// Lets `receive` write into the spare room of `buf`, which need not be initialised.
///
/// # Safety
///
/// `receive` must initialise as many leading bytes as it returns, and de-initialise none.
pub(super) unsafe fn fill<T>(
    mut buf: impl BufMut,
    receive: impl FnOnce(&mut [MaybeUninit<u8>]) -> io::Result<(usize, T)>,
) -> io::Result<(usize, T)> {
    // SAFETY: the caller promises that nothing is de-initialised.
    let (count, extra) = receive(unsafe { buf.chunk_mut().as_uninit_slice_mut() })?;
    // SAFETY: the caller promises that these bytes are initialised.
    unsafe { buf.advance_mut(count) };
    Ok((count, extra))
}

/// The slices that one call can take. Leading empty ones are skipped, since a call with nothing
/// else would return 0 and so claim that the stream has ended.
pub(super) fn window(bufs: &[impl std::ops::Deref<Target = [u8]>]) -> std::ops::Range<usize> {
    let first = bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0);
    first..bufs.len().min(first + MOST_SLICES)
}
