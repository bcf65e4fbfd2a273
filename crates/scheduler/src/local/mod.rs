//! Executors that poll on one thread at a time, from a queue of their own.
//!
//! A [`LocalExecutor`] is that of a `LocalRuntime`, a current-thread runtime or a simulation: it is driven
//! by a `block_on`, and turns the driver. A [`LocalSet`] is a future, which any executor can poll. Whoever
//! wakes or aborts a task of either only ever queues it, so no future is polled or dropped elsewhere.
//!
//! Tests depend on the order of a current-thread runtime, so that is Tokio's. It goes in *rounds*:
//!
//! 1. Poll the main future, if it has been woken.
//! 2. Poll tasks, first in, first out, until none is ready or `event_interval` polls have been made.
//! 3. Turn the driver, and wait in it if there is nothing to do.
//! 4. Wake the tasks that have yielded.

mod callers;
#[cfg(feature = "sim")]
mod director;
mod event_loop;
#[cfg(feature = "sim")]
mod paused_clock;
mod queue;
mod set;

use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use filch_core::{Id, JoinHandle, Meta, OwnedTasks, Polled, Runnable, Schedule, budget, memory};

use self::callers::RunLock;
#[cfg(feature = "sim")]
pub use self::director::{Ready, blocked_tasks, is_blocking_in_simulation, switch_threads_by};
#[cfg(feature = "sim")]
pub(crate) use self::director::{block_in_simulation, switch_point};
pub use self::event_loop::{Host, HostedLoop};
use self::queue::LocalQueue;
pub use self::set::LocalSet;
pub(crate) use self::set::SetState;
use crate::config::call;
use crate::context::{self, Role};
use crate::driver::{DriverLock, Woken};
use crate::handle::Executor;
use crate::instruments::{self, Instruments};
use crate::observe::calls::Listed;
use crate::observe::{Observers, WorkerCounts, WorkerStats};
use crate::pace::Pace;
use crate::parker::Parker;
use crate::poll::{MainFuture, poll_task};
use crate::trim::Trimmer;
use crate::{Config, Flavor, ParkHooks, Rounds, Runtime, clock};

pub(crate) struct LocalExecutor {
    queue: Arc<LocalQueue>,
    /// The queue, as the waker of a main future.
    main_waker: Waker,
    owner: Arc<OwnedTasks>,
    run_lock: RunLock,
    rounds: Rounds,
    /// Where the thread that drives it sleeps.
    parker: Arc<Parker>,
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

impl Runtime {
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
        // SAFETY: only `drive`, `shut_down` and `take_ready` take tasks from the queue. The first two are checked to
        // be on this thread, and the caller of `take_ready` promises to keep its tasks here. A closed queue hands the
        // task back, to be dropped here.
        let (task, handle) = unsafe { filch_core::new_local_task(future, meta) };
        self.spawn(task);
        Some(handle)
    }

    /// Runs a local executor's tasks on this thread, and `main` among them, until that is ready. If another thread
    /// is doing so, this one polls only `main` until that has left.
    ///
    /// # Panics
    ///
    /// As [`block_on`](crate::block_on()) does, on a pool, if the runtime belongs to another thread, and if a task's
    /// panic has shut it down.
    #[track_caller]
    pub fn drive<F: Future>(&self, main: Pin<&mut Option<F>>) -> F::Output {
        let (local, location) = (self.local(), Location::caller());
        let main = pin!(Some(self.begin_main(main)));
        let main = pin!(Some(Listed::new(self, main, location)));
        match crate::block_on::wait_aside(|| self.within(|| local.drive(self, main, location))) {
            Ok(output) => output,
            Err(shut_down) => shut_down.raise(),
        }
    }

    fn local(&self) -> &LocalExecutor {
        let Executor::Local(local) = &self.executor else {
            panic!("a pool drives itself");
        };
        local.assert_at_home();
        local
    }
}

