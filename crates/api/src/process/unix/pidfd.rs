//! A descriptor that becomes readable when one child exits. Only Linux has it, since 5.3.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Child;
use std::task::{Context, Poll, Waker};

use filch_driver::{Direction, Driver, Interest, Registration};

#[derive(Debug)]
pub(super) struct Pidfd(Registration<OwnedFd>);

impl Pidfd {
    /// `child` must not have been reaped, or its id may be another's.
    pub(super) fn new(child: &Child, driver: &Driver) -> Option<Pidfd> {
        let registration = driver.register(open(child)?, Interest::READABLE);
        registration.ok().map(Pidfd)
    }

    pub(super) fn poll(&self, waker: &Waker) -> Poll<io::Result<()>> {
        // While a debugger holds on to the child, it has exited and cannot be reaped. Another event
        // comes when it can.
        (self.0)
            .poll_ready(&mut Context::from_waker(waker), Direction::Read)
            .map_ok(|event| self.0.clear(event))
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
fn open(child: &Child) -> Option<OwnedFd> {
    use std::os::fd::{FromRawFd, RawFd};

    // SAFETY: the call takes no pointer. Its descriptor is closed on exec.
    let number = unsafe { libc::syscall(libc::SYS_pidfd_open, child.id() as libc::c_long, 0) };
    if number < 0 {
        return None;
    }
    // SAFETY: the descriptor is open, and nobody else has it.
    let pidfd = unsafe { OwnedFd::from_raw_fd(number as RawFd) };
    leaves_room(number as usize).then_some(pidfd)
}

/// Whether `number` is in the first three quarters of what the process may open. Every lower one is
/// in use, and waiting can do without a descriptor, so it leaves the last to the program.
#[cfg(all(target_os = "linux", not(miri)))]
fn leaves_room(number: usize) -> bool {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    /// The limit is asked for once for so many neighbouring numbers. So if the program lowers it,
    /// at most these are taken in spite of that.
    const GROUP: usize = 16;
    /// The latest group that was found to be wholly within bounds. Ordering: it publishes nothing.
    static CLEARED: AtomicUsize = AtomicUsize::new(usize::MAX);

    let group = number / GROUP;
    if CLEARED.load(Relaxed) == group {
        return true;
    }
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let bound = usize::try_from(limit.rlim_cur / 4 * 3).unwrap_or(usize::MAX);
    if group < bound / GROUP {
        CLEARED.store(group, Relaxed);
    }
    number < bound
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn open(_: &Child) -> Option<OwnedFd> {
    None
}
