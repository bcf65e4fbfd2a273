//! Storing a waker under a lock, without running its code there.

use std::task::Waker;

use filch_core::current;

/// Make it before taking the lock, so that it is dropped after the lock is released.
pub(crate) struct WakerSource<'a> {
    waker: &'a Waker,
    /// A clone made in advance, and afterwards the waker that it replaced.
    spare: Option<Waker>,
}

impl<'a> WakerSource<'a> {
    /// Cloning a filch task's waker only counts a reference, so it can be left until it is needed.
    #[inline]
    pub(crate) fn new(waker: &'a Waker) -> Self {
        let spare = (!current::is_own_waker(waker)).then(|| waker.clone());
        Self { waker, spare }
    }

    /// Has `slot` wake the caller. At most once for each source.
    #[inline]
    pub(crate) fn store_in(&mut self, slot: &mut Option<Waker>) {
        if !slot.as_ref().is_some_and(|old| old.will_wake(self.waker)) {
            let new = self.spare.take().unwrap_or_else(|| self.waker.clone());
            self.spare = slot.replace(new);
        }
    }
}