/// What a call of `drive` keeps from one round to the next.
struct Run {
    pace: Pace,
    trimmer: Trimmer,
    woken: Woken,
}

impl Run {
    fn new() -> Self {
        Self {
            pace: Pace::new(clock::recent()),
            trimmer: Trimmer::default(),
            woken: Woken::default(),
        }
    }
}

impl LocalExecutor {
    pub(crate) fn new(
        config: &Config,
        driver: DriverLock,
        observers: Arc<Observers>,
        instruments: Option<&Arc<Instruments>>,
    ) -> Self {
        let queue = Arc::new(LocalQueue::default());
        let scheduler = observers.recording(queue.clone());
        observers.workers[0].instrument(instruments);
        Self {
            owner: OwnedTasks::new(instruments::timing_wakes(instruments, scheduler)),
            main_waker: queue.clone().into(),
            queue,
            run_lock: RunLock::default(),
            rounds: config.rounds,
            parker: Arc::default(),
            driver,
            observers,
            park_hooks: config.park_hooks.clone(),
            home: (config.flavor != Flavor::CurrentThread).then(|| thread::current().id()),
            main_id: Meta::plain().id,
        }
    }

    #[inline]
    pub(crate) fn spawn(&self, task: Runnable) -> Result<(), Runnable> {
        let Err(task) = self.queue.push_own(task) else {
            self.stats().spawned.add(1);
            return Ok(());
        };
        self.queue
            .spawn(task, || self.observers.count_outside_spawn())
    }

    fn drive<F: Future>(
        &self,
        runtime: &Runtime,
        main: Pin<&mut Option<F>>,
        location: &'static Location<'static>,
    ) -> F::Output {
        let mut main = MainFuture(main);
        let _locked = match self.run_lock.lock_or_finish(&mut main) {
            Ok(locked) => locked,
            Err(output) => return output,
        };
        let output = self.run_rounds(runtime, main, location);
        if self.has_shut_down_by_panic() {
            self.shut_down(false);
        }
        output
    }

    /// The caller holds the run lock.
    fn run_rounds<F: Future>(
        &self,
        runtime: &Runtime,
        main: MainFuture<'_, F>,
        location: &'static Location<'static>,
    ) -> F::Output {
        let _runner = self.become_runner();
        let _driving = (self.queue.drive(), budget::wake_yields_by(queue::defer));
        scopeguard::defer!(self.queue.wake_deferred());
        // Bound again, so that it is dropped while this thread is still the runner.
        let (mut main, waker) = (main, &self.main_waker);
        let (meta, stats) = (Meta::unlabelled(self.main_id, location), self.stats());
        let mut run = Run::new();
        let mut is_first = true;
        loop {
            if self.queue.take_main_wake() | std::mem::take(&mut is_first) {
                if let Poll::Ready(output) = main.poll_as(budget::FULL, &meta, waker, stats) {
                    stats.add_busy_time(run.pace.lap(clock::recent()));
                    return output;
                }
                self.after_poll(runtime, &mut run);
            }
            self.finish_round(runtime, &mut run);
        }
    }

    /// Steps 2 to 4.
    fn finish_round(&self, runtime: &Runtime, run: &mut Run) {
        let max_polls = self.rounds.event_interval as usize;
        if self.poll_tasks(runtime, run, max_polls) < max_polls && !self.queue.has_work() {
            return self.park(runtime, run, None);
        }
        if self.driver.may_have_events_now() {
            self.poll_driver(&mut run.woken);
        }
        self.queue.wake_deferred();
    }

    /// Step 2. Returns the number of polls.
    #[inline]
    fn poll_tasks(&self, runtime: &Runtime, run: &mut Run, max_polls: usize) -> usize {
        let mut polls = 0;
        while polls < max_polls
            && let Some(task) = self.queue.next(self.rounds.global_queue_interval)
        {
            if let Polled::Woken(task) = poll_task(task, &self.owner, self.stats()) {
                self.queue.schedule(task);
            }
            self.after_poll(runtime, run);
            polls += 1;
        }
        polls
    }

