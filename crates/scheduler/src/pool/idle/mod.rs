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
//! In the driver if that is free, else on the [`Watchdog`] if that is, else on its own condition variable.
//! The driver is tried under the lock of the list, and let go of before a sleeper leaves the list. So the
//! last runner to fall asleep finds it free, or held by another sleeper: it is never left unattended.
//!
//! What rouses nobody at all is left to `watch`.

mod watch;
#[cfg_attr(
    all(target_os = "linux", not(any(test, miri))),
    path = "watchdog_linux.rs"
)]
mod watchdog;

use crate::clock::Instant;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use filch_core::sync::{AtomicBool, AtomicU64, Mutex, fence};

pub(super) use self::watch::Moment;
use self::watch::{Duty, Watch};
use self::watchdog::Watchdog;
use crate::driver::{DriverGuard, DriverLock};
use crate::parker::Parker;
use crate::tuning::{USES_TIMEOUTS, WATCH_PERIOD_IN_DRIVER, WATCHDOG_PERIOD};

pub(super) struct Idle {
    /// How many runners are searching, in units of [`SEARCHING`], and asleep. The latter changes only under
    /// the lock of `sleepers`.
    ///
    /// Ordering: P2 and R2 order every access.
    counts: CachePadded<AtomicU64>,
    sleepers: CachePadded<Mutex<Sleepers>>,
    watchdog: Arc<Watchdog>,
}

const SEARCHING: u64 = 1;
const ASLEEP: u64 = 1 << 32;

/// The runners that are asleep and have not been roused, by where they wait.
#[derive(Default)]
struct Sleepers {
    /// With whether it wakes by itself to keep watch.
    in_driver: Option<(Arc<Sleeper>, bool)>,
    /// The sentinel.
    on_watchdog: Option<Arc<Sleeper>>,
    /// The last to come is roused first, since its cache is warmest.
    others: Vec<Arc<Sleeper>>,
    /// Stays set until a sentinel that was roused has really left, or it might take another's interrupt.
    watchdog_is_taken: bool,
    watchdog_due: Option<Instant>,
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
    place: Place<'a>,
}

enum Place<'a> {
    Driver {
        guard: DriverGuard<'a>,
        keeps_watch: bool,
    },
    Watchdog(&'a Arc<Watchdog>),
    Condvar,
}

/// The sleepers that the caller must unpark.
#[must_use]
pub(super) struct Unpark<I = Option<Arc<Sleeper>>>(I);

impl Idle {
    pub(super) fn new() -> Self {
        Self {
            counts: CachePadded::new(AtomicU64::new(0)),
            sleepers: CachePadded::default(),
            watchdog: Arc::new(Watchdog::new()),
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
    /// [`finish_park`](Self::finish_park) whether it waits or not.
    pub(super) fn prepare_park<'a>(
        &'a self,
        _: Searching,
        sleeper: &'a Arc<Sleeper>,
        driver: &'a DriverLock,
        moment: Moment,
    ) -> Parked<'a> {
        let mut sleepers = self.sleepers.lock();
        sleeper.is_roused.store(false, Relaxed);
        let place = self.list(&mut sleepers, sleeper, driver.try_lock(), moment);
        self.counts.fetch_add(ASLEEP - SEARCHING, Relaxed);
        drop(sleepers);
        // Ordering: R2, which pairs with P2.
        fence(SeqCst);
        Parked { sleeper, place }
    }

