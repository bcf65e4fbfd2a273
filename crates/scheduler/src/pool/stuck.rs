//! Finding workers that are stuck in a poll, and taking their tasks.
//!
//! A worker's heart beats at each timed tick, and when it wakes. Busy runners look for hearts that have
//! stopped at their own ticks, and searchers as they start. If there is neither, the `sentinel` makes one.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use filch_core::Runnable;
use filch_core::sync::AtomicU64;

use super::queues::Peer;
use crate::clock::{Instant, nanos_since_start};
use crate::tuning::{BATCH, SLICE, STUCK_AFTER, USES_TIMEOUTS};

/// When a worker was last between two polls, in nanoseconds, or that it is parked.
///
/// Ordering: none. A worker beats before it pushes, so the fences of `idle` that show a push show this too.
pub(super) struct Heartbeat(AtomicU64);

const PARKED: u64 = u64::MAX;
/// In the place of the last nanosecond: the worker has turned to bulk work since.
const IN_BULK: u64 = 1;

impl Heartbeat {
    pub(super) fn beat(&self, now: Instant) {
        self.0.store(nanos_since_start(now) & !IN_BULK, Relaxed);
    }

    #[inline]
    pub(super) fn turn_to_bulk(&self) {
        let last = self.last();
        if last & IN_BULK == 0 {
            self.0.store(last | IN_BULK, Relaxed);
        }
    }

    /// The worker's slot and deques are empty, and stay so until its next beat.
    pub(super) fn park(&self) {
        self.0.store(PARKED, Relaxed);
    }

    pub(super) fn is_parked(&self) -> bool {
        self.last() == PARKED
    }

    pub(super) fn is_serving_light_tasks(&self) -> bool {
        self.last() & IN_BULK == 0
    }

    /// Whether the worker has been awake for this long without a beat.
    pub(super) fn has_stopped_for(&self, time: Duration, now: Instant) -> bool {
        nanos_since_start(now).saturating_sub(self.last()) >= time.as_nanos() as u64
    }

    fn last(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self(AtomicU64::new(PARKED))
    }
}

/// One runner's knowledge of who is stuck.
pub(super) struct StuckDetector {
    next_scan: Instant,
    rescues_left: usize,
    /// The index and last heartbeat of each stuck worker that may still have tasks.
    stuck: VecDeque<(usize, u64)>,
}

impl StuckDetector {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            next_scan: now,
            rescues_left: 0,
            stuck: VecDeque::new(),
        }
    }

    /// Notes which workers are stuck with tasks waiting, unless it did so lately. The caller's own heart
    /// must have just beaten.
    pub(super) fn scan_if_due(&mut self, peers: &[Peer], now: Instant) {
        if !USES_TIMEOUTS || now < self.next_scan {
            return;
        }
        (self.next_scan, self.rescues_left) = (now + SLICE, BATCH);
        (self.stuck).retain(|&(index, beat)| {
            peers[index].shared.heartbeat.last() == beat && peers[index].len() > 0
        });
        for (index, peer) in peers.iter().enumerate() {
            let (heartbeat, beat) = (&peer.shared.heartbeat, peer.shared.heartbeat.last());
            if heartbeat.has_stopped_for(STUCK_AFTER, now)
                && peer.len() > 0
                && !self.stuck.contains(&(index, beat))
            {
                self.stuck.push_front((index, beat));
            }
        }
    }

    /// Whether a runner that has tasks of its own should [`rescue`](Self::rescue) one too.
    #[inline]
    pub(super) fn rescue_is_due(&self) -> bool {
        self.has_any() && self.rescues_left > 0
    }

    #[inline]
    pub(super) fn has_any(&self) -> bool {
        !self.stuck.is_empty()
    }

    /// Whether `test` holds for a worker that is still stuck.
    #[inline]
    pub(super) fn any(&self, peers: &[Peer], test: fn(&Peer) -> bool) -> bool {
        (self.stuck.iter()).any(|&(index, beat)| {
            peers[index].shared.heartbeat.last() == beat && test(&peers[index])
        })
    }

    /// Takes one task from a worker that is still stuck, to be run at once. Moved to the back of our own
    /// queue instead, tasks could be passed from one slow worker to the next for ever.
    pub(super) fn rescue(
        &mut self,
        peers: &[Peer],
        take: fn(&Peer) -> Option<Runnable>,
    ) -> Option<Runnable> {
        let task = (0..self.stuck.len()).find_map(|_| {
            let (index, beat) = self.stuck[0];
            self.stuck.rotate_left(1);
            (peers[index].shared.heartbeat.last() == beat).then(|| take(&peers[index]))?
        })?;
        self.rescues_left = self.rescues_left.saturating_sub(1);
        Some(task)
    }
}
