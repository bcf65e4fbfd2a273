//! [`Barrier`]: a count of arrivals, and an event that advances each time it is full.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::event::Event;
use crate::operation::Kind;
use crate::primitives::Lock;

/// Holds tasks back until a given number have arrived. It can be used again and again.
pub struct Barrier {
    size: usize,
    arrived: Lock<usize>,
    /// Advances only under the lock on `arrived`.
    full: Event,
}

impl UnwindSafe for Barrier {}
impl RefUnwindSafe for Barrier {}

impl Barrier {
    /// A barrier for groups of `n` tasks. Zero acts as one.
    pub fn new(n: usize) -> Barrier {
        Barrier {
            size: n.max(1),
            arrived: Lock::new(0),
            full: Event::new(),
        }
    }

    /// Waits until the group is full. One of its members is told that it is the leader.
    ///
    /// # Cancel safety
    ///
    /// None: once it has been polled, it counts as arrived even if it is dropped.
    pub async fn wait(&self) -> BarrierWaitResult {
        let Some(group) = self.arrive() else {
            return BarrierWaitResult(true);
        };
        let passed = (self.full).until(Kind::Barrier, move |now| {
            (now.version() != group).then_some(())
        });
        passed.await;
        BarrierWaitResult(false)
    }

    /// The number of the group to wait for, or `None` if this arrival fills it.
    fn arrive(&self) -> Option<u64> {
        let mut arrived = self.arrived.lock();
        *arrived += 1;
        if *arrived < self.size {
            return Some(self.full.now().version());
        }
        *arrived = 0;
        let change = self.full.advance();
        drop(arrived);
        change.wake();
        None
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Barrier").field("n", &self.size)).finish_non_exhaustive()
    }
}

/// What [`Barrier::wait`] returns.
#[derive(Debug, Clone)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for exactly one task of each group.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}
