//! What each runner publishes about itself, for patrols, dumps, stall reports and metrics.

use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use filch_core::sync::{self, AtomicPtr, AtomicU64, Mutex};
use filch_core::{Id, Meta};

/// One runner's counters, and a copy of its current task's metadata. A reader never follows a pointer
/// to the task, which may be freed at any moment, and never waits for a poll.
#[repr(align(128))]
pub(crate) struct Activity {
    /// Stand-ins are numbered after the workers.
    pub(crate) index: usize,
    /// Polls begun. It is also the sequence number that guards the next three.
    polls: AtomicU64,
    /// Zero between polls.
    task_id: AtomicU64,
    location: AtomicPtr<Location<'static>>,
    /// The last task that had a label, with the number of its poll.
    labelled: Mutex<Option<(u64, Meta)>>,
    /// Entries to and exits from `block_in_place`: odd while inside.
    asides: AtomicU64,
    /// Nanoseconds from `epoch` to the runner's last look at the clock.
    heartbeat: Counter,
    epoch: Instant,
    pub(crate) spawned: Counter,
    pub(crate) finished: Counter,
    pub(crate) stolen: Counter,
    pub(crate) steal_operations: Counter,
    pub(crate) parks: Counter,
    pub(crate) unparks: Counter,
    pub(crate) busy_nanos: Counter,
}

/// A poll that was under way.
pub(crate) struct CurrentPoll {
    pub(crate) number: u64,
    pub(crate) task: Meta,
    pub(crate) asides: u64,
}

impl Activity {
    pub(crate) fn new(index: usize) -> Arc<Self> {
        Arc::new(Self {
            index,
            polls: AtomicU64::new(0),
            task_id: AtomicU64::new(0),
            location: AtomicPtr::new(std::ptr::from_ref(Location::caller()).cast_mut()),
            labelled: Mutex::new(None),
            asides: AtomicU64::new(0),
            heartbeat: Counter::default(),
            epoch: sync::now(),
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
        self.task_id.store(task.id.0.get(), Release);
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
        let id = Id(NonZeroU64::new(self.task_id.load(Acquire))?);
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

    /// The runner enters or leaves `block_in_place`.
    pub(crate) fn count_aside(&self) {
        // Ordering: as for the location.
        self.asides.fetch_add(1, Release);
    }

    pub(crate) fn beat(&self, now: Instant) {
        self.heartbeat.set((now - self.epoch).as_nanos() as u64);
    }

    pub(crate) fn last_heartbeat(&self) -> Instant {
        self.epoch + Duration::from_nanos(self.heartbeat.get())
    }

    pub(crate) fn count_steal(&self, tasks: usize) {
        self.steal_operations.add(1);
        self.stolen.add(tasks as u64);
    }

    pub(crate) fn add_busy_time(&self, time: Duration) {
        self.busy_nanos.add(time.as_nanos() as u64);
    }
}

/// A statistic with one writer at a time, which therefore needs no atomic addition.
///
/// Ordering: none; a reader sees at least the additions that happened before it.
#[derive(Default)]
pub(crate) struct Counter(std::sync::atomic::AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    #[inline]
    fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
