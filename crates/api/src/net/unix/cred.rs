//! Who is at the other end of a Unix stream.

#![allow(non_camel_case_types, reason = "the aliases have their C names")]

use std::io;
use std::os::fd::AsRawFd;

use socket2::Socket;

/// The credentials of a process, from [`UnixStream::peer_cred`](crate::net::UnixStream::peer_cred).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UCred {
    uid: uid_t,
    gid: gid_t,
    pid: Option<pid_t>,
}

impl UCred {
    /// The effective user.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// The effective group.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// The process, on the systems that tell: Linux, Android and Apple's.
    pub fn pid(&self) -> Option<pid_t> {
        self.pid
    }

    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub(super) fn of_peer(socket: &Socket) -> io::Result<UCred> {
        // SAFETY: `ucred` is three integers.
        let libc::ucred { pid, uid, gid } =
            unsafe { option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED) }?;
        let pid = Some(pid);
        Ok(UCred { uid, gid, pid })
    }

    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    pub(super) fn of_peer(socket: &Socket) -> io::Result<UCred> {
        let (mut uid, mut gid) = (0, 0);
        // SAFETY: the socket is open, and both pointers are to live integers.
        if unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) } != 0 {
            return Err(io::Error::last_os_error());
        }
        #[cfg(target_vendor = "apple")]
        // SAFETY: a process id is an integer.
        let pid = Some(unsafe { option(socket, libc::SOL_LOCAL, libc::LOCAL_PEEREPID) }?);
        #[cfg(not(target_vendor = "apple"))]
        let pid = None;
        Ok(UCred { uid, gid, pid })
    }
}

/// A user id.
pub type uid_t = u32;
/// A group id.
pub type gid_t = u32;
/// A process id.
pub type pid_t = i32;

/// Reads a socket option.
///
/// # Safety
///
/// Every bit pattern must be a valid `T`.
#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
unsafe fn option<T>(socket: &Socket, level: libc::c_int, name: libc::c_int) -> io::Result<T> {
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    let mut size = size_of::<T>() as libc::socklen_t;
    let place = value.as_mut_ptr().cast();
    // SAFETY: the socket is open, and the call writes at most `size` bytes to `place`.
    if unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, place, &mut size) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: every byte is initialised, and the caller promises that any bytes will do.
    Ok(unsafe { value.assume_init() })
}
