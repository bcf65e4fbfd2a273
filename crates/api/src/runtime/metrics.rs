//! A runtime's counters and queue depths.

use std::time::Duration;

use filch_scheduler::WorkerCounts;

use super::Handle;

/// Reads a runtime's current figures. Each call takes a new reading, and none waits for a worker.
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

    /// Tasks spawned so far. Blocking jobs are not counted.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.0.0.spawned_tasks()
    }

    /// Ready tasks that no worker has taken yet: those from other threads, and High and Low ones.
    pub fn global_queue_depth(&self) -> usize {
        self.0.0.injected_tasks()
    }

    /// Whether files are using io_uring, which they never do.
    pub fn uses_io_uring(&self) -> bool {
        false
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

    /// Polls that the worker has begun.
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
        match self.0.0.worker_counts(worker) {
            Some(counts) => counts,
            None => panic!(
                "there is no worker {worker}: the runtime has {}",
                self.num_workers()
            ),
        }
    }
}
