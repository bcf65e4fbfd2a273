//! One worker's timers behind their lock, and the handle to one of them.
//!
//! A timer has no state of its own. It is in the wheel exactly as long as its deadline is after the
//! wheel's `elapsed` and the shard is open. So firing frees the entry at once, and the handle finds
//! out by comparing two numbers: without the lock if it has fired, and under it otherwise.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;
use std::{fmt, mem};

use crossbeam_utils::CachePadded;

use super::earliest::Earliest;
use super::paged_slab::Key;
use super::wheel::{Slack, Wheel};
use super::{Clock, Deadline, NEVER, Nanos};
use crate::doorbell::Doorbell;
use filch_core::sync::{AtomicU64, Mutex};

pub(super) struct Shard {
    wheel: Mutex<OpenWheel>,
    /// A copy of the wheel's `elapsed`. Written under the lock.
    elapsed: AtomicU64,
    /// No timer has to fire before this. Written under the lock, and apart from it, since the turning
    /// thread reads it. Cancelling leaves it as it is, so that arming again seldom has to lower it.
    next: CachePadded<AtomicU64>,
    index: usize,
    common: Common,
}

/// What all the shards of a driver refer to.
#[derive(Clone)]
pub(super) struct Common {
    pub(super) clock: Arc<Clock>,
    pub(super) doorbell: Arc<Doorbell>,
    pub(super) earliest: Arc<Earliest>,
    pub(super) max_slack: Nanos,
}

/// `None` after shutdown.
struct OpenWheel(Option<Wheel<Waker>>);

impl Default for OpenWheel {
    fn default() -> Self {
        OpenWheel(Some(Wheel::default()))
    }
}

impl OpenWheel {
    /// The wheel, if a timer with this deadline is in it or could be.
    #[inline]
    fn holding(&mut self, deadline: Nanos) -> Result<&mut Wheel<Waker>, TimerState> {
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

    #[inline]
    pub(super) fn arm(
        self: &Arc<Self>,
        deadline: Deadline,
        waker: Waker,
    ) -> Result<Timer, (TimerState, Waker)> {
        let slack = deadline.slack(self.common.max_slack);
        let deadline = self.common.clock.to_nanos(deadline.at);
        if self.has_passed(deadline) {
            return Err((TimerState::Elapsed, waker));
        }
        let mut open = self.wheel.lock();
        let slack = match self.slack() {
            Slack::Added => slack,
            Slack::Ignored => 0,
        };
        let key = match open.holding(deadline) {
            Ok(wheel) => wheel.insert(deadline, slack, waker),
            Err(state) => return Err((state, waker)),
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
        Ok(Timer {
            shard: self.clone(),
            deadline,
            key,
            tag: 0,
        })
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
    fn has_passed(&self, deadline: Nanos) -> bool {
        self.has_fired(deadline)
            || self
                .common
                .clock
                .paused_at()
                .is_some_and(|now| deadline <= now)
    }

    #[inline]
    fn has_fired(&self, deadline: Nanos) -> bool {
        // Ordering: pairs with the store in `fire`.
        deadline <= self.elapsed.load(Acquire)
    }
}

/// An armed timer, from [`Driver::arm`](crate::Driver::arm). Dropping it cancels it.
pub struct Timer {
    shard: Arc<Shard>,
    deadline: Nanos,
    /// [`NO_KEY`] only on the way to being dropped.
    key: Key,
    /// For its owner, in what would be padding. Zero at first, and after a reset.
    pub tag: i32,
}

/// No slab gets this far.
const NO_KEY: Key = Key::MAX;

/// What has become of a timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerState {
    /// It waits for its deadline.
    Armed,
    /// Its deadline has passed.
    Elapsed,
    /// Its driver has shut down, so it will not fire.
    ShutDown,
}

impl Timer {
    /// Returns the timer's state. If it is still armed, it will hand over `waker`.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> TimerState {
        if self.is_elapsed() {
            return TimerState::Elapsed;
        }
        let key = self.key;
        match self.shard.wheel.lock().holding(self.deadline) {
            Ok(wheel) => {
                if wheel.value_mut(key).will_wake(waker) {
                    return TimerState::Armed;
                }
            }
            Err(state) => return state,
        }
        // Cloned before the lock is taken, and dropped after it is released.
        let mut waker = waker.clone();
        let mut open = self.shard.wheel.lock();
        match open.holding(self.deadline) {
            Ok(wheel) => mem::swap(wheel.value_mut(key), &mut waker),
            Err(state) => return state,
        }
        TimerState::Armed
    }

    /// A number that stays the same when the timer is moved, and that others are unlikely to have.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let shard = Arc::as_ptr(&self.shard).addr() as u64;
        self.deadline ^ shard.rotate_left(16) ^ u64::from(self.key).reverse_bits()
    }

    /// Whether the timer has fired, or a paused clock has been moved past it.
    #[inline]
    pub fn is_elapsed(&self) -> bool {
        self.shard.has_passed(self.deadline)
    }

    /// Moves the timer to a new deadline on the same driver, keeping its waker. Returns `None` if
    /// it is no longer armed: the waker has then been handed to a turn, or is woken here.
    pub fn reset(mut self, deadline: impl Into<Deadline>) -> Option<Timer> {
        let waker = self.cancel()?;
        let armed = self.shard.arm(deadline.into(), waker);
        armed.map_err(|(_, waker)| waker.wake()).ok()
    }

    #[inline]
    fn cancel(&mut self) -> Option<Waker> {
        let key = mem::replace(&mut self.key, NO_KEY);
        if key == NO_KEY || self.shard.has_fired(self.deadline) {
            return None;
        }
        let mut open = self.shard.wheel.lock();
        Some(open.holding(self.deadline).ok()?.remove(key))
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").finish_non_exhaustive()
    }
}

#[cfg(all(test, filch_loom))]
mod loom_models;
