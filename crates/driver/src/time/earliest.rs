//! The time by which the first timer of any shard must fire, in one word, so that asking whether a timer
//! is due costs the same on 64 workers as on one.
//!
//! Arming lowers its shard's time and then this one. Only the turning thread raises it: it sets the word
//! to never, reads every shard, and lowers it again. Both sides update the word, so the turning thread
//! either reads the shard after the arming, or leaves the arming's value in place.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use super::{NEVER, Nanos};
use filch_core::sync::{AtomicU64, AtomicUsize};

#[repr(align(128))]
pub(super) struct Earliest {
    time: AtomicU64,
    /// The shard that the time most likely came from.
    ///
    /// Ordering: none; a wrong one only has every shard read.
    shard: AtomicUsize,
}

impl Default for Earliest {
    fn default() -> Self {
        Earliest {
            time: AtomicU64::new(NEVER),
            shard: AtomicUsize::new(0),
        }
    }
}

impl Earliest {
    #[inline]
    pub(super) fn time(&self) -> Nanos {
        // Ordering: exact after the doorbell's fence, and otherwise a hint.
        self.time.load(Relaxed)
    }

    pub(super) fn shard(&self) -> usize {
        self.shard.load(Relaxed)
    }

    pub(super) fn lower(&self, time: Nanos, shard: usize) {
        // Ordering: Release pairs with `recompute`, and shows the shard's new time.
        if time < self.time.fetch_min(time, Release) {
            self.shard.store(shard, Relaxed);
        }
    }

    /// `shard_times` must read each shard only as it is iterated.
    pub(super) fn recompute(&self, shard_times: impl Iterator<Item = Nanos>) {
        // Ordering: Acquire pairs with `lower`.
        self.time.swap(NEVER, AcqRel);
        if let Some((time, shard)) = shard_times.zip(0..).min() {
            self.lower(time, shard);
        }
    }
}
