//! A runtime's counters and queue depths.

mod configuration;
mod histograms;

use std::thread::ThreadId;
use std::time::Duration;

use filch_scheduler::WorkerCounts;

pub use self::configuration::{
    HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram,
    LogHistogramBuilder,
};
use super::Handle;

/// Reads a runtime's current figures. Each call takes a new reading, and none waits for a worker.
///
/// All of Tokio's are here, with or without `--cfg tokio_unstable`. Only the histograms have to be switched on.
///
/// Methods that take a `worker` panic unless it is below [`num_workers`](Self::num_workers).
///
/// # Examples
///
/// ```
/// let runtime = filch::runtime::Builder::new().worker_threads(1).build()?;
/// runtime.spawn(async {}).join()?;
///
/// let metrics = runtime.metrics();
/// assert_eq!(metrics.num_alive_tasks(), 0);
/// assert_eq!(metrics.worker_poll_count(0), 1);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(pub(super) Handle);

impl RuntimeMetrics {
    /// The size of the pool.
    pub fn num_workers(&self) -> usize {
        self.0.0.workers()
    }

    /// Tasks that have been spawned and have not finished. Blocking jobs are not counted.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.0.alive_tasks()
    }

    /// The same as [`num_alive_tasks`](Self::num_alive_tasks).
    #[deprecated = "use `num_alive_tasks`"]
    pub fn active_tasks_count(&self) -> usize {
        self.num_alive_tasks()
    }

    #[doc(hidden)]
    #[deprecated = "use `global_queue_depth`"]
    pub fn injection_queue_depth(&self) -> usize {
        self.global_queue_depth()
    }

    /// Times that a task was spawned or woken by a thread that does not run the runtime's tasks.
    pub fn remote_schedule_count(&self) -> u64 {
        self.0.0.remote_schedules()
    }

    /// Polls in which the [budget](crate::task::coop) has refused an operation, for their number or for time.
    pub fn budget_forced_yield_count(&self) -> u64 {
        self.0.0.forced_yields()
    }

    /// Times that a [standby thread](super::Builder::standby_threads) was called up, since every worker was stuck.
    pub fn standby_call_up_count(&self) -> u64 {
        self.0.0.standby_call_ups()
    }

    /// Sockets, pipes and the like that have been registered for events.
    #[cfg(feature = "net")]
    pub fn io_driver_fd_registered_count(&self) -> u64 {
        self.0.0.driver().io_counts().registered
    }

    /// Those of them that are registered no more.
    #[cfg(feature = "net")]
    pub fn io_driver_fd_deregistered_count(&self) -> u64 {
        self.0.0.driver().io_counts().deregistered
    }

    /// The events that the system has reported for them.
    #[cfg(feature = "net")]
    pub fn io_driver_ready_count(&self) -> u64 {
        self.0.0.driver().io_counts().events
    }

    /// Tasks spawned so far. Blocking jobs are not counted.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.0.0.spawned_tasks()
    }

    /// Ready tasks that no worker has taken yet: those from other threads, and High and Low ones.
    pub fn global_queue_depth(&self) -> usize {
        self.0.0.injected_tasks()
    }

    /// The threads of the blocking pool.
    pub fn num_blocking_threads(&self) -> usize {
        self.0.0.blocking_counts().threads
    }

    /// Those of them that wait for a job.
    pub fn num_idle_blocking_threads(&self) -> usize {
        self.0.0.blocking_counts().idle_threads
    }

    /// Blocking jobs that wait for a thread.
    pub fn blocking_queue_depth(&self) -> usize {
        self.0.0.blocking_counts().queued
    }

    /// Ready tasks in the worker's own queue.
    #[track_caller]
    pub fn worker_local_queue_depth(&self, worker: usize) -> usize {
        self.worker(worker).queued
    }

    /// The thread that is the worker, once that has started. It stays the same through `block_in_place`. On a
    /// runtime of one thread, it is the one that ran the tasks last.
    #[track_caller]
    pub fn worker_thread_id(&self, worker: usize) -> Option<ThreadId> {
        self.worker(worker).thread
    }

    /// Times that a task was spawned or woken on the worker's thread, or has yielded there.
    #[track_caller]
    pub fn worker_local_schedule_count(&self, worker: usize) -> u64 {
        self.worker(worker).scheduled
    }

    /// A worker's queues have no limit, and never overflow. What stands for it is the number of times that so many
    /// tasks became ready at once that the worker put them behind its other work, as a burst.
    #[track_caller]
    pub fn worker_overflow_count(&self, worker: usize) -> u64 {
        self.worker(worker).overflows
    }

    /// Times that the worker has gone to sleep with no task polled since it woke.
    #[track_caller]
    pub fn worker_noop_count(&self, worker: usize) -> u64 {
        self.worker(worker).noops
    }

    /// A moving average of the worker's time for a poll, with its own work between polls. It covers its latest ten
    /// polls or 100 µs of work, whichever is more. Unlike Tokio's, a runtime of one thread has it too.
    #[track_caller]
    pub fn worker_mean_poll_time(&self, worker: usize) -> Duration {
        self.worker(worker).mean_poll_time
    }

    /// The worker's polls that took over 100 µs, and so kept other tasks waiting. Time for which the system took
    /// the core away is counted in.
    #[track_caller]
    pub fn worker_heavy_poll_count(&self, worker: usize) -> u64 {
        self.worker(worker).heavy_polls
    }

    /// Polls of tasks that the worker has begun. The future of a `block_on` is no task.
    #[track_caller]
    pub fn worker_poll_count(&self, worker: usize) -> u64 {
        self.worker(worker).polls
    }

    /// Tasks that the worker has stolen from others.
    #[track_caller]
    pub fn worker_steal_count(&self, worker: usize) -> u64 {
        self.worker(worker).stolen
    }

    /// The steals in which it got them.
    #[track_caller]
    pub fn worker_steal_operations(&self, worker: usize) -> u64 {
        self.worker(worker).steal_operations
    }

    /// Times that the worker has gone to sleep. On a pool, stopping for shutdown counts as one.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.worker(worker).parks
    }

    /// Times that the worker has gone to sleep or woken: odd while it sleeps.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        let counts = self.worker(worker);
        counts.parks + counts.unparks
    }

    /// The time that the worker has been awake. A poll is counted after it has returned.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        self.worker(worker).busy
    }

    #[track_caller]
    fn worker(&self, worker: usize) -> WorkerCounts {
        self.assert_has(worker);
        self.0.0.worker_counts(worker).expect("each worker counts")
    }

    #[track_caller]
    fn assert_has(&self, worker: usize) {
        let count = self.num_workers();
        assert!(
            worker < count,
            "there is no worker {worker}: the runtime has {count}"
        );
    }
}
