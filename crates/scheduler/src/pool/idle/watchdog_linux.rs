//! A timer that any thread sets and one waits on. It is a timerfd, so setting it wakes nobody.
//!
//! Descriptors are the program's to spend. So it is the portable timer until it is [told](Watchdog::take_descriptors)
//! otherwise, and in all but a few pools of a process.

#[path = "watchdog.rs"]
mod portable;

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

const MOST_WITH_DESCRIPTORS: usize = 16;

/// How many [`Descriptors`] there are. Ordering: none; it only counts.
static WITH_DESCRIPTORS: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Watchdog {
    /// `None` at first, where a policy or a limit refuses them, and after shutdown.
    descriptors: RwLock<Option<Descriptors>>,
    /// False once it has tried, or is closed. It is locked for either.
    may_take_descriptors: Mutex<bool>,
    portable: portable::Watchdog,
}

struct Descriptors {
    /// Never read: once it has fired it is set or cleared, and either makes it unready.
    timer: File,
    /// Readable once it is closing.
    closing: File,
}

impl Watchdog {
    pub(super) fn new() -> Self {
        Self {
            descriptors: RwLock::new(None),
            may_take_descriptors: Mutex::new(true),
            portable: portable::Watchdog::new(),
        }
    }

    /// Becomes a timerfd if it can. It is then not set.
    pub(super) fn take_descriptors(&self) {
        let mut may_take = self.may_take_descriptors.lock();
        if std::mem::take(&mut *may_take)
            && let Some(descriptors) = Descriptors::open()
        {
            *self.descriptors.write() = Some(descriptors);
            self.portable.close();
        }
    }

    /// Has it fire after `period`, which is under a second, or never.
    pub(super) fn set(&self, period: Option<Duration>) {
        match &*self.descriptors.read() {
            Some(Descriptors { timer, .. }) => set_timer(timer, period),
            None => self.portable.set(period),
        }
    }

    /// Returns true once it has fired, and early for a signal; or false once it is closed.
    pub(super) fn wait(&self) -> bool {
        let descriptors = self.descriptors.read();
        let Some(Descriptors { timer, closing }) = &*descriptors else {
            drop(descriptors);
            return self.portable.wait() || self.descriptors.read().is_some();
        };
        let mut watched = [closing, timer].map(|file| libc::pollfd {
            fd: file.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        });
        // SAFETY: the array outlives the call, and has this many entries.
        unsafe { libc::poll(watched.as_mut_ptr(), 2, -1) };
        watched[0].revents == 0
    }

    pub(super) fn close(&self) {
        *self.may_take_descriptors.lock() = false;
        self.portable.close();
        if let Some(Descriptors { closing, .. }) = &*self.descriptors.read() {
            let written = (&*closing).write_all(&1_u64.to_ne_bytes());
            written.expect("the runtime cannot wake its sentinel");
        }
        self.descriptors.write().take();
    }
}

impl Descriptors {
    fn open() -> Option<Self> {
        // SAFETY: each is given a descriptor that has just been opened, or -1.
        let adopt = |raw| (raw >= 0).then(|| unsafe { File::from_raw_fd(raw) });
        if WITH_DESCRIPTORS.load(Relaxed) >= MOST_WITH_DESCRIPTORS {
            return None;
        }
        let opened = Self {
            // SAFETY: the call takes no pointer.
            timer: adopt(unsafe {
                libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC)
            })?,
            // SAFETY: nor does this one.
            closing: adopt(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) })?,
        };
        WITH_DESCRIPTORS.fetch_add(1, Relaxed);
        Some(opened)
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        WITH_DESCRIPTORS.fetch_sub(1, Relaxed);
    }
}

fn set_timer(timer: &File, after: Option<Duration>) {
    // SAFETY: the structure holds only integers. Zero means never.
    let mut setting: libc::itimerspec = unsafe { std::mem::zeroed() };
    setting.it_value.tv_nsec = after.unwrap_or_default().subsec_nanos() as _;
    // SAFETY: `setting` outlives the call, and the old setting may be null.
    unsafe { libc::timerfd_settime(timer.as_raw_fd(), 0, &setting, std::ptr::null_mut()) };
}
