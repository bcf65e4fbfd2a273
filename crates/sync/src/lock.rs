//! The lock under every channel and queue: parking_lot's mutex, with a pause before it waits.
//!
//! Its sections are a few dozen instructions long. A thread that finds it taken stays away for a while
//! before it looks again. The other core then makes a run of operations in its own cache, where taking turns
//! would cost a miss for each.
//!
//! It is not fair. The order that a channel or lock promises is that of its queue, which is under this lock.

use filch_core::sync::Mutex;
pub(crate) use filch_core::sync::MutexGuard as LockGuard;

/// A thread stays away for this many spin hints, about 3 µs. Measured: with 16, `semaphore` takes a third longer.
const PAUSE: u32 = 128;
/// After this many pauses it takes the holder to be preempted, and waits.
const PAUSES: u32 = 3;

/// A lock that is not poisoned.
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> LockGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> LockGuard<'_, T> {
        let after_a_pause = |_| {
            (0..PAUSE).for_each(|_| std::hint::spin_loop());
            self.0.try_lock()
        };
        ((0..PAUSES).find_map(after_a_pause)).unwrap_or_else(|| self.0.lock())
    }
}
