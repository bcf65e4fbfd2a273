//! Reading a suspended task's waits from any thread.
//!
//! The reader takes the task as a waker would, and suspends it again as a poll would, without polling it.
//! So polls pay nothing for being observable, and nobody waits for anybody.

use crate::TaskRef;
use crate::state::{AfterSuspend, AfterWake};
use crate::waits::{Millis, Suspension};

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
    /// Shows `read` the notes alone.
    #[cfg(all(test, filch_loom))]
    pub(crate) fn waits<R>(&mut self, read: impl FnOnce(&[crate::waits::Note]) -> R) -> R {
        self.read(Millis(0), 0, |suspension| read(suspension.notes))
    }

    /// Shows `read` what the task waits for. Every reference to it counts as a waker, other than its run
    /// reference, its `JoinHandle`, the one that froze it, and so many that `other_readers` are known to have.
    #[inline]
    pub fn read<R>(
        &mut self,
        now: Millis,
        other_readers: usize,
        read: impl FnOnce(Suspension<'_>) -> R,
    ) -> R {
        let wakers = self
            .0
            .header()
            .state
            .other_references()
            .saturating_sub(1 + other_readers);
        // SAFETY: we have frozen it (rule 7). It is current on no thread, so `read` cannot reach it.
        unsafe {
            (self.0.0).with_waits(|mut waits| {
                let hand_offs = waits.update_hand_offs(|hand_offs| hand_offs.clone());
                waits.suspension(now, wakers, &hand_offs, read)
            })
        }
    }

    /// Whether it has been woken or aborted since it was frozen.
    pub fn is_woken(&self) -> bool {
        self.0.header().state.is_notified()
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
