//! One worker's timers behind their lock.
//!
//! A timer has no state of its own. It is in the wheel exactly as long as its deadline is after the
//! wheel's `elapsed` and the shard is open. So firing frees the entry at once, and the handle finds
//! out by comparing two numbers: without the lock if it has fired, and under it otherwise.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::earliest::Earliest;
use super::paged_slab::Key;
use super::wheel::{Slack, Wheel};
use super::{Clock, Deadline, NEVER, Nanos, TimerState};
use crate::doorbell::Doorbell;
use filch_core::sync::{AtomicU64, Mutex};

pub(super) struct Shard {
    pub(super) wheel: Mutex<OpenWheel>,
    /// A copy of the wheel's `elapsed`. Written under the lock.
    elapsed: AtomicU64,
    /// No timer has to fire before this. Written under the lock, and apart from it, since the turning
    /// thread reads it. Cancelling leaves it as it is, so that arming again seldom has to lower it.
    next: CachePadded<AtomicU64>,
    index: usize,
    pub(super) common: Common,
}

/// What all the shards of a driver refer to.
#[derive(Clone)]
pub(super) struct Common {
    pub(super) clock: Arc<Clock>,
    pub(super) doorbell: Arc<Doorbell>,
    pub(super) earliest: Arc<Earliest>,
    pub(super) max_slack: Nanos,
    pub(super) has_workers: bool,
}

/// `None` after shutdown.
pub(super) struct OpenWheel(Option<Wheel<Waker>>);

impl Default for OpenWheel {
    fn default() -> Self {
        OpenWheel(Some(Wheel::default()))
    }
}

impl OpenWheel {
    /// The wheel, if a timer with this deadline is in it or could be.
    #[inline]
    pub(super) fn holding(&mut self, deadline: Nanos) -> Result<&mut Wheel<Waker>, TimerState> {
        match &mut self.0 {
            Some(wheel) if deadline > wheel.elapsed() => Ok(wheel),
            Some(_) => Err(TimerState::Elapsed),
            None => Err(TimerState::ShutDown),
        }
    }
}

impl Shard {
    pub(super) fn new(index: usize, common: Common) -> Shard {
        Shard {
            wheel: Mutex::default(),
            elapsed: AtomicU64::new(0),
            next: CachePadded::new(AtomicU64::new(NEVER)),
            index,
            common,
        }
    }

    /// Adds an entry, in place of the one that `waker` takes out of the wheel, if it does. Returns its deadline and key.
    #[inline(always)]
    pub(super) fn insert(
        &self,
        deadline: Deadline,
        waker: impl FnOnce(&mut OpenWheel) -> Option<Waker>,
    ) -> Result<(Nanos, Key), (TimerState, Option<Waker>)> {
        let slack = match self.slack() {
            Slack::Added => deadline.slack(self.common.max_slack),
            Slack::Ignored => 0,
        };
        let deadline = self.common.clock.to_nanos(deadline.at);
        let mut open = self.wheel.lock();
        let Some(waker) = waker(&mut open) else {
            return Err((TimerState::Elapsed, None));
        };
        let key = match open.holding(deadline) {
            Ok(_) if self.has_passed(deadline) => return Err((TimerState::Elapsed, Some(waker))),
            Ok(wheel) => wheel.insert(deadline, slack, waker),
            Err(state) => return Err((state, Some(waker))),
        };
        // If it is not the earliest, whoever stored the earlier time has seen to the turn.
        let latest = deadline.saturating_add(slack);
        if latest < self.next() {
            // Ordering: `Earliest::lower` publishes this.
            self.next.store(latest, Relaxed);
            drop(open);
            self.common.earliest.lower(latest, self.index);
            self.common.doorbell.ring_if_asleep_at(latest);
        }
        Ok((deadline, key))
    }

    #[inline]
    pub(super) fn next(&self) -> Nanos {
        // Ordering: exact under the lock or in `Earliest::recompute`, and otherwise a hint.
        self.next.load(Relaxed)
    }

    /// Brings `next` up to date with cancellations, as [`Wheel::earliest`] does, and returns it.
    pub(super) fn refresh_next(&self, scan_limit: usize) -> Nanos {
        // Both are lower bounds, and the later one needs no turn to hear of it.
        self.update_next(|wheel| wheel.earliest(self.slack(), scan_limit).max(self.next()))
    }

    /// Lowers `next` to the earliest deadline, and returns it.
    #[cfg(feature = "sim")]
    pub(super) fn drop_slack(&self) -> Nanos {
        self.update_next(|wheel| wheel.earliest(Slack::Ignored, 0))
    }

    fn update_next(&self, next: impl FnOnce(&Wheel<Waker>) -> Nanos) -> Nanos {
        let open = self.wheel.lock();
        let next = open.0.as_ref().map_or(NEVER, next);
        // Ordering: the caller reads it back, to recompute the earliest time.
        self.next.store(next, Relaxed);
        next
    }

    /// A paused clock lands on each deadline exactly.
    #[inline]
    fn slack(&self) -> Slack {
        match self.common.clock.paused_at() {
            Some(_) => Slack::Ignored,
            None => Slack::Added,
        }
    }

    /// Passes on the timers that are due. `due` runs under the lock.
    pub(super) fn fire(&self, now: Nanos, due: impl FnMut(Nanos, Waker)) {
        if let Some(wheel) = &mut self.wheel.lock().0 {
            wheel.advance(now, due);
            // Ordering: pairs with `has_passed`, so that a task which finds its timer fired reads
            // the clock after this turn did.
            self.elapsed.store(wheel.elapsed(), Release);
            self.next.store(wheel.earliest(self.slack(), 0), Relaxed);
        }
    }

    pub(super) fn shut_down(&self, woken: &mut Vec<Waker>) {
        let mut open = self.wheel.lock();
        if let Some(mut wheel) = open.0.take() {
            wheel.advance(NEVER, |_, waker| woken.push(waker));
        }
        self.next.store(NEVER, Relaxed);
    }

    /// Whether `deadline` is known to have passed, without a look at the system's clock.
    #[inline]
    pub(super) fn has_passed(&self, deadline: Nanos) -> bool {
        self.has_fired(deadline) || deadline <= self.common.clock.caught_up_to()
    }

    #[inline]
    pub(super) fn has_fired(&self, deadline: Nanos) -> bool {
        // Ordering: pairs with the store in `fire`.
        deadline <= self.elapsed.load(Acquire)
    }
}

#[cfg(all(test, filch_loom))]
mod loom_models;
