//! Executors that poll on one thread at a time, from a queue of their own.
//!
//! A [`LocalExecutor`] is that of a `LocalRuntime`, a current-thread runtime or a simulation: it is driven
//! by a `block_on`, and turns the driver. A [`LocalSet`] is a future, which any executor can poll. Whoever
//! wakes or aborts a task of either only ever queues it, so no future is polled or dropped elsewhere.

mod callers;
mod director;
mod queue;
mod set;

use std::collections::VecDeque;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use filch_core::{Id, JoinHandle, Meta, OwnedTasks, Polled, Runnable, Schedule, memory};

use self::callers::{Caller, RunLock};
pub use self::director::{Director, Fifo, Step};
use self::queue::LocalQueue;
pub use self::queue::Ready;
pub use self::set::LocalSet;
pub(crate) use self::set::SetState;
use crate::config::call;
use crate::context::{self, Role};
use crate::driver::{DriverLock, Woken};
use crate::handle::Executor;
use crate::observe::{Observers, WorkerStats};
use crate::pace::Pace;
use crate::parker::Parker;
use crate::poll::{MainFuture, poll_task_within};
use crate::trim::Trimmer;
use crate::{Config, Flavor, ParkHooks, clock};
use filch_core::budget;

pub(crate) struct LocalExecutor {
    queue: Arc<LocalQueue>,
    owner: Arc<OwnedTasks>,
    run_lock: Arc<RunLock>,
    driver: DriverLock,
    observers: Arc<Observers>,
    park_hooks: ParkHooks,
    /// The only thread that may drive it, if its tasks need not be `Send`.
    home: Option<ThreadId>,
    /// The id under which a main future is queued and polled, though it is no task.
    main_id: Id,
}

/// Spawns a future that need not be `Send`: on the current local set, or else on the current runtime if
/// that is bound to this thread. Fails if there is neither.
pub fn spawn_local<F: Future + 'static>(future: F, meta: Meta) -> Option<JoinHandle<F::Output>> {
    if let Some(set) = context::local_set() {
        return Some(set.spawn(future, meta));
    }
    context::with_current(|runtime| runtime.cloned())?.spawn_local(future, meta)
}

impl crate::Runtime {
    /// Spawns a future that need not be `Send`. Fails unless the runtime is bound to this thread.
    pub fn spawn_local<F: Future + 'static>(
        &self,
        future: F,
        meta: Meta,
    ) -> Option<JoinHandle<F::Output>> {
        if !matches!(&self.executor, Executor::Local(local) if local.home == Some(thread::current().id()))
        {
            return None;
        }
        // SAFETY: only `drive` and `shut_down` take tasks from the queue, and both check that they are on
        // this thread, where a director keeps them too. A closed queue hands the task back, to be dropped here.
        let (task, handle) = unsafe { filch_core::new_local_task(future, meta) };
        self.spawn(task);
        Some(handle)
    }
}

/// For a [`Director`] that acts in the middle of a poll, as when a simulated host crashes.
#[cfg(feature = "sim")]
impl crate::Runtime {
    /// Takes what [`Director::next`] would be given next.
    ///
    /// # Safety
    ///
    /// The caller has the duties of a [`Director`].
    pub unsafe fn take_ready(&self) -> Option<Ready> {
        self.local().queue.pop()
    }

    /// Drops the future of one of this runtime's tasks, in place of its next poll.
    pub fn cancel_now(&self, task: Runnable) -> filch_core::Finished {
        let finished = task.fail(filch_core::TaskFailure::Cancelled);
        self.local().stats().finished.add(1);
        finished
    }

    fn local(&self) -> &LocalExecutor {
        let Executor::Local(local) = &self.executor else {
            panic!("a pool has no director");
        };
        local.assert_at_home();
        local
    }
}

impl LocalExecutor {
    pub(crate) fn new(config: &Config, driver: DriverLock, observers: Arc<Observers>) -> Self {
        let queue = Arc::new(LocalQueue::default());
        Self {
            owner: OwnedTasks::new(observers.recording(queue.clone())),
            queue,
            run_lock: Arc::default(),
            driver,
            observers,
            park_hooks: config.park_hooks.clone(),
            home: (config.flavor != Flavor::CurrentThread).then(|| thread::current().id()),
            main_id: Meta::plain().id,
        }
    }

    pub(crate) fn spawn(&self, task: Runnable) -> Result<(), Runnable> {
        self.queue
            .spawn(task, || match self.is_driven_by_this_thread() {
                true => self.stats().spawned.add(1),
                false => self.observers.count_outside_spawn(),
            })
    }

