//! Who sleeps, who is woken, and why no wake-up is lost.
//!
//! A runner is *working*, *searching* other queues, or *asleep*. A new task rouses a sleeper only if nobody
//! is searching, and the sleeper wakes as a searcher. So at most one wake-up is under way. This module says
//! whom to unpark, and its callers do it. It knows the queues only as a function that looks at them.
//!
//! # No lost wake-up
//!
//! | A producer | A runner that stops searching |
//! |---|---|
//! | P1. pushes a task | R1. takes itself off the count of searchers |
//! | P2. fence | R2. fence |
//! | P3. reads the counts, and rouses a sleeper if nobody searches | R3. looks at every queue again |
//!
//! The danger is that P3 counts on a searcher that has already looked, and that R3 misses the task.
//! But the two fences have an order. If P2 is first, R3 sees the task. If R2 is first, P3 sees R1.
//!
//! A runner that stops in order to sleep ([`prepare_park`](Idle::prepare_park)) does not wait if R3 finds
//! anything. One that stops because it found a task ([`stop_searching`](Idle::stop_searching)) leaves R2
//! and R3 to the last searcher, which rouses a sleeper for what is left. That covers a stolen batch, which
//! others may have missed while it was in neither queue: the thief's R1 is a Release, and the last
//! searcher's R2 acquires it.
//!
//! # Where a sleeper waits
//!
//! In the driver if that is free, else on its own condition variable.
//! The driver is tried under the lock of the list, and let go of before a sleeper leaves the list. So the
//! last runner to fall asleep finds it free, or held by another sleeper: it is never left unattended.
//!
//! What rouses nobody at all is left to the sentinel. The [`Watchdog`] that wakes it is set here, under the
//! lock of the list, so that it is set whenever a runner is awake.

mod calm;
#[cfg_attr(
    all(target_os = "linux", not(any(test, miri))),
    path = "watchdog_linux.rs"
)]
mod watchdog;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use filch_core::sync::plain::AtomicU64 as PlainU64;
use filch_core::sync::{AtomicBool, AtomicU64, Mutex, fence};

use self::calm::Calm;
use self::watchdog::Watchdog;
use crate::clock::{Instant, nanos_since_start};
use crate::driver::{DriverGuard, DriverLock, Woken};
use crate::parker::Parker;
use crate::tuning::{STUCK_AFTER, WATCHDOG_PERIOD};

pub(super) struct Idle {
    /// How many runners are searching, in units of [`SEARCHING`], and asleep. The latter changes only under
    /// the lock of `sleepers`.
    ///
    /// Ordering: P2 and R2 order every access.
    counts: CachePadded<AtomicU64>,
    sleepers: CachePadded<Mutex<Sleepers>>,
    watchdog: Watchdog,
    /// When a runner that shows life should put the watchdog off, in nanoseconds.
    ///
    /// Ordering: written under the lock of `sleepers`. Read without it, it is a hint.
    put_off_at: PlainU64,
}

const SEARCHING: u64 = 1;
const ASLEEP: u64 = 1 << 32;

/// The runners that are asleep and have not been roused, by where they wait.
#[derive(Default)]
struct Sleepers {
    in_driver: Option<Arc<Sleeper>>,
    /// The last to come is roused first, since its cache is warmest.
    others: Vec<Arc<Sleeper>>,
    /// Whether there is a sentinel.
    is_watched: bool,
    watchdog_due: Option<Instant>,
    calm: Calm,
    /// All runners, asleep or not, apart from those in `block_in_place`.
    runners: usize,
}

/// A runner, as the list knows it.
pub(super) struct Sleeper {
    parker: Parker,
    is_stand_in: bool,
    /// Whether it has been taken off the list, and counted as a searcher.
    ///
    /// Ordering: written under the list's lock. Read without it, it is a hint.
    is_roused: AtomicBool,
}

/// Proof of being counted as a searcher.
#[must_use]
pub(super) struct Searching(());

/// Proof of being counted as asleep, with the place to wait in.
#[must_use]
pub(super) struct Parked<'a> {
    sleeper: &'a Arc<Sleeper>,
    driver: Option<DriverGuard<'a>>,
}

