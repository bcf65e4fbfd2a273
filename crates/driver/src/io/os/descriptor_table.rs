//! Growing the process's table of descriptors ahead of need.
//!
//! Linux doubles the table as it fills. Once a process has a second thread, each doubling waits for an
//! RCU grace period, which stalls the worker that opened the socket for 10 to 20 ms.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// 128 KiB of the kernel's memory. Past it, doublings are rare.
const MOST_DESCRIPTORS: libc::rlim_t = 1 << 14;

/// Makes room for as many descriptors as the limit allows, by briefly using the last. It does nothing if the process
/// has other threads, which would make this slow too. If it fails, the table just grows later.
pub(crate) fn grow() {
    /// Ordering: none; a second try would only waste time.
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    /// A folder has two links, and one for each folder in it.
    const LINKS_WITH_ONE_THREAD: u64 = 3;

    let is_alone = |threads: &std::fs::File| {
        (threads.metadata()).is_ok_and(|threads| threads.nlink() == LINKS_WITH_ONE_THREAD)
    };
    let threads = (!HAS_TRIED.swap(true, Relaxed)).then(|| std::fs::File::open("/proc/self/task"));
    let Some(any) = threads.and_then(Result::ok).filter(is_alone) else {
        return;
    };
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` outlives the call.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let last = limit.rlim_cur.min(MOST_DESCRIPTORS).saturating_sub(1) as libc::c_int;
    // SAFETY: the call takes no pointer, and replaces no open descriptor.
    let copy = unsafe { libc::fcntl(any.as_raw_fd(), libc::F_DUPFD_CLOEXEC, last) };
    if copy >= 0 {
        // SAFETY: the descriptor is open, and nobody else has it.
        drop(unsafe { OwnedFd::from_raw_fd(copy) });
    }
}
