//! A runtime: an executor, the blocking pool, the threads and the observers. It only puts them together.

mod counts;
mod main_future;

use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use filch_core::sync::plain::AtomicU64;
use filch_core::{Runnable, budget, memory};

use crate::blocking::{BlockingCounts, BlockingPool};
use crate::driver::{DriverLock, OwnDriver};
use crate::instruments::Instruments;
use crate::local::LocalExecutor;
use crate::observe::timeline::Timeline;
use crate::observe::{Observers, WorkerCounts};
use crate::pool::{Pool, WorkerQueues};
use crate::threads::Threads;
use crate::{Config, Flavor, Seeder, clock, context};

/// The parts of one runtime.
pub struct Runtime {
    id: NonZeroU64,
    name: Option<String>,
    flavor: Flavor,
    file_short_cuts: bool,
    pub(crate) executor: Executor,
    pub(crate) blocking: Arc<BlockingPool>,
    shutdown_began: OnceLock<clock::Instant>,
    threads: Arc<Threads>,
    pub(crate) observers: Arc<Observers>,
    instruments: Option<Arc<Instruments>>,
    /// Whether it has instruments or a timeline.
    is_observed: bool,
    seeder: Option<Seeder>,
    /// Calls of `block_on` that `seeder` has seeded.
    ///
    /// Ordering: none; each call only needs a number of its own.
    seeded_calls: AtomicU64,
    /// Polls that the budget has ended on threads that are no runners.
    ///
    /// Ordering: none; it is a statistic.
    forced_yields_outside: AtomicU64,
    driver: OwnDriver,
}

pub(crate) enum Executor {
    Pool(Arc<Pool>),
    Local(Box<LocalExecutor>),
}

/// A spawn that the spawner must finish where user code may run, as a rule because it came too late.
pub(crate) enum SpawnError {
    /// The task was not queued, since a hook has to see it first.
    NeedsHook(Runnable),
    /// The task was not queued, and must be dropped.
    Refused(Runnable),
    /// It was queued, but no runner is left to cancel it.
    Unattended,
}

/// Spawns on this thread's current runtime, or gives the task back if there is none.
#[inline]
pub fn spawn_on_current(task: Runnable) -> Result<(), Runnable> {
    let spawned = context::with_current(
        #[inline(always)]
        |runtime| match runtime {
            Some(runtime) => Ok(runtime
                .try_spawn(task)
                .map_err(|error| (Arc::clone(runtime), error))),
            None => Err(task),
        },
    )?;
    if let Err((runtime, error)) = spawned {
        runtime.finish_spawn(error);
    }
    Ok(())
}

impl Runtime {
    /// Starts a runtime. If a thread cannot be started, stops those that were.
    pub fn start(config: Config) -> io::Result<Arc<Self>> {
        let enables_io = config.enables_io;
        let (this, worker_queues) = Self::assemble(config, None);
        let started = match &this.executor {
            Executor::Pool(pool) => {
                OwnDriver::prepare_for_threads();
                enables_io.then(|| pool.allow_descriptors());
                let weak = Arc::downgrade(pool);
                (this.driver).on_first_descriptor(move || {
                    _ = weak.upgrade().map(|pool| pool.allow_descriptors())
                });
                pool.start_workers(worker_queues)
            }
            Executor::Local(_) => Ok(()),
        };
        let started = started.and_then(|()| this.observers.start_monitor(&this.threads));
        started.inspect_err(|_| this.shut_down(None))?;
        Ok(this)
    }

    /// Makes the parts, and starts no thread. Tests may bring a driver of their own.
    pub(crate) fn assemble(
        mut config: Config,
        driver_lock: Option<DriverLock>,
    ) -> (Arc<Self>, Vec<WorkerQueues>) {
        let driver = OwnDriver::start(&config);
        let driver_lock = driver_lock.unwrap_or_else(|| driver.lock());
        let timeline = config.timeline.take();
        let timeline = timeline.map(|settings| Timeline::start(settings, driver.virtual_clock()));
        let observers = Arc::new(Observers::new(&config, timeline));
        budget::count_forced_yields_by(counts::count_forced_yield);
        let mut worker_queues = Vec::new();
        let this = Arc::new_cyclic(|this| {
            let instruments = Instruments::new(&config.instruments, config.flavor.workers(), this);
            let threads = Threads::new(this.clone(), config.threads.clone());
            let executor = if let Flavor::Pool { .. } = config.flavor {
                let pool;
                (pool, worker_queues) = Pool::new(
                    &config,
                    driver_lock,
                    threads.clone(),
                    observers.clone(),
                    instruments.clone(),
                );
                Executor::Pool(pool)
            } else {
                Executor::Local(Box::new(LocalExecutor::new(
                    &config,
                    driver_lock,
                    observers.clone(),
                    instruments.as_ref(),
                )))
            };
            Self {
                id: Self::new_id(),
                blocking: BlockingPool::new(
                    config.max_blocking_threads,
                    config.keep_alive,
                    threads.clone(),
                ),
                shutdown_began: OnceLock::new(),
                name: config.name,
                flavor: config.flavor,
                file_short_cuts: config.file_short_cuts,
                executor,
                threads,
                is_observed: instruments.is_some() || observers.timeline.is_some(),
                observers,
                instruments,
                seeder: config.seeder,
                seeded_calls: AtomicU64::new(0),
                forced_yields_outside: AtomicU64::new(0),
                driver,
            }
        });
        (this, worker_queues)
    }