/// What it means that the watchdog has fired.
#[derive(Debug, PartialEq)]
pub(super) enum Alarm {
    /// A runner is alive or on its way, or all are asleep.
    False,
    SomeAreAsleep,
    AllAreStuck,
}

/// The sleepers that the caller must unpark.
#[must_use]
pub(super) struct Unpark<I = Option<Arc<Sleeper>>>(I);

impl Idle {
    pub(super) fn new() -> Self {
        Self {
            counts: CachePadded::new(AtomicU64::new(0)),
            sleepers: CachePadded::default(),
            watchdog: Watchdog::new(),
            put_off_at: PlainU64::new(u64::MAX),
        }
    }

    /// P2 and P3: to be called after a push.
    #[inline]
    pub(super) fn notify(&self) -> Unpark {
        // Ordering: P2, which pairs with R2.
        fence(SeqCst);
        self.offer()
    }

    /// P3 alone, which may miss a sleeper. For a task that its own runner is about to get to anyway.
    #[inline]
    pub(super) fn offer(&self) -> Unpark {
        Unpark(if self.needs_searcher() {
            self.rouse_one()
        } else {
            None
        })
    }

    pub(super) fn start_searching(&self) -> Searching {
        self.counts.fetch_add(SEARCHING, Relaxed);
        Searching(())
    }

    pub(super) fn is_only_searcher(&self, _: &Searching) -> bool {
        self.counts.load(Relaxed) % ASLEEP == SEARCHING
    }

    /// R1 to R3, for a runner that has found a task or is leaving.
    pub(super) fn stop_searching(&self, _: Searching, has_work: impl FnOnce() -> bool) -> Unpark {
        #[cfg(feature = "sim")]
        crate::local::switch_point();
        // Ordering: Release pairs with the last searcher's R2, and shows it the batch that we stole.
        if self.counts.fetch_sub(SEARCHING, Release) % ASLEEP > SEARCHING {
            return Unpark(None);
        }
        // Ordering: R2, which pairs with P2.
        fence(SeqCst);
        Unpark(
            (self.needs_searcher() && has_work())
                .then(|| self.rouse_one())
                .flatten(),
        )
    }

