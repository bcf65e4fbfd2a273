//! Finding workers that are stuck in a poll, and taking their tasks.
//!
//! A worker's heart beats at each timed tick, and when it wakes. Busy runners look for hearts that have
//! stopped at their own ticks, searchers as they start, and the sentinel whenever it is woken.

use crate::clock::Instant;
use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use filch_core::sync::AtomicU64;

use super::queues::{Peer, Taken};
use crate::clock;
use crate::tuning::{RESCUES_PER_SCAN, STUCK_AFTER, STUCK_SCAN_PERIOD, USES_TIMEOUTS};

/// When a worker was last between two polls, in nanoseconds, or that it is parked.
///
/// Ordering: none. A worker beats before it pushes, so the fences of `idle` that show a push show this too.
pub(super) struct Heartbeat(AtomicU64);

const PARKED: u64 = u64::MAX;

impl Heartbeat {
    pub(super) fn beat(&self, now: Instant) {
        self.0.store(nanos(now), Relaxed);
    }

    /// The worker's slot and deques are empty, and stay so until its next beat.
    pub(super) fn park(&self) {
        self.0.store(PARKED, Relaxed);
    }

    pub(super) fn is_parked(&self) -> bool {
        self.last() == PARKED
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

fn nanos(now: Instant) -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(clock::now);
    now.saturating_duration_since(*EPOCH).as_nanos() as u64
}

/// One runner's knowledge of who is stuck.
pub(super) struct StuckDetector {
    next_scan: Instant,
    rescues_left: u32,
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
    /// must have just beaten, or be parked.
    pub(super) fn scan_if_due(&mut self, peers: &[Peer], now: Instant) {
        if !USES_TIMEOUTS || now < self.next_scan {
            return;
        }
        (self.next_scan, self.rescues_left) = (now + STUCK_SCAN_PERIOD, RESCUES_PER_SCAN);
        let now = nanos(now);
        for (index, peer) in peers.iter().enumerate() {
            let beat = peer.shared.heartbeat.last();
            let is_stuck = now.saturating_sub(beat) >= STUCK_AFTER.as_nanos() as u64;
            if is_stuck && peer.len() > 0 && !self.stuck.contains(&(index, beat)) {
                self.stuck.push_front((index, beat));
            }
        }
    }

    /// Whether a runner that has tasks of its own should [`rescue`](Self::rescue) one.
    #[inline]
    pub(super) fn rescue_is_due(&self) -> bool {
        self.has_any() && self.rescues_left > 0
    }

    #[inline]
    pub(super) fn has_any(&self) -> bool {
        !self.stuck.is_empty()
    }

    /// Takes one task from a worker that is still stuck, to be run at once. Moved to the back of our own
    /// queue instead, tasks could be passed from one slow worker to the next for ever.
    pub(super) fn rescue(&mut self, peers: &[Peer]) -> Option<Taken> {
        while let Some((index, beat)) = self.stuck.pop_front() {
            if peers[index].shared.heartbeat.last() == beat
                && let Some(taken) = peers[index].steal_including_slot()
            {
                self.stuck.push_back((index, beat));
                self.rescues_left = self.rescues_left.saturating_sub(1);
                return Some(taken);
            }
        }
        None
    }
}
