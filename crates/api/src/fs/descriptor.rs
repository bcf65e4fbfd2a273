//! An open file, what is known about it, and its transfers whose futures were dropped.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::task::Context;

use parking_lot::Mutex;

use super::cached_read::{end_is_reliable, read_cached, spend_budget};
use super::stream::is_stream;
use super::transfer::Transfer;
use crate::io::ReadBuf;
use crate::runtime::context::is_simulated;

/// After a miss, so many reads in a row must be over at once before the cache is tried first again. One
/// would not do: a fast device can finish a read before its submission returns.
const HITS_TO_WARM_UP: u8 = 16;

pub(super) struct Descriptor {
    pub(super) std: Arc<File>,
    pub(super) is_stream: bool,
    /// It is open with `O_DIRECT`.
    pub(super) is_direct: bool,
    is_append: bool,
    /// Whether a read can be told not to wait. Cleared for good once the system refuses.
    ///
    /// Ordering: this and the next are hints, on which a stale answer costs time.
    can_read_cached: AtomicBool,
    /// Not zero while reads have lately had to wait: see [`HITS_TO_WARM_UP`]. A look at the cache would
    /// start such a read by itself, which costs more than starting it with others through the ring.
    coldness: AtomicU8,
    /// Something may be under way that a positional operation has to wait for.
    ///
    /// Ordering: it is cleared only under both the file's lock and that of `abandoned`, and set under
    /// one of them. The caller's own order of operations makes the store visible where it must be.
    /// Clearing pairs with `is_unsettled`, so that what was waited for happens before.
    is_unsettled: AtomicBool,
    abandoned: Mutex<Vec<Transfer>>,
}

impl Descriptor {
    pub(super) fn new(std: File) -> Self {
        let is_stream = is_stream(&std);
        let (is_direct, is_append) = direct_and_append_flags(&std);
        let is_direct = is_direct && !is_stream;
        Self {
            std: Arc::new(std),
            is_stream,
            is_direct,
            is_append,
            can_read_cached: AtomicBool::new(!is_stream && !is_direct),
            coldness: AtomicU8::new(0),
            is_unsettled: AtomicBool::new(false),
            abandoned: Mutex::default(),
        }
    }

    /// Whether the ring can do a read without a helper thread in the kernel, which would be no cheaper
    /// than one of ours.
    pub(super) fn reads_on_ring(&self) -> bool {
        self.is_direct || self.can_read_cached.load(Relaxed)
    }

    /// The same for a write. One that appends could not be repeated after a failure of the ring.
    pub(super) fn writes_on_ring(&self) -> bool {
        self.is_direct && !self.is_append
    }

    pub(super) fn note_read(&self, was_cached: bool) {
        let before = self.coldness.load(Relaxed);
        self.set_coldness(match was_cached {
            true => before.saturating_sub(1),
            false => HITS_TO_WARM_UP,
        });
    }

    pub(super) fn assume_warm(&self) {
        self.set_coldness(0);
    }

    pub(super) fn is_cold(&self) -> bool {
        self.coldness.load(Relaxed) > 0
    }

    fn set_coldness(&self, coldness: u8) {
        // Tasks on many cores may share the file, so this writes only if it has to.
        if self.coldness.load(Relaxed) != coldness {
            self.coldness.store(coldness, Relaxed);
        }
    }

    /// Tries to serve a read on the spot, at `offset` or else at the file's position. What is cached
    /// is not up to a simulation's seed.
    pub(super) fn try_read_cached(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
        wanted: usize,
        offset: Option<u64>,
    ) -> bool {
        if !self.can_read_cached.load(Relaxed) || is_simulated() {
            return false;
        }
        match read_cached(&self.std, buffer, wanted, offset) {
            Ok(count) => {
                spend_budget(cx, count);
                count > 0 || end_is_reliable()
            }
            Err(error) => {
                match is_passing(&error) {
                    true => self.note_read(false),
                    false => self.can_read_cached.store(false, Relaxed),
                }
                false
            }
        }
    }

    pub(super) fn is_unsettled(&self) -> bool {
        self.is_unsettled.load(Acquire)
    }

    pub(super) fn mark_unsettled(&self) {
        self.is_unsettled.store(true, Relaxed);
    }

    /// For the holder of the file's lock, once it has waited for all that it knows of.
    pub(super) fn mark_settled(&self) {
        let abandoned = self.abandoned.lock();
        (self.is_unsettled).store(!abandoned.is_empty(), Release);
    }

    /// Keeps a transfer whose future was dropped, if later operations must wait for it.
    pub(super) fn abandon(&self, transfer: Transfer) {
        if transfer.holds_up_others() {
            let mut abandoned = self.abandoned.lock();
            self.mark_unsettled();
            abandoned.push(transfer);
        }
    }

    /// Moves the abandoned transfers to `taken`, for whoever is to wait for them.
    pub(super) fn take_abandoned(&self, taken: &mut Vec<Transfer>) {
        taken.append(&mut self.abandoned.lock());
    }
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Whether `file` is open with `O_DIRECT`, and whether with `O_APPEND`. Only the ring and cached reads care.
#[cfg(all(target_os = "linux", not(miri)))]
fn direct_and_append_flags(file: &File) -> (bool, bool) {
    // SAFETY: the call takes no pointer.
    let flags = unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(file), libc::F_GETFL) };
    (flags & libc::O_DIRECT != 0, flags & libc::O_APPEND != 0)
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn direct_and_append_flags(_: &File) -> (bool, bool) {
    (false, false)
}
