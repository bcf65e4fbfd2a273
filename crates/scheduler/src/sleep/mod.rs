//! Who sleeps, who is woken, and why no wake-up is lost.
//!
//! A runner is *working*, *searching* other queues, or *asleep*. A new task wakes a sleeper only if
//! nobody is searching, and the sleeper wakes as a searcher. So at most one wake-up is under way.
//!
//! # No lost wake-up
//!
//! | A producer | A runner that stops searching |
//! |---|---|
//! | P1. pushes a task | R1. takes itself off the count of searchers |
//! | P2. fence | R2. fence |
//! | P3. reads the counts, and wakes a sleeper if nobody searches | R3. looks at every queue again |
//!
//! The danger is that P3 counts on a searcher that has already looked, and that R3 misses the task.
//! But the two fences have an order. If P2 is first, R3 sees the task. If R2 is first, P3 sees R1.
//!
//! A runner that stops in order to sleep ([`lie_down`](Scheduler::lie_down)) gets up again if R3 finds
//! anything. One that stops because it found a task ([`stop_searching`](Scheduler::stop_searching))
//! leaves R2 and R3 to the last searcher, which wakes a sleeper for what is left. That also covers a
//! stolen batch, which others may have missed while it was in neither queue.
//!
//! A *napper* is a sleeper that will search again shortly, by its own time-out. Deques count on it as
//! they do on a searcher. Injectors do not, since no worker is bound to get to those.
//!
//! What wakes nobody at all is left to the `sentinel`.

mod sentinel;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use filch_core::sync::{AtomicU64, Mutex, MutexGuard, fence};

pub(crate) use self::sentinel::Duty;
use crate::Scheduler;
use crate::parker::Parker;

/// Stress tests switch off every time-out, so that none can hide a lost wake-up.
pub(crate) const USES_TIMEOUTS: bool = cfg!(not(filch_no_sentinel));

#[derive(Default)]
pub(crate) struct Sleep {
    counts: CachePadded<AtomicU64>,
    dorm: CachePadded<Mutex<Dorm>>,
}

/// How many runners are searching, asleep, and (of those asleep) napping. The last two change only
/// under the dorm's lock.
///
/// Ordering: every access is Relaxed, and ordered by the fences P2 and R2.
#[derive(Clone, Copy)]
struct Counts(u64);

const SEARCHING: u64 = 1;
const ASLEEP: u64 = 1 << 20;
const NAPPING: u64 = 1 << 40;

#[derive(Default)]
struct Dorm {
    sleepers: Vec<Sleeper>,
    /// Runners that are working or searching, and not in `block_in_place`.
    awake: usize,
    /// When `awake` fell to zero, while it is zero.
    quiet_since: Option<Instant>,
    /// Whether the monitor waits to hear that `awake` is no longer zero.
    monitor_waits: bool,
}

struct Sleeper {
    parker: Arc<Parker>,
    rest: Rest,
    is_stand_in: bool,
    at_helm: bool,
    is_sentinel: bool,
}

/// Where a new task was put.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Deque,
    Injector,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rest {
    Sleep,
    Nap,
}

/// Proof of being counted as a searcher.
#[must_use]
pub(crate) struct Searching(());

impl Scheduler {
    /// P2 and P3: to be called after a push.
    #[inline]
    pub(crate) fn notify(&self, source: Source) {
        // Ordering: P2, which pairs with R2.
        fence(SeqCst);
        self.offer(source);
    }

    /// P3 alone, which may miss a sleeper. For a task that its own runner is about to get to anyway.
    #[inline]
    pub(crate) fn offer(&self, source: Source) {
        if self.sleep.counts().needs_wake(source) {
            self.wake_one(source);
        }
    }

    #[cold]
    fn wake_one(&self, source: Source) {
        let mut dorm = self.sleep.dorm.lock();
        if !self.sleep.counts().needs_wake(source) {
            return;
        }
        // Leave the sentinel and the driver where they are, if possible; else take the warmest.
        let chosen = dorm
            .sleepers
            .iter()
            .enumerate()
            .rev()
            .min_by_key(|(_, s)| (s.is_sentinel, s.at_helm));
        let index = chosen.expect("a sleeper is counted").0;
        let parker = self.sleep.rouse(dorm.sleepers.remove(index));
        drop(dorm);
        parker.unpark(self.driver());
    }

    /// Wakes every sleeper, to see that shutdown has begun.
    pub(crate) fn wake_all(&self) {
        self.wake_each(|_| true);
    }

    /// Wakes every sleeping stand-in, to see whether it should retire.
    pub(crate) fn wake_stand_ins(&self) {
        self.wake_each(|sleeper| sleeper.is_stand_in);
    }

    fn wake_each(&self, is_chosen: fn(&mut Sleeper) -> bool) {
        let mut dorm = self.sleep.dorm.lock();
        let chosen = dorm.sleepers.extract_if(.., is_chosen);
        let parkers: Vec<_> = chosen.map(|sleeper| self.sleep.rouse(sleeper)).collect();
        drop(dorm);
        parkers
            .iter()
            .for_each(|parker| parker.unpark(self.driver()));
    }

