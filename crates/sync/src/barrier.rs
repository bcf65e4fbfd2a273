//! [`Barrier`]: a count of arrivals, and an event that advances each time a group is full.

use std::fmt;
use std::sync::atomic::Ordering::AcqRel;

use crate::event::{Event, Snapshot};
use crate::operation::{Call, Kind};
use filch_core::resource_trace::{Attribute, Resource, ResourceType, Update};
use filch_core::sync::AtomicU64;

/// Holds tasks back until a given number have arrived. It can be used again and again.
pub struct Barrier {
    size: u64,
    arrivals: AtomicU64,
    /// Groups fill in order, so its version is never more than the number of full groups, whichever
    /// leader gets to it first.
    full: Event,
    resource: Resource,
}

impl Barrier {
    /// A barrier for groups of `n` tasks. Zero acts as one.
    #[inline]
    #[track_caller]
    pub fn new(n: usize) -> Barrier {
        let size = n.max(1) as u64;
        let attributes = [Attribute::Size(size), Attribute::Arrived(Update::Set(0))];
        Barrier {
            size,
            arrivals: AtomicU64::new(0),
            full: Event::new(),
            resource: Resource::new(ResourceType::Barrier, &attributes),
        }
    }

    /// Waits until the group is full. One of its members is told that it is the leader.
    ///
    /// # Cancel safety
    ///
    /// None: once it has been polled, it counts as arrived even if it is dropped.
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = BarrierWaitResult> {
        let call = Call::here(Kind::Barrier);
        let traced = self.resource.async_op("Barrier::wait", "poll");
        traced.trace(async move {
            self.resource.update(Attribute::Arrived(Update::Add(1)));
            // Ordering: a leader acquires what every earlier arrival did, and passes it on through `full`.
            let number = self.arrivals.fetch_add(1, AcqRel);
            if (number + 1).is_multiple_of(self.size) {
                self.full.advance().wake();
                return BarrierWaitResult(true);
            }
            let group = number / self.size;
            let has_passed = move |now: Snapshot| (now.version() > group).then_some(());
            self.full.until_uncharged(call, has_passed).await;
            BarrierWaitResult(false)
        })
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
