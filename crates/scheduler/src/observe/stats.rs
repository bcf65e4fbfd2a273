//! What each runner publishes about itself, for dumps, stall reports and metrics.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;
use std::time::Duration;

use filch_core::sync::{AtomicBool, AtomicU64, Mutex};
use filch_core::{Meta, id, waits};

use super::Monitor;
use super::timeline::Timeline;
use crate::instruments::Instruments;

/// One runner's counters, and a copy of its current task's metadata. A reader never follows a pointer
/// to the task, which may be freed at any moment, and never waits for a poll.
#[repr(align(128))]
pub(crate) struct WorkerStats {
    /// Stand-ins are numbered after the workers.
    pub(crate) index: usize,
    /// Polls begun. It is also the sequence number that guards the next three.
    polls: AtomicU64,
    /// Zero between polls.
    task_id: AtomicU64,
    /// The rest of the last metadata that owned no memory.
    details: AtomicU64,
    /// The last task whose metadata did, as a label does, with the number of its poll.
    labelled: Mutex<Option<(u64, Meta)>>,
    /// Entries to and exits from `block_in_place` or a local set: odd while inside.
    asides: AtomicU64,
    /// Whether the runner is at work, and not parked.
    ///
    /// Ordering: the monitor's fences; see [`Monitor::notify`].
    is_awake: AtomicBool,
    monitor: Option<Arc<Monitor>>,
    timeline: Option<Arc<Timeline>>,
    /// The id of the runner's thread.
    ///
    /// Ordering: the count of its next poll publishes it.
    pub(super) thread: std::sync::atomic::AtomicU32,
    /// Whether it has a timeline or instruments.
    ///
    /// Ordering: none; only the runner reads it, and it is set before the runner's first poll.
    is_observed: std::sync::atomic::AtomicBool,
    instruments: OnceLock<Arc<Instruments>>,
    thread_id: parking_lot::Mutex<Option<ThreadId>>,
    /// The [number](super::thread::unique_number) of that thread, which spares it the lock when it comes back.
    claimed_by: filch_core::sync::plain::AtomicU64,
    pub(crate) spawned: Counter,
    /// Tasks that it has queued again, after a wake or a yield.
    pub(crate) rescheduled: Counter,
    /// Those of its polls that were of a `block_on`'s future. Each is counted here first.
    pub(crate) main_polls: Counter,
    /// The most polls of tasks that a reader has worked out so far.
    task_polls_read: filch_core::sync::plain::AtomicU64,
    pub(crate) heavy_polls: Counter,
    pub(crate) forced_yields: Counter,
    pub(crate) overflows: Counter,
    noops: Counter,
    task_polls_at_park: Counter,
    mean_poll: MeanPollTime,
    pub(crate) finished: Counter,
    stolen: Counter,
    pub(crate) steal_operations: Counter,
    parks: Counter,
    unparks: Counter,
    busy_nanos: Counter,
}

/// One worker's statistics.
#[derive(Debug)]
pub struct WorkerCounts {
    /// Polls of tasks begun.
    pub polls: u64,
    /// Polls that took a slice or more.
    pub heavy_polls: u64,
    /// The average length of its latest polls.
    pub mean_poll_time: Duration,
    /// Tasks that were spawned, woken or queued again on its thread.
    pub scheduled: u64,
    /// Times that a poll has made a crowd of tasks ready.
    pub overflows: u64,
    /// Times that it went to sleep with no task polled since the last.
    pub noops: u64,
    /// The thread that runs it, or ran it last.
    pub thread: Option<ThreadId>,
    /// Tasks stolen.
    pub stolen: u64,
    /// Steals that got at least one task.
    pub steal_operations: u64,
    /// Times that it went to sleep.
    pub parks: u64,
    /// Times that it woke again.
    pub unparks: u64,
    /// Time awake.
    pub busy: Duration,
    /// Tasks in its own queues.
    pub queued: usize,
}

/// A poll that was under way.
pub(crate) struct CurrentPoll {
    pub(crate) number: u64,
    pub(crate) task: Meta,
    pub(crate) asides: u64,
}

impl WorkerStats {
    /// Statistics that nobody reads.
    pub(crate) fn unobserved() -> Arc<Self> {
        Self::new(0, None, None)
    }

    /// For a blocking thread of the current runtime. The monitor does not watch its jobs.
    pub(crate) fn for_jobs() -> Arc<Self> {
        let stats = crate::context::with_current(|runtime| Some(runtime?.observers.observe_jobs()))
            .unwrap_or_else(Self::unobserved);
        crate::context::with_current(|runtime| {
            stats.instrument(runtime.and_then(|runtime| runtime.instruments()));
        });
        stats
    }