    /// R1 and R2, for a runner that has found nothing. It must do R3 before it [waits](Parked::wait), and
    /// [`finish_park`](Self::finish_park) whether it waits or not. If it `expects_work_soon`, the watchdog
    /// stays set, which spares two system calls.
    pub(super) fn prepare_park<'a>(
        &self,
        _: Searching,
        sleeper: &'a Arc<Sleeper>,
        driver: &'a DriverLock,
        expects_work_soon: bool,
    ) -> Parked<'a> {
        #[cfg(feature = "sim")]
        crate::local::switch_point();
        let mut sleepers = self.sleepers.lock();
        sleeper.is_roused.store(false, Relaxed);
        let driver = driver.try_lock();
        match driver {
            Some(_) => sleepers.in_driver = Some(sleeper.clone()),
            None => sleepers.others.push(sleeper.clone()),
        }
        if !sleepers.is_any_awake() {
            sleepers.calm.note_all_asleep();
            if !expects_work_soon {
                self.set_watchdog(&mut sleepers, None);
            }
        }
        self.counts.fetch_add(ASLEEP - SEARCHING, Relaxed);
        drop(sleepers);
        // Ordering: R2, which pairs with P2.
        fence(SeqCst);
        Parked { sleeper, driver }
    }

    /// Counts the runner as a searcher again.
    pub(super) fn finish_park(&self, parked: Parked<'_>, now: Instant) -> Searching {
        #[cfg(feature = "sim")]
        crate::local::switch_point();
        let mut sleepers = self.sleepers.lock();
        if !parked.sleeper.is_roused() {
            self.counts.fetch_sub(ASLEEP - SEARCHING, Relaxed);
            match parked.driver {
                Some(_) => sleepers.in_driver = None,
                None => (sleepers.others).retain(|other| !Arc::ptr_eq(other, parked.sleeper)),
            }
        }
        drop(parked);
        self.keep_watch(&mut sleepers, now);
        Searching(())
    }

    /// A runner starts, or is back from `block_in_place`.
    pub(super) fn add_runner(&self, now: Instant) {
        let mut sleepers = self.sleepers.lock();
        sleepers.runners += 1;
        self.keep_watch(&mut sleepers, now);
    }

    /// A runner stops, or enters `block_in_place`. Another is roused for what it leaves, the driver included.
    pub(super) fn remove_runner(&self, now: Instant) -> Unpark {
        let mut sleepers = self.sleepers.lock();
        sleepers.runners = sleepers.runners.saturating_sub(1);
        self.keep_watch(&mut sleepers, now);
        drop(sleepers);
        self.notify()
    }

    /// A runner is between two polls.
    #[inline]
    pub(super) fn show_life(&self, now: Instant) {
        if nanos_since_start(now) >= self.put_off_at.load(Relaxed) {
            self.keep_watch(&mut self.sleepers.lock(), now);
        }
    }

    /// Says whether there is a sentinel. Returns whether that is news.
    pub(super) fn set_watched(&self, is_watched: bool, now: Instant) -> bool {
        let mut sleepers = self.sleepers.lock();
        let is_news = std::mem::replace(&mut sleepers.is_watched, is_watched) != is_watched;
        self.keep_watch(&mut sleepers, now);
        is_news
    }

    /// Lets the watchdog use descriptors, which makes it cheaper to set.
    pub(super) fn give_watchdog_descriptors(&self, now: Instant) {
        self.watchdog.take_descriptors();
        let mut sleepers = self.sleepers.lock();
        sleepers.watchdog_due = None;
        self.keep_watch(&mut sleepers, now);
    }

    /// Blocks the sentinel until the watchdog may have fired. False once it is closed.
    pub(super) fn await_watchdog(&self) -> bool {
        self.watchdog.wait()
    }

    /// For the sentinel once it has woken, which expects this many `runners`. Sets the watchdog anew.
    pub(super) fn alarm(&self, now: Instant, runners: usize) -> Alarm {
        let mut sleepers = self.sleepers.lock();
        let has_fired = sleepers.watchdog_due.is_some_and(|due| due <= now);
        let is_any_awake = sleepers.is_any_awake();
        if has_fired && is_any_awake {
            sleepers.calm.note_alarm();
        }
        self.set_watchdog(&mut sleepers, is_any_awake.then_some(now));
        let is_any_searching = !self.counts.load(Relaxed).is_multiple_of(ASLEEP);
        match sleepers.asleep() {
            _ if !has_fired || !is_any_awake || is_any_searching => Alarm::False,
            0 if sleepers.runners < runners => Alarm::False,
            0 => Alarm::AllAreStuck,
            _ => Alarm::SomeAreAsleep,
        }
    }

    pub(super) fn has_sleeping_worker(&self) -> bool {
        let sleepers = self.sleepers.lock();
        let mut all = sleepers.others.iter().chain(&sleepers.in_driver);
        all.any(|sleeper| !sleeper.is_stand_in)
    }

    /// So that they see that shutdown has begun.
    pub(super) fn rouse_all(&self) -> Unpark<Vec<Arc<Sleeper>>> {
        self.rouse_each(|_| true)
    }

    /// So that they see whether they should retire.
    pub(super) fn rouse_stand_ins(&self) -> Unpark<Vec<Arc<Sleeper>>> {
        self.rouse_each(|sleeper| sleeper.is_stand_in)
    }

    /// Ends the sentinel.
    pub(super) fn close(&self) {
        self.watchdog.close();
    }

    #[inline]
    fn needs_searcher(&self) -> bool {
        let counts = self.counts.load(Relaxed);
        counts >= ASLEEP && counts.is_multiple_of(ASLEEP)
    }

    /// The one in the driver is taken last, since it sees to the events meanwhile.
    #[cold]
    fn rouse_one(&self) -> Option<Arc<Sleeper>> {
        let mut sleepers = self.sleepers.lock();
        if !self.needs_searcher() {
            return None;
        }
        let chosen = (sleepers.others.pop()).or_else(|| sleepers.in_driver.take());
        chosen.inspect(|sleeper| self.count_as_roused(sleeper))
    }

    fn rouse_each(&self, is_chosen: fn(&Sleeper) -> bool) -> Unpark<Vec<Arc<Sleeper>>> {
        let mut sleepers = self.sleepers.lock();
        let mut chosen =
            Vec::from_iter(sleepers.others.extract_if(.., |sleeper| is_chosen(sleeper)));
        chosen.extend(sleepers.in_driver.take_if(|sleeper| is_chosen(sleeper)));
        chosen
            .iter()
            .for_each(|sleeper| self.count_as_roused(sleeper));
        Unpark(chosen)
    }

    fn count_as_roused(&self, sleeper: &Sleeper) {
        sleeper.is_roused.store(true, Relaxed);
        self.counts.fetch_sub(ASLEEP - SEARCHING, Relaxed);
    }

    /// Sets the watchdog if a runner is awake, unless it is far enough off to find that one stuck. With a second
    /// runner awake it is never relaxed, so that a standby thread comes in time.
    fn keep_watch(&self, sleepers: &mut Sleepers, now: Instant) {
        if !sleepers.is_watched || !sleepers.is_any_awake() {
            return;
        }
        sleepers.calm.note_awake(now);
        if sleepers.watchdog_due.is_none()
            || nanos_since_start(now) >= self.put_off_at.load(Relaxed)
            || (sleepers.calm.is_relaxed() && !sleepers.is_one_awake_beside_sleepers())
        {
            self.set_watchdog(sleepers, Some(now));
        }
    }

    /// Has it fire a period after `from`, or never.
    fn set_watchdog(&self, sleepers: &mut Sleepers, from: Option<Instant>) {
        let ends_rest = sleepers.watchdog_due.is_none() && sleepers.is_one_awake_beside_sleepers();
        let period = from.map(|from| sleepers.calm.next_period(from, ends_rest));
        let due = from.zip(period).map(|(from, period)| from + period);
        if std::mem::replace(&mut sleepers.watchdog_due, due) != due {
            let put_off_at = from.map(|from| from + (WATCHDOG_PERIOD - STUCK_AFTER));
            self.put_off_at
                .store(put_off_at.map_or(u64::MAX, nanos_since_start), Relaxed);
            self.watchdog.set(period);
        }
    }
}