    /// After a wait that ended for no task: picks the place anew. False if the runner has been roused.
    pub(super) fn park_again<'a>(
        &'a self,
        parked: &mut Parked<'a>,
        driver: &'a DriverLock,
        now: Instant,
    ) -> bool {
        let mut sleepers = self.sleepers.lock();
        if parked.sleeper.is_roused() {
            return false;
        }
        sleepers.unlist(parked);
        let guard = match std::mem::replace(&mut parked.place, Place::Condvar) {
            Place::Driver { guard, .. } => Some(guard),
            Place::Watchdog(_) | Place::Condvar => driver.try_lock(),
        };
        parked.place = self.list(&mut sleepers, parked.sleeper, guard, Moment::at(now));
        true
    }

    /// Counts the runner as a searcher again. The sleeper to unpark is one that must start keeping watch.
    pub(super) fn finish_park(&self, parked: Parked<'_>, now: Instant) -> (Searching, Unpark) {
        let mut sleepers = self.sleepers.lock();
        if !parked.sleeper.is_roused() {
            self.counts.fetch_sub(ASLEEP - SEARCHING, Relaxed);
        }
        sleepers.unlist(&parked);
        drop(parked);
        (
            Searching(()),
            self.keep_watch(&mut sleepers, Moment::at(now)),
        )
    }

    /// A runner starts, or is back from `block_in_place`.
    pub(super) fn add_runner(&self, now: Instant) -> Unpark {
        let mut sleepers = self.sleepers.lock();
        sleepers.runners += 1;
        self.keep_watch(&mut sleepers, Moment::at(now))
    }

    /// A runner stops, or enters `block_in_place`. Another is roused for what it leaves, the driver included.
    pub(super) fn remove_runner(&self, now: Instant) -> Unpark {
        let mut sleepers = self.sleepers.lock();
        sleepers.runners = sleepers.runners.saturating_sub(1);
        // With a runner less, nobody is needed who was not before.
        drop(self.keep_watch(&mut sleepers, Moment::at(now)));
        drop(sleepers);
        self.notify()
    }

    /// So that they see that shutdown has begun.
    pub(super) fn rouse_all(&self) -> Unpark<Vec<Arc<Sleeper>>> {
        self.rouse_each(|_| true)
    }

    /// So that they see whether they should retire.
    pub(super) fn rouse_stand_ins(&self) -> Unpark<Vec<Arc<Sleeper>>> {
        self.rouse_each(|sleeper| sleeper.is_stand_in)
    }

    /// Nobody will sleep again.
    pub(super) fn close(&self) {
        self.watchdog.close();
    }

    #[inline]
    fn needs_searcher(&self) -> bool {
        let counts = self.counts.load(Relaxed);
        counts >= ASLEEP && counts.is_multiple_of(ASLEEP)
    }

    /// The sentinel is taken last: with it gone, another would have to be woken to take its place.
    #[cold]
    fn rouse_one(&self) -> Option<Arc<Sleeper>> {
        let mut sleepers = self.sleepers.lock();
        if !self.needs_searcher() {
            return None;
        }
        let chosen = (sleepers.others.pop())
            .or_else(|| Some(sleepers.in_driver.take()?.0))
            .or_else(|| sleepers.on_watchdog.take());
        chosen.inspect(|sleeper| self.count_as_roused(sleeper))
    }

    fn rouse_each(&self, is_chosen: fn(&Sleeper) -> bool) -> Unpark<Vec<Arc<Sleeper>>> {
        let mut sleepers = self.sleepers.lock();
        let mut chosen =
            Vec::from_iter(sleepers.others.extract_if(.., |sleeper| is_chosen(sleeper)));
        chosen.extend(
            (sleepers
                .in_driver
                .take_if(|(sleeper, _)| is_chosen(sleeper)))
            .map(|(sleeper, _)| sleeper),
        );
        chosen.extend(sleepers.on_watchdog.take_if(|sleeper| is_chosen(sleeper)));
        chosen
            .iter()
            .for_each(|sleeper| self.count_as_roused(sleeper));
        Unpark(chosen)
    }

    fn count_as_roused(&self, sleeper: &Sleeper) {
        sleeper.is_roused.store(true, Relaxed);
        self.counts.fetch_sub(ASLEEP - SEARCHING, Relaxed);
    }

    /// Puts a sleeper in the first place that is free.
    fn list<'a>(
        &'a self,
        sleepers: &mut Sleepers,
        sleeper: &Arc<Sleeper>,
        driver: Option<DriverGuard<'a>>,
        moment: Moment,
    ) -> Place<'a> {
        let place = if let Some(guard) = driver {
            sleepers.in_driver = Some((sleeper.clone(), false));
            let keeps_watch = USES_TIMEOUTS && sleepers.watch().needs_watch_from_driver();
            sleepers.in_driver = Some((sleeper.clone(), keeps_watch));
            Place::Driver { guard, keeps_watch }
        } else if !std::mem::replace(&mut sleepers.watchdog_is_taken, true) {
            sleepers.on_watchdog = Some(sleeper.clone());
            Place::Watchdog(&self.watchdog)
        } else {
            sleepers.others.push(sleeper.clone());
            Place::Condvar
        };
        // If watch must be kept, this sleeper does so or the watchdog is taken: nobody else is needed.
        drop(self.keep_watch(sleepers, moment));
        place
    }

    /// Does what `watch` says, under the lock, so that the watchdog is set in the order of the decisions.
    fn keep_watch(&self, sleepers: &mut Sleepers, moment: Moment) -> Unpark {
        let duty = if USES_TIMEOUTS {
            sleepers.watch().duty(moment)
        } else {
            Duty::None
        };
        let period = match duty {
            Duty::None => return Unpark(None),
            Duty::Recruit => {
                let in_driver = sleepers.in_driver.as_ref().map(|(sleeper, _)| sleeper);
                return Unpark(sleepers.others.last().or(in_driver).cloned());
            }
            Duty::Arm => Some(WATCHDOG_PERIOD),
            Duty::Disarm => None,
        };
        sleepers.watchdog_due = period.map(|period| moment.now + period);
        self.watchdog.set(period);
        Unpark(None)
    }
}

