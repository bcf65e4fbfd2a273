//! Waiting for the tasks of a scope to let go of what they borrow.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use filch_core::sync::AtomicUsize;

use crate::block_on::wait_aside;
use crate::parker::Parker;

/// Counts guards, and lets one thread wait until none is left.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Latch {
    guards: AtomicUsize,
    waiter: Parker,
}

/// Holds a [`Latch`] shut. It keeps the latch alive, since the waiter may be gone by the time that it
/// has been unparked.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct LatchGuard(Arc<Latch>);

impl Latch {
    /// Runs `body` with a new latch, where it is safe to [`wait`](Self::wait).
    ///
    /// # Panics
    ///
    /// As [`block_on`](crate::block_on()) does, and before `body` is called.
    #[track_caller]
    pub fn with<R>(body: impl FnOnce(Arc<Self>) -> R) -> R {
        wait_aside(|| body(Arc::default()))
    }

    /// A new guard. The caller must be the waiter, or be covered by a guard itself.
    pub fn guard(self: &Arc<Self>) -> LatchGuard {
        // Ordering: none; the count cannot reach zero before this, for the reason above.
        self.guards.fetch_add(1, Relaxed);
        LatchGuard(self.clone())
    }

    /// Returns once every guard has been dropped. It cannot unwind.
    pub fn wait(&self) {
        // Ordering: Acquire pairs with each guard's Release, and shows everything done before its drop.
        while self.guards.load(Acquire) != 0 {
            self.waiter.park(None);
        }
    }
}

impl Drop for LatchGuard {
    fn drop(&mut self) {
        // Ordering: pairs with `wait`.
        if self.0.guards.fetch_sub(1, Release) == 1 {
            self.0.waiter.unpark();
        }
    }
}