impl Sleepers {
    fn asleep(&self) -> usize {
        self.others.len() + usize::from(self.in_driver.is_some())
    }

    fn is_any_awake(&self) -> bool {
        self.runners > self.asleep()
    }

    fn is_one_awake_beside_sleepers(&self) -> bool {
        self.runners > 1 && self.runners == self.asleep() + 1
    }
}

impl Sleeper {
    pub(super) fn new(is_stand_in: bool) -> Arc<Self> {
        Arc::new(Self {
            parker: Parker::default(),
            is_stand_in,
            is_roused: AtomicBool::new(false),
        })
    }

    pub(super) fn is_roused(&self) -> bool {
        self.is_roused.load(Relaxed)
    }
}

impl Parked<'_> {
    /// Blocks until the runner is unparked, has events in `woken`, or `limit` is over. It may return early.
    pub(super) fn wait(&self, limit: Option<Duration>, woken: &mut Woken) {
        match &self.driver {
            Some(driver) => driver.park(&self.sleeper.parker, limit, woken),
            None => self.sleeper.parker.park(limit),
        }
    }
}

impl<I: IntoIterator<Item = Arc<Sleeper>>> Unpark<I> {
    #[inline]
    pub(super) fn unpark(self) {
        for sleeper in self.0 {
            sleeper.parker.unpark();
        }
    }
}

#[cfg(test)]
impl Idle {
    pub(super) fn watchdog_due(&self) -> Option<Instant> {
        self.sleepers.lock().watchdog_due
    }
}
