//! What each runner publishes about itself, for dumps, stall reports and metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use filch_core::sync::{AtomicBool, AtomicU64, Mutex};
use filch_core::{Meta, id, waits};

use super::Monitor;
use super::timeline::Timeline;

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
    pub(crate) spawned: Counter,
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
    /// Polls begun.
    pub polls: u64,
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
        crate::context::with_current(|runtime| Some(runtime?.observers.observe_jobs()))
            .unwrap_or_else(Self::unobserved)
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
    pub(crate) fn step_aside(&self) -> impl Drop {
        // Ordering: as for the details.
        self.asides.fetch_add(1, Release);
        scopeguard::guard((), |()| {
            self.asides.fetch_add(1, Release);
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

    fn notify_monitor(&self) {
        if let Some(monitor) = &self.monitor {
            monitor.notify();
        }
    }

    pub(crate) fn counts(&self, queued: usize) -> WorkerCounts {
        WorkerCounts {
            polls: self.polls(),
            stolen: self.stolen.get(),
            steal_operations: self.steal_operations.get(),
            parks: self.parks.get(),
            unparks: self.unparks.get(),
            busy: Duration::from_nanos(self.busy_nanos.get()),
            queued,
        }
    }

    pub(crate) fn count_steal(&self, tasks: usize) {
        self.steal_operations.add(1);
        self.stolen.add(tasks as u64);
        self.timeline
            .iter()
            .for_each(|timeline| timeline.steal(tasks));
    }

    pub(crate) fn add_busy_time(&self, time: Duration) {
        self.busy_nanos.add(time.as_nanos() as u64);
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

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
