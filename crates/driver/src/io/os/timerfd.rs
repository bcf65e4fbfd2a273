//! Precise wake-ups on Linux, where mio rounds a time-out up to whole milliseconds.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;
use std::{io, mem, ptr};

use mio::unix::SourceFd;

use super::sources::INTERNAL;
use crate::time::Nanos;

/// A deadline further off than this is approached with epoll's own time-out, which costs no
/// system call. Most such timers are cancelled long before. The value is a guess.
const NEAR: Duration = Duration::from_millis(50);

/// Epoll may overshoot by this much for rounding, and by up to 0.5% for timer slack.
const ROUNDING: Duration = Duration::from_millis(2);
const SLACK_DIVISOR: u32 = 128;

/// Never read: each expiry is an edge of its own.
pub(super) struct TimerFd {
    fd: OwnedFd,
    set_for: Nanos,
}

impl TimerFd {
    pub(super) fn new(registry: &mio::Registry) -> io::Result<TimerFd> {
        let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
        // SAFETY: the call takes no pointer.
        let raw = unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, flags) };
        if raw < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is open, and nobody else has it.
        let fd = unsafe { OwnedFd::from_raw_fd(raw) };
        registry.register(&mut SourceFd(&raw), INTERNAL, mio::Interest::READABLE)?;
        Ok(TimerFd { fd, set_for: 0 })
    }

    /// Returns the time-out to give to epoll.
    pub(super) fn aim_at(&mut self, deadline: Nanos, now: Nanos) -> Duration {
        let left = Duration::from_nanos(deadline - now);
        if left > NEAR {
            return left - left / SLACK_DIVISOR - ROUNDING;
        }
        if mem::replace(&mut self.set_for, deadline) != deadline {
            // SAFETY: the structure holds only integers. Zero means that it does not repeat.
            let mut setting: libc::itimerspec = unsafe { mem::zeroed() };
            setting.it_value.tv_nsec = left.subsec_nanos() as _;
            // SAFETY: `setting` outlives the call, and the old setting may be null.
            unsafe { libc::timerfd_settime(self.fd.as_raw_fd(), 0, &setting, ptr::null_mut()) };
        }
        // Should the call have failed, this still ends the wait.
        left + ROUNDING
    }
}
