//! What the system knows of a thread.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use filch_core::sync::plain::AtomicU64;

use crate::PerProcess;

/// A number that no other live thread of the process has. On Linux it is the system's id of the thread.
#[inline]
pub fn this_thread() -> u32 {
    /// Its address changes at a fork, as the id of the thread that forks does.
    static PROCESS: PerProcess<u8> = PerProcess::new();
    thread_local!(static ID: Cell<(usize, u32)> = const { Cell::new((0, 0)) });
    let process = std::ptr::from_ref(PROCESS.get()).addr();
    if ID.get().0 != process {
        ID.set((process, os::new_id()));
    }
    ID.get().1
}

/// A number that is not zero, and that no other thread of the process has ever had.
#[inline]
pub(super) fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    // Ordering: none; only uniqueness matters.
    thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Relaxed));
    NUMBER.with(|number| *number)
}

/// The CPU time that the thread with this id has used, where the system says.
pub fn cpu_time(thread: u32) -> Option<Duration> {
    os::cpu_time(thread)
}

#[cfg(all(target_os = "linux", not(miri)))]
mod os {
    use std::time::Duration;

    pub(super) fn new_id() -> u32 {
        // SAFETY: it takes no arguments, and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as u32 }
    }

    pub(super) fn cpu_time(thread: u32) -> Option<Duration> {
        /// The low bits of the id of a clock that counts one thread's time on a core.
        const OF_A_THREAD: libc::clockid_t = 6;
        let clock = (!thread << 3).cast_signed() | OF_A_THREAD;
        // SAFETY: all zeros is a valid `timespec`, and the pointer is to that local.
        let time = unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            (libc::clock_gettime(clock, &mut time) == 0).then_some(time)?
        };
        Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod os {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    pub(super) fn new_id() -> u32 {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        // Ordering: none; only uniqueness matters.
        NEXT.fetch_add(1, Relaxed)
    }

    pub(super) fn cpu_time(_: u32) -> Option<std::time::Duration> {
        None
    }
}
