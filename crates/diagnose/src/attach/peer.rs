//! Which user is at the other end of a Unix socket.

use std::os::fd::RawFd;

#[cfg(any(target_os = "linux", target_os = "android"))]
pub(super) fn user(socket: RawFd) -> Option<libc::uid_t> {
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: all zeros is a valid `ucred`, and the pointers are to it and to its size.
    unsafe {
        let mut peer: libc::ucred = std::mem::zeroed();
        let place = (&raw mut peer).cast();
        (libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            place,
            &mut size,
        ) == 0)
            .then_some(peer.uid)
    }
}

#[cfg(any(target_os = "illumos", target_os = "solaris"))]
pub(super) fn user(socket: RawFd) -> Option<libc::uid_t> {
    let mut peer = std::ptr::null_mut();
    // SAFETY: given null, the call allocates the credentials, which are freed after their one use.
    unsafe {
        (libc::getpeerucred(socket, &mut peer) == 0).then(|| {
            let user = libc::ucred_geteuid(peer);
            libc::ucred_free(peer);
            user
        })
    }
}

/// Where the system has no way to ask, nobody is let in.
#[cfg(not(any(
    target_os = "linux",
    target_os = "android",
    target_os = "illumos",
    target_os = "solaris"
)))]
pub(super) fn user(_socket: RawFd) -> Option<libc::uid_t> {
    #[cfg(any(
        target_vendor = "apple",
        target_os = "dragonfly",
        target_os = "freebsd",
        target_os = "netbsd",
        target_os = "openbsd"
    ))]
    {
        let (mut user, mut group) = (0, 0);
        // SAFETY: the pointers are to locals.
        if unsafe { libc::getpeereid(_socket, &mut user, &mut group) } == 0 {
            return Some(user);
        }
    }
    None
}