    /// The index of every blocking thread.
    pub(crate) const OF_JOBS: usize = usize::MAX;

    pub(super) fn new(
        index: usize,
        monitor: Option<Arc<Monitor>>,
        timeline: Option<Arc<Timeline>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            index,
            is_observed: timeline.is_some().into(),
            instruments: OnceLock::new(),
            thread_id: Default::default(),
            claimed_by: Default::default(),
            polls: AtomicU64::new(0),
            task_id: AtomicU64::new(0),
            details: AtomicU64::new(0),
            labelled: Mutex::new(None),
            asides: AtomicU64::new(0),
            is_awake: AtomicBool::new(false),
            monitor,
            timeline,
            thread: Default::default(),
            spawned: Counter::default(),
            rescheduled: Counter::default(),
            main_polls: Counter::default(),
            task_polls_read: Default::default(),
            heavy_polls: Counter::default(),
            forced_yields: Counter::default(),
            overflows: Counter::default(),
            noops: Counter::default(),
            task_polls_at_park: Counter::default(),
            mean_poll: MeanPollTime::default(),
            finished: Counter::default(),
            stolen: Counter::default(),
            steal_operations: Counter::default(),
            parks: Counter::default(),
            unparks: Counter::default(),
            busy_nanos: Counter::default(),
        })
    }

    /// The timeline, while it takes in polls.
    #[inline(always)]
    pub(crate) fn recording(&self) -> Option<&Timeline> {
        self.timeline.as_deref().filter(|timeline| timeline.is_on())
    }

    #[inline]
    pub(crate) fn begin_poll(&self, task: &Meta) {
        // Ordering: each Release pairs with an Acquire in `current_poll`. Who sees this count sees the
        // last id cleared; who sees these details or this id sees the count; who sees the id sees them all.
        self.polls.store(self.polls() + 1, Release);
        match task.to_bits() {
            Some(bits) => self.details.store(bits, Release),
            None => self.publish_labelled(task),
        }
        self.task_id.store(id::number(task.id), Release);
    }

    /// Has its polls go through `instruments`, if there are any.
    pub(crate) fn instrument(&self, instruments: Option<&Arc<Instruments>>) {
        if let Some(instruments) = instruments {
            self.instruments.get_or_init(|| instruments.clone());
            self.is_observed.store(true, Relaxed);
        }
    }

    pub(crate) fn instruments(&self) -> Option<&Arc<Instruments>> {
        self.instruments.get()
    }

    /// Whether anything optional may have to see its polls.
    #[inline(always)]
    pub(crate) fn is_observed(&self) -> bool {
        self.is_observed.load(Relaxed)
    }

    /// Notes that the calling thread is the runner.
    pub(crate) fn claim_for_this_thread(&self) {
        // Ordering: none; whatever makes a thread the runner orders it after the last one.
        let number = super::thread::unique_number();
        if self.claimed_by.load(Relaxed) != number {
            self.claimed_by.store(number, Relaxed);
            *self.thread_id.lock() = Some(std::thread::current().id());
        }
    }

    #[cold]
    fn publish_labelled(&self, task: &Meta) {
        *self.labelled.lock() = Some((self.polls(), task.clone()));
    }

    #[inline]
    pub(crate) fn end_poll(&self) {
        // Ordering: published by the next count, or by the task's completion.
        self.task_id.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn polls(&self) -> u64 {
        // Ordering: none; it is a statistic, and `current_poll` orders its own reads.
        self.polls.load(Relaxed)
    }

    /// `None` between polls, and also if the runner moved on during the call.
    pub(crate) fn current_poll(&self) -> Option<CurrentPoll> {
        // Ordering: see `begin_poll`. If the count is the same at the end, all belong to one poll.
        let number = self.polls.load(Acquire);
        let id = id::from_number(self.task_id.load(Acquire))?;
        let details = self.details.load(Acquire);
        let labelled = self.labelled.lock().clone();
        let asides = self.asides.load(Acquire);
        (self.polls() == number).then(|| CurrentPoll {
            number,
            task: match labelled {
                Some((poll, task)) if poll == number => task,
                // SAFETY: that poll stored them, from `to_bits`, since it published no label.
                _ => unsafe { Meta::from_bits(id, details) },
            },
            asides,
        })
    }

    /// Until the guard is dropped, the time is not the current poll's.
    #[must_use]
    #[inline]
    pub(crate) fn step_aside(&self) -> impl Drop {
        // Ordering: as for the details. Only the runner writes it.
        let count = || (self.asides).store(self.asides.load(Relaxed) + 1, Release);
        count();
        scopeguard::guard((), move |()| {
            count();
            self.notify_monitor();
        })
    }

    /// The runner is at work until the guard is dropped, except while it is parked.
    #[must_use]
    pub(crate) fn start_work(&self) -> impl Drop {
        self.thread.store(super::thread::this_thread(), Relaxed);
        self.is_awake.store(true, Relaxed);
        self.notify_monitor();
        scopeguard::guard((), |()| {
            self.is_awake.store(false, Relaxed);
            waits::expire_time();
        })
    }

    /// Counts a park, which lasts until the guard is dropped.
    #[must_use]
    pub(crate) fn park(&self) -> impl Drop {
        self.parks.add(1);
        let task_polls = self.polls() - self.main_polls.get();
        if self.task_polls_at_park.replace(task_polls) == task_polls {
            self.noops.add(1);
        }
        self.is_awake.store(false, Relaxed);
        let recorded = self.recording().and_then(Timeline::park);
        scopeguard::guard((), |()| {
            drop(recorded);
            self.unparks.add(1);
            self.is_awake.store(true, Relaxed);
            self.notify_monitor();
        })
    }

    /// Whether a poll of this runner could become a stall.
    pub(super) fn is_active(&self) -> bool {
        self.is_awake.load(Relaxed) && self.asides.load(Relaxed).is_multiple_of(2)
    }

    #[inline]
    fn notify_monitor(&self) {
        if let Some(monitor) = &self.monitor {
            monitor.notify();
        }
    }

    pub(crate) fn counts(&self, queued: usize) -> WorkerCounts {
        WorkerCounts {
            polls: self.task_polls(),
            heavy_polls: self.heavy_polls.get(),
            mean_poll_time: Duration::from_nanos(self.mean_poll.nanos.get()),
            scheduled: self.spawned.get() + self.rescheduled.get(),
            overflows: self.overflows.get(),
            noops: self.noops.get(),
            thread: *self.thread_id.lock(),
            stolen: self.stolen.get(),
            steal_operations: self.steal_operations.get(),
            parks: self.parks.get(),
            unparks: self.unparks.get(),
            busy: Duration::from_nanos(self.busy_nanos.get()),
            queued,
        }
    }

    /// It never falls, since monitoring subtracts one reading from the next.
    fn task_polls(&self) -> u64 {
        // Ordering: Acquire pairs with `begin_poll`. So each poll of a main future that is in the first count is
        // in the second, and the difference can only be too low.
        let polls = (self.polls.load(Acquire)).saturating_sub(self.main_polls.get());
        polls.max(self.task_polls_read.fetch_max(polls, Relaxed))
    }

    pub(crate) fn count_steal(&self, tasks: usize) {
        self.steal_operations.add(1);
        self.stolen.add(tasks as u64);
        self.timeline
            .iter()
            .for_each(|timeline| timeline.steal(tasks));
    }

    pub(crate) fn add_busy_time(&self, time: Duration) {
        let nanos = time.as_nanos() as u64;
        self.busy_nanos.add(nanos);
        self.mean_poll.add_busy_time(nanos, self.polls());
    }

    /// This much of the next busy time went into waiting for a task.
    pub(crate) fn add_spin_time(&self, time: Duration) {
        self.mean_poll.spin_nanos.add(time.as_nanos() as u64);
    }
}

