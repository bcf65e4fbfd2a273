//! Seeing a runtime from outside: statistics, lists of tasks, a timeline, and sightings of long polls.
//!
//! Runners only publish. Nothing here polls a task or waits for a runner. The crate `filch-diagnose` turns
//! what is published into reports.

pub(crate) mod calls;
mod census;
mod monitor;
mod stats;
mod thread;
pub mod timeline;

use std::any::Any;
use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_utils::CachePadded;
use filch_core::sync::Mutex;
use filch_core::sync::plain::AtomicU64;
use filch_core::waits::{self, Uptime};
use filch_core::{OwnedTasks, Runnable, Schedule};

pub use self::census::{Census, OnThread, Seen};
use self::monitor::Monitor;
pub use self::monitor::Stall;
pub use self::stats::WorkerCounts;
pub(crate) use self::stats::{Counter, WorkerStats};
pub use self::thread::{cpu_time, this_thread};
use self::timeline::{Recording, Timeline};
use crate::{Config, clock};

pub(crate) struct Observers {
    pub(crate) workers: Box<[Arc<WorkerStats>]>,
    /// Each with whether it is in use. They are reused and never removed, so that their counts stay.
    stand_ins: Mutex<Vec<(Arc<WorkerStats>, bool)>>,
    /// Those that have been polled inside this runtime.
    local_sets: Mutex<Vec<Weak<ObservedSet>>>,
    /// Those of the blocking threads.
    job_runners: Mutex<Vec<Weak<WorkerStats>>>,
    /// Those of the calls of `block_on` that the monitor watches.
    watched_calls: Mutex<Vec<Weak<WorkerStats>>>,
    /// Ordering: none; it is set before anybody else has the runtime.
    is_of_default_runtime: AtomicBool,
    /// Tasks spawned and cancelled by threads that have no statistics of their own.
    ///
    /// Ordering: none; they are statistics.
    spawned_outside: CachePadded<AtomicU64>,
    cancelled_outside: AtomicU64,
    /// Present only if stall reports were asked for.
    monitor: Option<Arc<Monitor>>,
    pub(crate) timeline: Option<Arc<Timeline>>,
    /// Reentrant, since thawing a task may call a waker of the user's.
    dumping: parking_lot::ReentrantMutex<()>,
    /// What one dump leaves for the next.
    dump_state: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// What a runtime sees of a local set. The set owns it.
pub(crate) struct ObservedSet {
    owner: Arc<OwnedTasks>,
    pub(crate) stats: Arc<WorkerStats>,
}

impl Observers {
    pub(crate) fn new(config: &Config, timeline: Option<Arc<Timeline>>) -> Self {
        // The first reading is the clock's zero, and so the time of a spawn that has started this runtime.
        recent_uptime();
        waits::install_clock(recent_uptime);
        let monitor = Monitor::new(config).map(Arc::new);
        let stats = |index| WorkerStats::new(index, monitor.clone(), timeline.clone());
        Self {
            workers: (0..config.flavor.workers()).map(stats).collect(),
            stand_ins: Mutex::default(),
            local_sets: Mutex::default(),
            job_runners: Mutex::default(),
            watched_calls: Mutex::default(),
            is_of_default_runtime: AtomicBool::new(false),
            spawned_outside: CachePadded::default(),
            cancelled_outside: AtomicU64::new(0),
            monitor,
            timeline,
            dumping: Default::default(),
            dump_state: OnceLock::new(),
        }
    }

    /// `scheduler`, with its wakes in the timeline if there is one.
    pub(crate) fn recording(&self, scheduler: Arc<impl Schedule + 'static>) -> Arc<dyn Schedule> {
        match &self.timeline {
            Some(timeline) => Arc::new(Recording(timeline.clone(), scheduler)),
            None => scheduler,
        }
    }

    #[inline(always)]
    pub(crate) fn record_spawn(&self, task: &Runnable) {
        if let Some(timeline) = self.timeline.as_ref().filter(|timeline| timeline.is_on()) {
            filch_core::cold_path();
            timeline.ready(task, true);
        }
    }

    /// Lends `body` statistics that no other runner is using.
    pub(crate) fn with_stand_in_stats<R>(&self, body: impl FnOnce(Arc<WorkerStats>) -> R) -> R {
        let mut stand_ins = self.stand_ins.lock();
        let free = stand_ins.iter().position(|(_, in_use)| !in_use);
        let place = free.unwrap_or_else(|| {
            let place = stand_ins.len();
            stand_ins.push((
                WorkerStats::new(
                    self.workers.len() + place,
                    self.monitor.clone(),
                    self.timeline.clone(),
                ),
                true,
            ));
            place
        });
        stand_ins[place].1 = true;
        let stats = stand_ins[place].0.clone();
        drop(stand_ins);
        let result = body(stats);
        self.stand_ins.lock()[place].1 = false;
        result
    }

