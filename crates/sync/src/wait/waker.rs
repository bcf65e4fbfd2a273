//! Storing a waker under a lock, without running its code there.

use std::mem;
use std::task::Waker;

use filch_core::clone_task_waker;
use filch_core::waits::Age;

/// Make it before taking the lock, so that it is dropped after the lock is released.
pub(crate) struct WakerSource<'a> {
    waker: &'a Waker,
    /// A clone made in advance, and afterwards the waker that it replaced.
    spare: Option<Waker>,
}

impl<'a> WakerSource<'a> {
    #[inline(always)]
    pub(crate) fn new(waker: &'a Waker) -> Self {
        Self { waker, spare: None }
    }

    /// Has `slot` wake the caller, and says whether somebody was waiting there before.
    ///
    /// `None` if that takes a clone of a waker that is not a task's. The caller must then unlock,
    /// [`prepare`](Self::prepare), and start again.
    #[inline(always)]
    pub(crate) fn store_in(&mut self, slot: &mut Option<Waker>) -> Option<Age> {
        match slot {
            Some(old) => self.replace(old).then_some(Age::Continued),
            None => {
                slot.get_or_insert(self.take_clone()?);
                Some(Age::New)
            }
        }
    }

    /// The same for a slot that is full. At most once for each source.
    #[inline(always)]
    pub(crate) fn replace(&mut self, old: &mut Waker) -> bool {
        if !old.will_wake(self.waker) {
            let Some(new) = self.take_clone() else {
                return false;
            };
            self.spare = Some(mem::replace(old, new));
        }
        true
    }

    #[inline(always)]
    pub(crate) fn prepare(&mut self) {
        self.spare = Some(self.waker.clone());
    }

    /// The waker that was last replaced, or else one that was prepared in vain.
    pub(crate) fn into_spare(self) -> Option<Waker> {
        self.spare
    }

    #[inline(always)]
    fn take_clone(&mut self) -> Option<Waker> {
        clone_task_waker(self.waker).or_else(|| self.spare.take())
    }
}