    pub(crate) fn drive<F: Future>(
        &self,
        main: Pin<&mut Option<F>>,
        location: &'static Location<'static>,
        director: &mut impl Director,
    ) -> Option<F::Output> {
        self.assert_at_home();
        let caller = Caller::new(self.run_lock.clone(), self.queue.clone(), self.main_id);
        let waker = Waker::from(caller.clone());
        scopeguard::defer!(caller.leave());
        let mut main = MainFuture(main);
        while !caller.try_lock() {
            if caller.take_wake()
                && let Poll::Ready(output) = main.poll(&waker)
            {
                return Some(output);
            }
            caller.parker.park(None);
        }

        let _runner = self.become_runner();
        // Bound again, so that it is dropped while this thread is still the runner.
        let mut main = main;
        let (meta, stats) = (Meta::unlabelled(self.main_id, location), self.stats());
        let (mut pace, mut trimmer, mut woken) = (
            Pace::new(clock::now()),
            Trimmer::default(),
            Woken::default(),
        );
        // A caller that comes back often, and briefly, would otherwise never reach a tick.
        self.tick(&mut pace, clock::now(), &mut woken);
        // The main future starts ahead of the tasks, and later goes behind them.
        let mut step = Step::Poll(Ready::Main(self.main_id));
        loop {
            let is_poll = matches!(step, Step::Poll(_));
            match step {
                Step::Poll(Ready::Main(_)) => {
                    caller.take_wake();
                    if let Poll::Ready(output) =
                        main.poll_as(director.budget(budget::FULL), &meta, &waker, stats)
                    {
                        stats.add_busy_time(pace.lap(clock::now()));
                        return Some(output);
                    }
                }
                Step::Poll(Ready::Task(task)) => {
                    match poll_task_within(director.budget(budget::FULL), task, &self.owner, stats)
                    {
                        Polled::Suspended => {}
                        Polled::Woken(task) => self.queue.schedule(task),
                        Polled::Finished(mut finished) => director.finished(&mut finished),
                    }
                }
                Step::PollDriver => self.poll_driver(&mut woken),
                Step::Sleep(limit) => {
                    let now = clock::now();
                    stats.add_busy_time(pace.lap(now));
                    trimmer.trim_if_due(stats.polls(), now);
                    let limit = limit.into_iter().chain(trimmer.time_left(now)).min();
                    self.park(&caller.parker, limit, &mut woken);
                    pace = Pace::new(clock::now());
                }
                Step::Stop => return None,
            }
            if is_poll && let Some(tick) = pace.after_poll() {
                self.tick(&mut pace, tick.now, &mut woken);
            }
            step = director.next(std::iter::from_fn(|| self.queue.pop()));
        }
    }

    fn tick(&self, pace: &mut Pace, now: clock::Instant, woken: &mut Woken) {
        self.stats().add_busy_time(pace.lap(now));
        if self.driver.may_have_events(true, now) {
            self.poll_driver(woken);
        }
    }

    fn park(&self, parker: &Arc<Parker>, limit: Option<Duration>, woken: &mut Woken) {
        call(&self.park_hooks.before);
        if self.queue.wait(&parker.clone().into()) {
            let _parked = self.stats().park();
            match self.driver.try_lock() {
                Some(driver) => driver.park(parker, limit, woken),
                None => parker.park(limit),
            }
            self.queue.stop_waiting();
        } else {
            // Or a hook that always has a task to give would keep every event out.
            self.driver.poll(woken);
        }
        woken.wake_all();
        call(&self.park_hooks.after);
    }

    fn poll_driver(&self, woken: &mut Woken) {
        self.driver.poll(woken);
        woken.wake_all();
    }

    pub(crate) fn poll_driver_if_driving(&self) {
        if self.is_driven_by_this_thread() {
            self.poll_driver(&mut Woken::default());
        }
    }

    /// Drops the jobs and every task, and then stops the driver. Nobody may be driving it.
    pub(crate) fn shut_down(&self, abandoned_jobs: VecDeque<Runnable>) {
        self.assert_at_home();
        if self.queue.close() {
            let _runner = self.become_runner();
            drop(abandoned_jobs);
            self.queue.cancel_all(&self.owner, self.stats());
            let mut woken = Woken::default();
            self.driver.shut_down(&mut woken);
            woken.wake_all();
            self.observers.stop_monitor();
        }
    }

    #[must_use]
    fn become_runner(&self) -> impl Sized {
        (
            context::assume(Role::Local(self.stats().clone())),
            self.stats().start_work(),
            budget::suspend(),
            memory::enable_thread_cache(),
        )
    }

    fn assert_at_home(&self) {
        let is_at_home = self.home.is_none_or(|home| home == thread::current().id());
        assert!(is_at_home, "this runtime's tasks belong to another thread");
    }

    #[inline]
    pub(crate) fn is_driven_by_this_thread(&self) -> bool {
        context::with_role(
            |role| matches!(role, Role::Local(stats) if Arc::ptr_eq(stats, self.stats())),
        )
    }

    pub(crate) fn queued_tasks(&self) -> usize {
        self.queue.len()
    }

    pub(crate) fn owner(&self) -> &Arc<OwnedTasks> {
        &self.owner
    }

    pub(crate) fn main_id(&self) -> Id {
        self.main_id
    }

    #[inline]
    fn stats(&self) -> &Arc<WorkerStats> {
        &self.observers.workers[0]
    }
}