    /// Shows a local set's tasks in dumps, and its polls as those of the runner `index`, for as long as
    /// the result is kept.
    pub(crate) fn observe_set(&self, owner: Arc<OwnedTasks>, index: usize) -> Arc<ObservedSet> {
        let stats = WorkerStats::new(index, self.monitor.clone(), self.timeline.clone());
        let set = Arc::new(ObservedSet { owner, stats });
        register(&mut self.local_sets.lock(), &set);
        set
    }

    /// Shows the calling thread's blocking jobs in dumps, for as long as the result is kept.
    fn observe_jobs(&self) -> Arc<WorkerStats> {
        let stats = WorkerStats::new(WorkerStats::OF_JOBS, None, self.timeline.clone());
        stats.thread.store(thread::this_thread(), Relaxed);
        register(&mut self.job_runners.lock(), &stats);
        stats
    }

    /// Has the monitor, if there is one, watch the polls that are published in the result.
    #[inline]
    fn watch_block_on(&self) -> Option<Arc<WorkerStats>> {
        let stats = WorkerStats::new(Stall::NO_WORKER, Some(self.monitor.clone()?), None);
        register(&mut self.watched_calls.lock(), &stats);
        Some(stats)
    }

    /// Has dumps list the calls of `block_on` on threads that are in no runtime.
    pub(crate) fn list_calls_outside_runtimes(&self) {
        self.is_of_default_runtime.store(true, Relaxed);
    }

    /// Keeps other threads' dumps out, since a task that one has frozen would look ready to another.
    #[must_use]
    pub(crate) fn dump_alone(&self) -> impl Sized {
        self.dumping.lock()
    }

    #[inline]
    pub(crate) fn count_outside_spawn(&self) {
        self.spawned_outside.fetch_add(1, Relaxed);
    }

    pub(crate) fn outside_spawns(&self) -> u64 {
        self.spawned_outside.load(Relaxed)
    }

    pub(crate) fn count_outside_cancellation(&self) {
        self.cancelled_outside.fetch_add(1, Relaxed);
    }

    pub(crate) fn spawned_tasks(&self) -> u64 {
        let by_runners: u64 = self.runners().iter().map(|stats| stats.spawned.get()).sum();
        self.spawned_outside.load(Relaxed) + by_runners
    }

    pub(crate) fn alive_tasks(&self) -> usize {
        let by_runners: u64 = self
            .runners()
            .iter()
            .map(|stats| stats.finished.get())
            .sum();
        let finished = self.cancelled_outside.load(Relaxed) + by_runners;
        self.spawned_tasks().saturating_sub(finished) as usize
    }

    /// Workers, then stand-ins.
    pub(crate) fn runners(&self) -> Vec<Arc<WorkerStats>> {
        let stand_ins = self.stand_ins.lock();
        let stand_ins = stand_ins.iter().map(|(stats, _)| stats);
        self.workers.iter().chain(stand_ins).cloned().collect()
    }

    fn sets(&self) -> Vec<Arc<ObservedSet>> {
        living(&self.local_sets)
    }
}

impl crate::Runtime {
    /// What one of its dumps leaves for the next. Every call must name the same type.
    pub fn dump_state<T: Any + Default + Send + Sync>(&self) -> &T {
        let state = (self.observers.dump_state).get_or_init(|| Box::new(T::default()));
        state.downcast_ref().expect("it has one type")
    }

    /// The timeline that records while somebody is attached, if there is one.
    pub fn timeline_on_demand(&self) -> Option<&Arc<Timeline>> {
        self.observers.timeline.as_ref()
    }
}

/// Adds to a list of things that are observed, from which those that have gone are removed now and then.
fn register<T>(list: &mut Vec<Weak<T>>, new: &Arc<T>) {
    // Only when it is full, and then with room for as many again, so that adding takes constant time.
    if list.len() == list.capacity() {
        list.retain(|old| old.strong_count() > 0);
        let live = list.len();
        list.shrink_to(2 * live);
        list.reserve(live);
    }
    list.push(Arc::downgrade(new));
}

fn living<T>(list: &Mutex<Vec<Weak<T>>>) -> Vec<Arc<T>> {
    list.lock().iter().filter_map(Weak::upgrade).collect()
}

/// The time of a spawn or a wait on a thread that is no runner. It mostly costs a look at the cycle counter.
fn recent_uptime() -> Uptime {
    thread_local!(static LAST: Cell<Option<(clock::Instant, Uptime)>> = const { Cell::new(None) });
    let recent = clock::recent();
    match LAST.get() {
        Some((then, uptime)) if then == recent => uptime,
        _ => {
            let uptime = clock::coarse_now();
            LAST.set(Some((recent, uptime)));
            uptime
        }
    }
}
