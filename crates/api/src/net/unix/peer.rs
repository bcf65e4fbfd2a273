//! Asking each system for the credentials at the other end of a Unix stream.

use std::io;
use std::os::fd::AsRawFd;

use socket2::Socket;

use super::UCred;

cfg_if::cfg_if! {
    if #[cfg(any(
        target_os = "android",
        target_os = "cygwin",
        target_os = "haiku",
        target_os = "linux",
        target_os = "openbsd",
        target_os = "redox"
    ))] {
        pub(super) fn credentials(socket: &Socket) -> io::Result<UCred> {
            #[cfg(target_os = "openbsd")]
            use libc::sockpeercred as Answer;
            #[cfg(not(target_os = "openbsd"))]
            use libc::ucred as Answer;

            // SAFETY: the structure is three integers.
            let Answer { pid, uid, gid } =
                unsafe { option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED) }?;
            Ok(UCred { uid, gid, pid: Some(pid) })
        }
    } else if #[cfg(any(target_os = "illumos", target_os = "solaris"))] {
        pub(super) fn credentials(socket: &Socket) -> io::Result<UCred> {
            let mut answer = std::ptr::null_mut();
            // SAFETY: the socket is open. Given a null pointer to fill, the call allocates its answer.
            check(unsafe { libc::getpeerucred(socket.as_raw_fd(), &mut answer) })?;
            // SAFETY: the call succeeded, so the answer is valid until it is freed, which is its last use.
            let (uid, gid, pid) = unsafe {
                let ids = (
                    libc::ucred_geteuid(answer),
                    libc::ucred_getegid(answer),
                    libc::ucred_getpid(answer),
                );
                libc::ucred_free(answer);
                ids
            };
            // The id is -1 if the peer is in a zone that this process cannot see.
            Ok(UCred { uid, gid, pid: (pid >= 0).then_some(pid) })
        }
    } else if #[cfg(any(
        target_os = "aix",
        target_os = "dragonfly",
        target_os = "freebsd",
        target_os = "netbsd",
        target_os = "nto",
        target_vendor = "apple"
    ))] {
        pub(super) fn credentials(socket: &Socket) -> io::Result<UCred> {
            let (mut uid, mut gid) = (0, 0);
            // SAFETY: the socket is open, and both pointers are to live integers.
            check(unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) })?;
            Ok(UCred { uid, gid, pid: process(socket)? })
        }

        #[cfg(target_vendor = "apple")]
        fn process(socket: &Socket) -> io::Result<Option<libc::pid_t>> {
            // SAFETY: a process id is an integer.
            unsafe { option(socket, libc::SOL_LOCAL, libc::LOCAL_PEEREPID) }.map(Some)
        }

        #[cfg(target_os = "freebsd")]
        fn process(socket: &Socket) -> io::Result<Option<libc::pid_t>> {
            // SAFETY: the structure holds integers, and a union of an integer and a raw pointer.
            let answer: libc::xucred = unsafe { option(socket, SOL_LOCAL, libc::LOCAL_PEERCRED) }?;
            // SAFETY: `option` initialises every byte, and any bytes are a process id.
            let pid = unsafe { answer.cr_pid__c_anonymous_union.cr_pid };
            // Kernels before version 13 leave the field zero.
            Ok((pid != 0).then_some(pid))
        }

        #[cfg(target_os = "netbsd")]
        fn process(socket: &Socket) -> io::Result<Option<libc::pid_t>> {
            // SAFETY: the structure is three integers.
            let answer: libc::unpcbid = unsafe { option(socket, SOL_LOCAL, libc::LOCAL_PEEREID) }?;
            Ok(Some(answer.unp_pid))
        }

        #[cfg(any(target_os = "aix", target_os = "dragonfly", target_os = "nto"))]
        fn process(_: &Socket) -> io::Result<Option<libc::pid_t>> {
            Ok(None)
        }

        /// The level of a Unix socket's own options, which the libc crate does not name for NetBSD.
        #[cfg(any(target_os = "freebsd", target_os = "netbsd"))]
        const SOL_LOCAL: libc::c_int = 0;
    } else {
        pub(super) fn credentials(_: &Socket) -> io::Result<UCred> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }
}

/// Reads a socket option.
///
/// # Safety
///
/// Every bit pattern must be a valid `T`.
#[allow(dead_code, reason = "some systems have a call of their own instead")]
unsafe fn option<T>(socket: &Socket, level: libc::c_int, name: libc::c_int) -> io::Result<T> {
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    let mut size = size_of::<T>() as libc::socklen_t;
    let place = value.as_mut_ptr().cast();
    // SAFETY: the socket is open, and the call writes at most `size` bytes to `place`.
    check(unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, place, &mut size) })?;
    // SAFETY: every byte is initialised, and the caller promises that any bytes will do.
    Ok(unsafe { value.assume_init() })
}

fn check(returned: libc::c_int) -> io::Result<()> {
    match returned {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
