//! A fixed pool of workers: what they share, and the ways into it from other threads.
//!
//! | Module | Question |
//! |---|---|
//! | `worker` | what does a worker do, step by step? |
//! | `worker_context`, `queues` | where does a spawned or woken task go? |
//! | `order`, `shares` | which task is next? |
//! | `timed_poll` | when must it yield? |
//! | `idle` | who sleeps, who is woken, and why is no wake-up lost? |
//! | `placement` | on which worker is a task fastest? |
//! | `stuck`, `sentinel` | how are a blocked worker's tasks found? |
//! | `stand_in` | who works while a worker blocks on purpose? |
//! | `shutdown` | how is every task dropped once? |

mod worker;

mod order;
mod placement;
mod queues;
mod shares;
mod timed_poll;
mod worker_context;

mod idle;
mod sentinel;
mod shutdown;
mod stand_in;
mod stuck;

#[cfg(all(test, filch_loom))]
mod loom_models;
#[cfg(test)]
mod rig;
#[cfg(all(test, not(any(filch_loom, filch_no_sentinel))))]
mod tests;

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use filch_core::sync::Mutex;
use filch_core::sync::plain::AtomicU64;
use filch_core::{OwnedTasks, Runnable, Schedule, Usage};

use self::idle::Idle;
pub(crate) use self::queues::WorkerQueues;
use self::queues::{Inlet, Queues};
use self::sentinel::LongRequests;
use self::shutdown::Shutdown;
use self::stand_in::{Demand, StandIns, ThreadSource};
use self::worker::{Exit, Worker};
pub(crate) use self::worker_context::WorkerContext;
use crate::context::{self, Role};
use crate::driver::DriverLock;
use crate::handle::SpawnError;
use crate::instruments::{self, Instruments};
use crate::observe::Observers;
use crate::threads::Threads;
use crate::{Config, ParkHooks, Seeder};

pub(crate) struct Pool {
    queues: Queues,
    idle: Idle,
    driver: DriverLock,
    shutdown: Shutdown,
    stand_ins: StandIns,
    /// Otherwise there is no second runner until a task blocks in place.
    needs_sentinel: bool,
    long_requests: CachePadded<LongRequests>,
    /// One for each worker and one for all stand-ins. They refer back to the pool, so the end of shutdown
    /// takes them out.
    owners: Mutex<Vec<Arc<OwnedTasks>>>,
    park_hooks: ParkHooks,
    threads: Arc<Threads>,
    observers: Arc<Observers>,
    instruments: Option<Arc<Instruments>>,
    uses_next_slot: bool,
    seeder: Option<Seeder>,
    /// Wakes by threads that are none of its runners.
    ///
    /// Ordering: none; this and the next are statistics.
    remote_wakes: CachePadded<AtomicU64>,
    standby_call_ups: AtomicU64,
}

impl Pool {
    /// Also returns the queues for [`start_workers`](Self::start_workers).
    pub(crate) fn new(
        config: &Config,
        driver: DriverLock,
        threads: Arc<Threads>,
        observers: Arc<Observers>,
        instruments: Option<Arc<Instruments>>,
    ) -> (Arc<Self>, Vec<WorkerQueues>) {
        let workers = config.flavor.workers();
        let (queues, worker_queues) = Queues::new(workers);
        let this = Arc::new(Self {
            queues,
            idle: Idle::new(),
            driver,
            shutdown: Shutdown::default(),
            stand_ins: StandIns::new(
                config.max_blocking_threads,
                config.standby_cap(),
                config.keep_alive,
            ),
            needs_sentinel: workers > 1 || config.standby_cap() > 0,
            long_requests: CachePadded::default(),
            owners: Mutex::default(),
            park_hooks: config.park_hooks.clone(),
            threads,
            observers,
            instruments,
            uses_next_slot: config.uses_next_slot,
            seeder: config.seeder.clone(),
            remote_wakes: CachePadded::default(),
            standby_call_ups: AtomicU64::new(0),
        });
        let scheduler = this.observers.recording(this.clone());
        let scheduler = instruments::timing_wakes(this.instruments.as_ref(), scheduler);
        *this.owners.lock() = (0..=workers)
            .map(|_| OwnedTasks::new(scheduler.clone()))
            .collect();
        (this, worker_queues)
    }

    pub(crate) fn start_workers(
        self: &Arc<Self>,
        worker_queues: Vec<WorkerQueues>,
    ) -> io::Result<()> {
        let mut sentinel = None;
        for own in worker_queues {
            let (index, stats) = (own.index, self.observers.workers[own.index].clone());
            let started = self.start_runner("a worker", |pool| {
                _ = Worker::new(pool, Some(own), stats).run()
            });
            // With no worker at all, nobody would shut down.
            started.inspect_err(|_| _ = (index == 0).then(|| self.release()))?;
            // Early, since it has to be waited for.
            if index == 0 && self.needs_sentinel {
                sentinel = self.start_sentinel()?;
            }
        }
        drop(sentinel);
        Ok(())
    }

    fn start_runner(
        self: &Arc<Self>,
        role: &str,
        body: impl FnOnce(Arc<Self>) + Send + 'static,
    ) -> io::Result<()> {
        let this = self.clone();
        self.shutdown.add_runner();
        (self.threads.start(role, || {}, || body(this)))
            .inspect_err(|_| self.shutdown.remove_runner())
    }

