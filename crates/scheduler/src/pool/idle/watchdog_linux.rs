//! A timer that any thread sets and one waits on. It is a timerfd, so setting it wakes nobody.

#[path = "watchdog.rs"]
mod portable;

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::time::Duration;

use parking_lot::RwLock;

use crate::parker::Interrupt;

pub(super) struct Watchdog {
    /// `None` where a policy or a limit refuses them, and after shutdown.
    descriptors: RwLock<Option<Descriptors>>,
    portable: portable::Watchdog,
}

struct Descriptors {
    /// Never read: once it has fired it is set or cleared, and either makes it unready.
    timer: File,
    interrupts: File,
}

impl Watchdog {
    pub(super) fn new() -> Self {
        Self {
            descriptors: RwLock::new(Descriptors::open()),
            portable: portable::Watchdog::new(),
        }
    }

    /// Has it fire after `period`, which is under a second, or never.
    pub(super) fn set(&self, period: Option<Duration>) {
        let Some(Descriptors { timer, .. }) = &*self.descriptors.read() else {
            return self.portable.set(period);
        };
        // SAFETY: the structure holds only integers. Zero means never.
        let mut setting: libc::itimerspec = unsafe { std::mem::zeroed() };
        setting.it_value.tv_nsec = period.unwrap_or_default().subsec_nanos() as _;
        // SAFETY: `setting` outlives the call, and the old setting may be null.
        unsafe { libc::timerfd_settime(timer.as_raw_fd(), 0, &setting, std::ptr::null_mut()) };
    }

    /// Returns once it has fired, has been interrupted, or `limit` is over, and early for a signal.
    pub(super) fn wait(&self, limit: Option<Duration>) {
        let descriptors = self.descriptors.read();
        let Some(Descriptors { timer, interrupts }) = &*descriptors else {
            drop(descriptors);
            return self.portable.wait(limit);
        };
        let mut watched = [interrupts, timer].map(|file| libc::pollfd {
            fd: file.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        });
        let millis = limit.map_or(-1, |limit| {
            i32::try_from(limit.as_millis() + 1).unwrap_or(i32::MAX)
        });
        // SAFETY: the array outlives the call, and has this many entries.
        unsafe { libc::poll(watched.as_mut_ptr(), 2, millis) };
        if watched[0].revents != 0 {
            let _ = (&*interrupts).read(&mut [0; 8]);
        }
    }

    /// Nobody may be waiting.
    pub(super) fn close(&self) {
        self.descriptors.write().take();
        self.portable.close();
    }
}

impl Interrupt for Watchdog {
    fn interrupt(&self) {
        match self
            .descriptors
            .read()
            .as_ref()
            .map(|open| &open.interrupts)
        {
            Some(mut interrupts) => interrupts
                .write_all(&1_u64.to_ne_bytes())
                .expect("the runtime cannot wake its sentinel"),
            None => self.portable.interrupt(),
        }
    }
}

impl Descriptors {
    fn open() -> Option<Self> {
        // SAFETY: each is given a descriptor that has just been opened, or -1.
        let adopt = |raw| (raw >= 0).then(|| unsafe { File::from_raw_fd(raw) });
        Some(Self {
            // SAFETY: the call takes no pointer.
            timer: adopt(unsafe {
                libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC)
            })?,
            // SAFETY: nor does this one.
            interrupts: adopt(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) })?,
        })
    }
}
