//! System calls on a non-blocking socket. Nothing here waits or knows of readiness.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::net::{Shutdown, SocketAddr};

use bytes::BufMut;
use socket2::{Domain, SockAddr, Socket, Type};

use crate::runtime::context::refuse_in_simulation;

/// As many pending connections as the OS allows: it lowers this to its own limit.
pub(super) const LONGEST_BACKLOG: i32 = i32::MAX;

/// `IOV_MAX` on Linux and macOS, which refuse a call with more slices.
const MOST_SLICES: usize = 1024;

/// Makes a write to a closed connection an error rather than a signal. On Apple's systems an
/// option, set when the socket is made, does the same.
const NO_SIGPIPE: std::ffi::c_int = cfg_select! {
    all(unix, not(target_vendor = "apple")) => libc::MSG_NOSIGNAL,
    _ => 0,
};

pub(super) fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
    refuse_in_simulation("a socket")?;
    cfg_select! {
        target_os = "linux" => Socket::new(domain, kind.nonblocking(), None),
        _ => nonblocking(Socket::new(domain, kind, None)?),
    }
}

#[cfg(unix)]
pub(super) fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
    refuse_in_simulation("a socket")?;
    let (one, other) = Socket::pair(Domain::UNIX, kind, None)?;
    Ok((nonblocking(one)?, nonblocking(other)?))
}

pub(super) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    cfg_select! {
        target_os = "linux" => listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK),
        _ => listener.accept().and_then(|(socket, peer)| Ok((nonblocking(socket)?, peer))),
    }
}

/// Takes over a socket that was made elsewhere.
pub(super) fn adopt(socket: Socket) -> io::Result<Socket> {
    refuse_in_simulation("a socket")?;
    nonblocking(socket)
}

fn nonblocking(socket: Socket) -> io::Result<Socket> {
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Starts to connect a TCP socket, which becomes writable when the outcome is known.
pub(super) fn start_connecting(socket: &Socket, addr: SocketAddr) -> io::Result<()> {
    match socket.connect(&addr.into()) {
        #[cfg(unix)]
        Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => Ok(()),
        #[cfg(windows)]
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
        result => result,
    }
}

pub(super) fn recv(socket: &Socket, buf: impl BufMut) -> io::Result<usize> {
    // SAFETY: the call only writes bytes, and returns how many.
    unsafe { fill(buf, |spare| Ok((socket.recv(spare)?, ()))) }.map(|(count, ())| count)
}

pub(super) fn peek(socket: &Socket, buf: impl BufMut) -> io::Result<usize> {
    // SAFETY: the call only writes bytes, and returns how many.
    unsafe { fill(buf, |spare| Ok((socket.peek(spare)?, ()))) }.map(|(count, ())| count)
}

pub(super) fn recv_from(socket: &Socket, buf: impl BufMut) -> io::Result<(usize, SockAddr)> {
    // SAFETY: the call only writes bytes, and returns how many.
    unsafe { fill(buf, |spare| socket.recv_from(spare)) }
}

pub(super) fn peek_from(socket: &Socket, buf: impl BufMut) -> io::Result<(usize, SockAddr)> {
    // SAFETY: the call only writes bytes, and returns how many.
    unsafe { fill(buf, |spare| socket.peek_from(spare)) }
}

pub(super) fn recv_vectored(mut socket: &Socket, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
    let window = window(bufs);
    socket.read_vectored(&mut bufs[window])
}

pub(super) fn send(socket: &Socket, buf: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(buf, NO_SIGPIPE)
}

pub(super) fn send_vectored(socket: &Socket, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    socket.send_vectored_with_flags(&bufs[window(bufs)], NO_SIGPIPE)
}

/// Sends end-of-stream. A connection that has already ended needs none.
pub(super) fn close_writing(socket: &Socket) -> io::Result<()> {
    match socket.shutdown(Shutdown::Write) {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
        result => result,
    }
}

pub(super) fn ip_addr(addr: SockAddr) -> io::Result<SocketAddr> {
    addr.as_socket()
        .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "this is not an IP socket"))
}

/// Lets `receive` write into the spare room of `buf`, which need not be initialised.
///
/// # Safety
///
/// `receive` must initialise as many leading bytes as it returns, and de-initialise none.
unsafe fn fill<T>(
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
fn window(bufs: &[impl std::ops::Deref<Target = [u8]>]) -> std::ops::Range<usize> {
    let first = bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0);
    first..bufs.len().min(first + MOST_SLICES)
}