    /// Long polls must not keep events waiting for a whole round. But on a paused clock, the order may not depend
    /// on how long they take.
    #[inline]
    fn after_poll(&self, runtime: &Runtime, run: &mut Run) {
        if let Some(tick) = run.pace.after_poll().filter(|tick| tick.is_timed) {
            self.stats().add_busy_time(run.pace.lap(tick.now));
            (self.stats().heavy_polls).add(run.pace.take_heavy_poll().into());
            if !runtime.clock_is_paused() && self.driver.may_have_events(true, tick.now) {
                self.poll_driver(&mut run.woken);
            }
        }
    }

    #[cfg_attr(
        not(feature = "sim"),
        expect(unused_variables, reason = "no clock can be paused")
    )]
    fn park(&self, runtime: &Runtime, run: &mut Run, timeout: Option<Duration>) {
        let now = clock::now();
        self.stats().add_busy_time(run.pace.lap(now));
        run.trimmer.trim_if_due(self.stats().polls(), now);
        call(&self.park_hooks.before);
        let limit = run.trimmer.time_left(now).into_iter().chain(timeout).min();
        #[cfg(feature = "sim")]
        let limit = (self.skip_idle_time(runtime, &mut run.woken).into_iter())
            .chain(limit)
            .min();
        let may_sleep = limit != Some(Duration::ZERO) && !self.queue.has_work();
        if may_sleep && self.queue.wait(&self.parker.clone().into()) {
            let _parked = self.stats().park();
            let sleep = |woken: &mut Woken| match self.driver.try_lock() {
                Some(driver) => driver.park(&self.parker, limit, woken),
                None => self.parker.park(limit),
            };
            self.parker.spin_before(|| {
                sleep(&mut run.woken);
                run.woken.is_empty()
            });
            self.queue.stop_waiting();
        } else {
            // Or a hook that always has a task to give would keep every event out.
            self.driver.poll(&mut run.woken);
        }
        run.pace = Pace::new(clock::recent());
        run.woken.wake_all();
        self.queue.wake_deferred();
        call(&self.park_hooks.after);
    }

    fn poll_driver(&self, woken: &mut Woken) {
        self.driver.poll(woken);
        woken.wake_all();
    }

    /// Drops every task, and then stops the driver. Nobody may be driving it.
    ///
    /// The thread keeps its role, so that destructors may block if it may. In a simulation they never may.
    pub(crate) fn shut_down(&self, is_simulated: bool) {
        self.assert_at_home();
        if self.queue.close() {
            let _runner = is_simulated.then(|| self.become_runner());
            let _at_work = (self.stats().start_work(), budget::suspend());
            self.queue.cancel_all(&self.owner, self.stats());
            let mut woken = Woken::default();
            self.driver.shut_down(&mut woken);
            woken.wake_all();
            self.observers.stop_monitor();
        }
    }

    #[must_use]
    fn become_runner(&self) -> impl Sized {
        self.stats().claim_for_this_thread();
        (
            context::assume(Role::Local(self.stats().clone())),
            self.stats().start_work(),
            budget::suspend(),
            memory::enable_thread_cache(),
        )
    }

    fn has_shut_down_by_panic(&self) -> bool {
        let panics = self.stats().instruments().and_then(|it| it.panics.as_ref());
        panics.is_some_and(|panics| panics.has_fired())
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

    pub(crate) fn counts(&self) -> WorkerCounts {
        let mut counts = self.stats().counts(self.own_tasks());
        counts.scheduled += self.queue.own_wakes();
        counts
    }

    pub(crate) fn remote_wakes(&self) -> u64 {
        self.queue.remote_wakes()
    }

    /// Ready tasks that the driving thread has spawned or woken.
    pub(crate) fn own_tasks(&self) -> usize {
        self.queue.own_len()
    }

    /// All other ready tasks.
    pub(crate) fn remote_tasks(&self) -> usize {
        self.queue.remote_len()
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
