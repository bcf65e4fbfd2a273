//! What each runner publishes about itself, for dumps, stall reports and metrics.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use filch_core::sync::{AtomicBool, AtomicPtr, AtomicU64, Mutex};
use filch_core::{Meta, id};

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
    location: AtomicPtr<Location<'static>>,
    /// The last task that had a label, with the number of its poll.
    labelled: Mutex<Option<(u64, Meta)>>,
    /// Entries to and exits from `block_in_place` or a local set: odd while inside.
    asides: AtomicU64,
    /// Whether the runner is at work, and not parked.
    ///
    /// Ordering: the monitor's fences; see [`Monitor::notify`].
    is_awake: AtomicBool,
    monitor: Option<Arc<Monitor>>,
    pub(crate) timeline: Option<Arc<Timeline>>,
    /// The system's id of the runner's thread, if stalls have stacks.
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

    /// For a blocking thread of the current runtime. Only the timeline sees its jobs.
    pub(crate) fn for_jobs() -> Arc<Self> {
        let timeline = crate::context::with_current(|runtime| runtime?.observers.timeline.clone());
        Self::new(Self::OF_JOBS, None, timeline)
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
            location: AtomicPtr::new(std::ptr::from_ref(Location::caller()).cast_mut()),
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

    #[inline]
    pub(crate) fn begin_poll(&self, task: &Meta) {
        // Ordering: each Release pairs with an Acquire in `current_poll`. Who sees this count sees the
        // last id cleared; who sees this location or id sees the count; who sees the id sees them all.
        self.polls.store(self.polls() + 1, Release);
        if task.label().is_some() {
            self.publish_labelled(task);
        } else {
            self.location
                .store(std::ptr::from_ref(task.location()).cast_mut(), Release);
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
        // SAFETY: only `&'static Location` values are stored there.
        let location = unsafe { &*self.location.load(Acquire) };
        let labelled = self.labelled.lock().clone();
        let asides = self.asides.load(Acquire);
        (self.polls() == number).then_some(CurrentPoll {
            number,
            task: match labelled {
                Some((poll, task)) if poll == number => task,
                _ => Meta::unlabelled(id, location),
            },
            asides,
        })
    }

    /// Until the guard is dropped, the time is not the current poll's.
    #[must_use]
    pub(crate) fn step_aside(&self) -> impl Drop {
        // Ordering: as for the location.
        self.asides.fetch_add(1, Release);
        scopeguard::guard((), |()| {
            self.asides.fetch_add(1, Release);
            self.notify_monitor();
        })
    }

    /// The runner is at work until the guard is dropped, except while it is parked.
    #[must_use]
    pub(crate) fn start_work(&self) -> impl Drop {
        if let Some(stacks) = self.monitor.as_ref().and_then(|monitor| monitor.stacks) {
            self.thread.store((stacks.this_thread)(), Relaxed);
        }
        self.is_awake.store(true, Relaxed);
        self.notify_monitor();
        scopeguard::guard((), |()| self.is_awake.store(false, Relaxed))
    }

    /// Counts a park, which lasts until the guard is dropped.
    #[must_use]
    pub(crate) fn park(&self) -> impl Drop {
        self.parks.add(1);
        self.is_awake.store(false, Relaxed);
        let recorded = self.timeline.as_ref().map(|timeline| timeline.park());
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