/// A moving average, worked out from a runner's busy time so that no poll need be timed for it.
#[derive(Default)]
struct MeanPollTime {
    nanos: Counter,
    /// The runner's count of polls at the last update.
    polls: Counter,
    /// The time since then that was no poll's.
    spin_nanos: Counter,
}

impl MeanPollTime {
    /// So many polls replace the average outright, and fewer their share of it.
    const POLLS_AVERAGED: u64 = 10;

    fn add_busy_time(&self, nanos: u64, all_polls: u64) {
        let polls = all_polls - self.polls.replace(all_polls);
        let nanos = nanos.saturating_sub(self.spin_nanos.replace(0));
        if let Some(latest) = nanos.checked_div(polls) {
            let whole = all_polls.min(Self::POLLS_AVERAGED);
            let part = polls.min(whole);
            let mean = (self.nanos.get() * (whole - part) + latest * part) / whole;
            self.nanos.replace(mean);
        }
    }
}

/// A statistic with one writer at a time, which therefore needs no atomic addition.
///
/// Ordering: none; a reader sees at least the additions that happened before it.
#[derive(Default)]
pub(crate) struct Counter(filch_core::sync::plain::AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    fn replace(&self, value: u64) -> u64 {
        let old = self.get();
        self.0.store(value, Relaxed);
        old
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