    pub(crate) fn start_searching(&self) -> Searching {
        self.sleep.counts.fetch_add(SEARCHING, Relaxed);
        Searching(())
    }

    pub(crate) fn is_only_searcher(&self, _: &Searching) -> bool {
        self.sleep.counts().searching() == 1
    }

    /// R1 to R3, for a runner that has found a task or is leaving.
    pub(crate) fn stop_searching(&self, _: Searching) {
        if Counts(self.sleep.counts.fetch_sub(SEARCHING, Relaxed)).searching() > 1 {
            return;
        }
        // Ordering: R2, which pairs with P2.
        fence(SeqCst);
        if self.queues.has_any_injected() {
            self.offer(Source::Injector);
        } else if self.sleep.counts().needs_wake(Source::Deque) && self.queues.has_stealable() {
            self.wake_one(Source::Deque);
        }
    }

    /// R1 to R3, for a runner that has found nothing. Returns whether it may sleep. Either way it
    /// must call [`get_up`](Self::get_up).
    pub(crate) fn lie_down(
        &self,
        _: Searching,
        parker: &Arc<Parker>,
        rest: Rest,
        is_stand_in: bool,
        now: Instant,
    ) -> bool {
        let mut dorm = self.sleep.dorm.lock();
        dorm.sleepers.push(Sleeper {
            parker: parker.clone(),
            rest,
            is_stand_in,
            at_helm: false,
            is_sentinel: false,
        });
        dorm.count_out(now);
        self.sleep
            .counts
            .fetch_add(rest.weight() - SEARCHING, Relaxed);
        drop(dorm);
        // Ordering: R2, which pairs with P2.
        fence(SeqCst);
        !self.queues.has_any_injected() && (rest == Rest::Nap || !self.queues.has_stealable())
    }

    pub(crate) fn get_up(&self, parker: &Arc<Parker>) -> Searching {
        let mut dorm = self.sleep.dorm.lock();
        if let Some(me) = dorm.position(parker) {
            self.sleep.rouse(dorm.sleepers.remove(me));
        }
        self.count_in(dorm);
        Searching(())
    }

    /// A runner starts, or is back from `block_in_place`.
    pub(crate) fn arrive(&self) {
        let mut dorm = self.sleep.dorm.lock();
        // A sentinel that was alone is ticking slowly. Appointing it anew wakes it.
        if let (0, [alone]) = (dorm.awake, &mut dorm.sleepers[..]) {
            alone.is_sentinel = false;
        }
        self.count_in(dorm);
    }

    /// A runner stops, or enters `block_in_place`. Another is woken for whatever it leaves behind.
    pub(crate) fn depart(&self, now: Instant) {
        self.sleep.dorm.lock().count_out(now);
        self.notify(Source::Injector);
    }

    /// Counts a runner as awake, and sees to it that it is watched.
    fn count_in(&self, mut dorm: MutexGuard<'_, Dorm>) {
        dorm.awake += 1;
        dorm.quiet_since = None;
        let monitor_waits = std::mem::take(&mut dorm.monitor_waits);
        let sentinel = dorm.appoint_sentinel();
        drop(dorm);
        if let Some(sentinel) = sentinel {
            sentinel.unpark(self.driver());
        }
        if monitor_waits {
            self.monitor.unpark(None);
        }
    }

    /// Whether no runner is awake. If so, the monitor is unparked when that changes.
    pub(crate) fn is_quiet_for_monitor(&self) -> bool {
        let mut dorm = self.sleep.dorm.lock();
        dorm.monitor_waits = dorm.awake == 0;
        dorm.monitor_waits
    }
}

impl Sleep {
    #[inline]
    fn counts(&self) -> Counts {
        Counts(self.counts.load(Relaxed))
    }

    /// Counts a sleeper, just taken off the list, as a searcher.
    fn rouse(&self, sleeper: Sleeper) -> Arc<Parker> {
        self.counts
            .fetch_sub(sleeper.rest.weight() - SEARCHING, Relaxed);
        sleeper.parker
    }
}

impl Dorm {
    fn position(&self, parker: &Arc<Parker>) -> Option<usize> {
        self.sleepers
            .iter()
            .rposition(|sleeper| Arc::ptr_eq(&sleeper.parker, parker))
    }

    fn count_out(&mut self, now: Instant) {
        self.awake -= 1;
        if self.awake == 0 {
            self.quiet_since = Some(now);
        }
    }
}

impl Counts {
    #[inline]
    fn searching(self) -> u64 {
        self.0 % ASLEEP
    }

    #[inline]
    fn needs_wake(self, source: Source) -> bool {
        self.0 >= ASLEEP
            && self.searching() == 0
            && (source == Source::Injector || self.0 < NAPPING)
    }
}

impl Rest {
    fn weight(self) -> u64 {
        match self {
            Rest::Sleep => ASLEEP,
            Rest::Nap => ASLEEP + NAPPING,
        }
    }
}