impl Sleepers {
    fn unlist(&mut self, parked: &Parked<'_>) {
        let is_listed = !parked.sleeper.is_roused();
        match parked.place {
            Place::Driver { .. } => self.in_driver = None,
            Place::Watchdog(_) => (self.on_watchdog, self.watchdog_is_taken) = (None, false),
            Place::Condvar if is_listed => self
                .others
                .retain(|other| !Arc::ptr_eq(other, parked.sleeper)),
            Place::Condvar => {}
        }
    }

    fn watch(&self) -> Watch {
        let asleep = self.others.len()
            + usize::from(self.in_driver.is_some())
            + usize::from(self.on_watchdog.is_some());
        Watch {
            is_any_awake: self.runners > asleep,
            is_any_asleep: asleep > 0,
            has_sentinel: self.on_watchdog.is_some(),
            sentinel_is_leaving: self.watchdog_is_taken && self.on_watchdog.is_none(),
            is_kept_from_driver: matches!(self.in_driver, Some((_, true))),
            watchdog_due: self.watchdog_due,
        }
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
    /// Blocks until the runner is unparked, has events in `woken`, is due to keep watch, or `limit` is over.
    /// It may return early.
    pub(super) fn wait(&self, limit: Option<Duration>, woken: &mut Vec<Waker>) {
        let parker = &self.sleeper.parker;
        match &self.place {
            Place::Driver { guard, keeps_watch } => {
                let timeout = limit
                    .into_iter()
                    .chain(keeps_watch.then_some(WATCH_PERIOD_IN_DRIVER))
                    .min();
                guard.park(parker, timeout, woken);
            }
            Place::Watchdog(watchdog) => {
                parker.park_in(Arc::<Watchdog>::clone(watchdog), || watchdog.wait(limit))
            }
            Place::Condvar => parker.park(limit),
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

#[cfg(all(test, not(filch_loom)))]
impl Idle {
    pub(super) fn watchdog_due(&self) -> Option<Instant> {
        self.sleepers.lock().watchdog_due
    }
}

#[cfg(all(test, not(filch_loom)))]
impl Unpark {
    pub(super) fn is_nobody(&self) -> bool {
        self.0.is_none()
    }
}
