//! Reading a suspended task's waits from any thread.
//!
//! The reader takes the task as a waker would, and suspends it again as a poll would, without polling it.
//! So polls pay nothing for being observable, and nobody waits for anybody.

use crate::TaskRef;
use crate::state::{AfterSuspend, AfterWake};
use crate::waits::{Millis, Note};

/// A suspended task that cannot run. A wake or an abort takes effect when this is dropped.
#[derive(Debug)]
pub struct Frozen<'a>(&'a TaskRef);

impl TaskRef {
    /// `None` unless the task is suspended, and not frozen already.
    #[inline]
    pub fn freeze(&self) -> Option<Frozen<'_>> {
        self.header().state.freeze().then(|| Frozen(self))
    }
}

impl Frozen<'_> {
    /// Shows `read` what the task waits for, in the order of its last poll.
    #[inline]
    pub fn waits<R>(&mut self, read: impl FnOnce(&[Note]) -> R) -> R {
        // SAFETY: we have frozen it (rule 7). It is current on no thread, so `read` cannot reach it.
        unsafe { self.0.0.with_waits(|mut waits| waits.read(read)) }
    }

    /// Whether a timer may wake the task.
    pub fn has_timer(&mut self, now: Millis) -> bool {
        // SAFETY: we have frozen it (rule 7).
        unsafe { self.0.0.with_waits(|mut waits| waits.has_timer(now)) }
    }
}

impl Drop for Frozen<'_> {
    #[inline]
    fn drop(&mut self) {
        if let AfterSuspend::Requeue = self.0.header().state.suspend(false) {
            // SAFETY: we made it active, as a wake does, and hold a reference throughout.
            unsafe { self.0.0.after_wake(AfterWake::Schedule) };
        }
    }
}