    /// Declares that it will never be shut down.
    pub(crate) fn detach_threads(&self) {
        self.threads.detach();
    }

    /// Whether anybody is to shut it down. Nobody does the default runtime.
    pub fn is_owned(&self) -> bool {
        !self.threads.are_detached()
    }

    /// A number that no other runtime or local set of this process has.
    pub(crate) fn new_id() -> NonZeroU64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        // Ordering: none; only uniqueness matters.
        NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Relaxed))
    }

    /// Queues a new task. After shutdown has begun, cancels it.
    #[inline]
    pub fn spawn(&self, task: Runnable) {
        self.try_spawn(task)
            .unwrap_or_else(|error| self.finish_spawn(error));
    }

    /// The part of spawning that runs no user code on a pool.
    #[inline(always)]
    fn try_spawn(&self, task: Runnable) -> Result<(), SpawnError> {
        if self.is_observed {
            filch_core::cold_path();
            if self.instruments().is_some_and(|it| it.has_spawn_hook()) {
                return Err(SpawnError::NeedsHook(task));
            }
            self.observe_spawn(&task);
        }
        self.queue(task)
    }

    #[inline(never)]
    fn observe_spawn(&self, task: &Runnable) {
        self.observers.record_spawn(task);
        if let Some(instruments) = &self.instruments {
            instruments.task_is_ready(task.meta());
        }
    }

    #[inline(always)]
    fn queue(&self, task: Runnable) -> Result<(), SpawnError> {
        match &self.executor {
            Executor::Pool(pool) => pool.spawn(task),
            Executor::Local(local) => local.spawn(task).map_err(SpawnError::Refused),
        }
    }

    #[cold]
    fn finish_spawn(&self, error: SpawnError) {
        let instruments = self.instruments();
        match (error, &self.executor) {
            (SpawnError::NeedsHook(task), _) => {
                instruments.inspect(|it| it.call_spawn_hook(task.meta()));
                self.observe_spawn(&task);
                (self.queue(task)).unwrap_or_else(|error| self.finish_spawn(error));
            }
            (SpawnError::Refused(task), _) => self.within(|| {
                instruments.inspect(|it| it.task_is_cancelled(task.meta()));
                drop(task);
            }),
            (SpawnError::Unattended, Executor::Pool(pool)) => {
                self.within(|| pool.cancel_unattended())
            }
            (SpawnError::Unattended, Executor::Local(_)) => unreachable!("a local queue refuses"),
        }
    }

    /// Queues a task made from a [`blocking_job`](crate::blocking_job). After shutdown has begun, cancels it, unless
    /// the caller is one of the tasks, whose destructors may have cleaning up to do. Returns whether it was queued.
    pub fn spawn_blocking(&self, job: Runnable) -> bool {
        self.observers.record_spawn(&job);
        self.instruments()
            .inspect(|it| it.job_is_queued(job.meta()));
        if let Err(job) = self.blocking.spawn(job, self.is_pools_thread()) {
            self.instruments().inspect(|it| _ = it.take_job(job.meta()));
            self.within(|| drop(job));
            return false;
        }
        true
    }

    /// Has a pool's workers drop their tasks and stop, and does not wait for that.
    pub(crate) fn stop_workers(&self) {
        if let Executor::Pool(pool) = &self.executor {
            pool.begin_shutdown();
        }
    }

    /// Begins to shut down, and waits for all threads to end, at most for `timeout`. A runner or a
    /// thread of this runtime does not wait. A local executor's tasks are dropped here.
    ///
    /// # Panics
    ///
    /// If the runtime belongs to another thread.
    pub fn shut_down(&self, timeout: Option<Duration>) {
        self.shutdown_began.get_or_init(clock::now);
        match &self.executor {
            Executor::Pool(pool) => pool.begin_shutdown(),
            Executor::Local(local) => self.within(|| local.shut_down(self.is_simulated())),
        }
        self.blocking.close();
        if !context::is_runner() && !self.threads.owns_this_thread() {
            self.threads.join_all(timeout);
            crate::exit::announce_shutdown(self.id, timeout.is_none());
        }
        self.timeline()
            .into_iter()
            .for_each(|timeline| timeline.save());
        memory::release_reserve();
    }

    /// For how long its shutdown has been waiting for the caller, if that is a blocking job of its own, or is in
    /// `block_in_place`.
    pub fn shutdown_has_waited(&self) -> Option<Duration> {
        let began = self.shutdown_began.get()?;
        (self.threads.owns_this_thread() && !context::is_runner()).then(|| clock::now() - *began)
    }

    /// Runs `body` with this runtime current.
    pub fn within<R>(&self, body: impl FnOnce() -> R) -> R {
        self.threads.within(body)
    }

    /// Its timers and sockets.
    #[cfg(feature = "driver")]
    #[inline]
    pub fn driver(&self) -> &filch_driver::Driver {
        self.driver.get()
    }

    /// Its hooks and histograms, if it has any.
    #[inline]
    pub fn instruments(&self) -> Option<&Arc<Instruments>> {
        self.instruments.as_ref()
    }

    /// The index of the worker that is calling, if it is one of ours.
    #[inline]
    pub fn current_worker(&self) -> Option<usize> {
        match &self.executor {
            Executor::Pool(pool) => pool.with_own_worker(|worker| worker?.index()),
            Executor::Local(local) => local.is_driven_by_this_thread().then_some(0),
        }
    }

    /// The index of the calling thread's shard of timers. Each worker of a pool has its own.
    #[inline]
    pub fn timer_shard(&self) -> usize {
        let worker = (!self.is_local()).then(|| self.current_worker()).flatten();
        worker.map_or(0, |index| index + 1)
    }

    fn is_pools_thread(&self) -> bool {
        matches!(&self.executor, Executor::Pool(pool) if pool.with_own_worker(|worker| worker.is_some()))
    }

    /// Whether its clock stands still.
    #[inline]
    pub(crate) fn clock_is_paused(&self) -> bool {
        #[cfg(feature = "sim")]
        return self.driver.is_paused();
        #[cfg(not(feature = "sim"))]
        false
    }

    /// Whether any blocking job is queued or running.
    #[cfg(feature = "sim")]
    pub(crate) fn has_blocking_jobs(&self) -> bool {
        self.blocking.has_jobs()
    }

    /// A number that no other runtime of this process has.
    pub fn id(&self) -> NonZeroU64 {
        self.id
    }

    /// The name that it was built with.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Whether one thread at a time polls everything.
    #[inline]
    pub fn is_local(&self) -> bool {
        matches!(self.executor, Executor::Local(_))
    }

    /// Whether it is a simulation.
    #[inline]
    pub fn is_simulated(&self) -> bool {
        cfg!(feature = "sim") && self.flavor == Flavor::Simulation
    }

    /// Whether file operations may take other ways than the blocking pool. None may once shutdown has begun.
    #[inline]
    pub fn allows_file_short_cuts(&self) -> bool {
        self.file_short_cuts && self.shutdown_began.get().is_none()
    }

    /// The size of the pool; one for a local executor.
    pub fn workers(&self) -> usize {
        self.flavor.workers()
    }

    /// Keeps other threads' dumps out until the guard is dropped. Whoever freezes tasks must hold it.
    #[must_use]
    pub fn dump_alone(&self) -> impl Sized {
        self.observers.dump_alone()
    }

    /// Its timeline, if it keeps one.
    pub fn timeline(&self) -> Option<&Arc<Timeline>> {
        (self.observers.timeline.as_ref()).filter(|timeline| timeline.is_kept())
    }

    /// Tasks spawned so far. Blocking jobs and the tasks of local sets are not counted.
    pub fn spawned_tasks(&self) -> u64 {
        self.observers.spawned_tasks()
    }

    /// Those of them that have not finished.
    pub fn alive_tasks(&self) -> usize {
        self.observers.alive_tasks()
    }

    /// Ready tasks that are in no worker's own queues.
    pub fn injected_tasks(&self) -> usize {
        match &self.executor {
            Executor::Pool(pool) => pool.injected_tasks(),
            Executor::Local(local) => local.remote_tasks(),
        }
    }

    /// The statistics of a worker, if there is one with that index.
    pub fn worker_counts(&self, index: usize) -> Option<WorkerCounts> {
        let stats = self.observers.workers.get(index)?;
        Some(match &self.executor {
            Executor::Pool(pool) => stats.counts(pool.queued_on(index)),
            Executor::Local(local) => local.counts(),
        })
    }

    /// The statistics of the blocking pool.
    pub fn blocking_counts(&self) -> BlockingCounts {
        self.blocking.counts()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runtime")
            .field(&self.id)
            .field(&self.flavor)
            .finish()
    }
}