    /// Queues a new task.
    #[inline(always)]
    pub(crate) fn spawn(&self, task: Runnable) -> Result<(), SpawnError> {
        if self.shutdown.has_begun() {
            return Err(SpawnError::Refused(task));
        }
        self.with_own_worker(
            #[inline(always)]
            |worker| match worker {
                // Should shutdown have just begun, this runner's own sweep will find the task.
                Some(worker) => {
                    worker.stats.spawned.add(1);
                    worker.push(task);
                    Ok(())
                }
                None => self.spawn_from_outside(task),
            },
        )
    }

    #[inline(never)]
    fn spawn_from_outside(&self, task: Runnable) -> Result<(), SpawnError> {
        self.observers.count_outside_spawn();
        // It passes only what others have queued, so that its thread's spawns keep their order.
        let passes =
            context::spend_head_start().is_some_and(|own| self.queues[Inlet::New].len() > own);
        self.inject(task, if passes { Inlet::Ready } else { Inlet::New })
    }

    /// Queues a task where any runner will find it.
    #[inline]
    fn inject(&self, task: Runnable, inlet: Inlet) -> Result<(), SpawnError> {
        self.queues.inject(task, inlet);
        self.notify();
        self.shutdown.check_after_push()
    }

    /// To be called after a push that others may take.
    #[inline]
    fn notify(&self) {
        self.idle.notify().unpark();
    }

    /// Calls `f` with this thread's context, if it is one of our runners. `f` must run no user code.
    #[inline(always)]
    pub(crate) fn with_own_worker<R>(&self, f: impl FnOnce(Option<&Rc<WorkerContext>>) -> R) -> R {
        context::with_role(
            #[inline(always)]
            |role| {
                f(match role {
                    Role::Worker(worker) if std::ptr::eq(&*worker.pool, self) => Some(worker),
                    _ => None,
                })
            },
        )
    }

    /// Applies `change`, and starts or retires stand-ins to match.
    fn change_demand(self: &Arc<Self>, change: impl FnOnce(&mut Demand)) -> io::Result<()> {
        let added = self.stand_ins.change_demand(change, |source| match source {
            ThreadSource::Spare => {
                self.shutdown.add_runner();
                Ok(())
            }
            ThreadSource::NewThread => self.start_runner("a stand-in", Self::stand_in),
        });
        if self.stand_ins.has_surplus() {
            self.idle.rouse_stand_ins().unpark();
        }
        added
    }

    fn stand_in(self: Arc<Self>) {
        let work = |stats| Worker::new(self.clone(), None, stats).run();
        while self.observers.with_stand_in_stats(work) == Exit::Retired
            && self.stand_ins.await_recall()
        {}
    }

    /// Step 1 of `shutdown`.
    pub(crate) fn begin_shutdown(&self) {
        self.shutdown.begin();
        self.idle.rouse_all().unpark();
        self.stand_ins.dismiss_spares();
        self.idle.close();
    }

    /// Cancels, on a spawner's thread, the tasks that came after the runners had left.
    pub(crate) fn cancel_unattended(&self) {
        shutdown::sweep(&self.queues, |task| {
            self.observers.count_outside_cancellation();
            if let Some(instruments) = &self.instruments {
                instruments.task_is_cancelled(task.meta());
            }
            drop(task);
        });
        self.shutdown.look_again();
    }

    /// Lets go of what a pool with no task and no runner still holds.
    fn release(&self) {
        let owners = std::mem::take(&mut *self.owners.lock());
        drop(owners);
        self.idle.close();
        self.observers.stop_monitor();
    }

    /// Where the runner with this index records the tasks that it suspends.
    fn owner(self: &Arc<Self>, index: usize) -> Arc<OwnedTasks> {
        let owners = self.owners.lock();
        let owner = owners.get(index).or(owners.last()).cloned();
        // A thread that starts after shutdown polls nothing, so any will do for it.
        owner.unwrap_or_else(|| OwnedTasks::new(self.clone()))
    }

    pub(crate) fn owners(&self) -> Vec<Arc<OwnedTasks>> {
        self.owners.lock().clone()
    }

    pub(crate) fn injected_tasks(&self) -> usize {
        self.queues.injected_len()
    }

    pub(crate) fn remote_wakes(&self) -> u64 {
        self.remote_wakes.load(Relaxed)
    }

    pub(crate) fn standby_call_ups(&self) -> u64 {
        self.standby_call_ups.load(Relaxed)
    }

    pub(crate) fn queued_on(&self, worker: usize) -> usize {
        self.queues.peers()[worker].len()
    }
}

impl Schedule for Pool {
    fn schedule(&self, task: Runnable) {
        self.with_own_worker(
            #[inline(always)]
            |worker| match worker {
                Some(worker) => {
                    worker.stats.rescheduled.add(1);
                    worker.push(task);
                }
                None => {
                    self.remote_wakes.fetch_add(1, Relaxed);
                    // A wake from another thread is an event like a socket's.
                    task.set_usage(Usage::AWAKENED);
                    // Shutdown waits for every task that has an owner, so this one is not too late.
                    drop(self.inject(task, Inlet::Ready));
                }
            },
        );
    }
}
