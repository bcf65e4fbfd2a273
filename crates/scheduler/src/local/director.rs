//! Letting the simulator decide what a local executor does next.
//!
//! All tasks count as remote here, so that they wait in one queue. The simulator takes them from it, and hands
//! each back to be polled when it sees fit.

use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;

use filch_core::budget::{self, Allowance};
use filch_core::{Finished, Id, Meta, Polled, Runnable, Schedule, TaskFailure};

use crate::context::{self, Role};
use crate::driver::Woken;
use crate::observe::WorkerStats;
use crate::observe::calls::Listed;
use crate::poll::{MainFuture, poll_task, poll_task_and};
use crate::{Runtime, clock};

thread_local! {
    /// Whether this thread's director can run other tasks while one of them blocks.
    static MAY_BLOCK: Cell<bool> = const { Cell::new(false) };
    static IS_BLOCKING: Cell<bool> = const { Cell::new(false) };
    static BLOCKED_TASKS: Cell<usize> = const { Cell::new(0) };
    static SWITCH: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// Has this thread call `switch` at each step of going to sleep and of waking a sleeper, where it may let other
/// threads run. A simulator sees only system calls, and a wake-up is lost between two steps that make none.
pub fn switch_threads_by(switch: Option<fn()>) {
    SWITCH.set(switch);
}

/// Marks a place for [`switch_threads_by`].
#[inline]
pub(crate) fn switch_point() {
    if let Some(switch) = SWITCH.get() {
        switch();
    }
}

/// How many tasks of a simulation wait in `block_in_place` further down this thread's stack than the running one.
#[inline]
pub fn blocked_tasks() -> usize {
    BLOCKED_TASKS.get()
}

/// Lets a task of a simulation block until the guard is dropped, if its director can cope with that.
pub(crate) fn block_in_simulation() -> Option<impl Sized> {
    let is_directed =
        |runtime: &Runtime| runtime.is_simulated() && runtime.current_worker().is_some();
    (MAY_BLOCK.get() && context::with_current(|runtime| runtime.is_some_and(|it| is_directed(it))))
        .then(|| {
            (
                context::assume(Role::Outside),
                set_until_dropped(&IS_BLOCKING, true),
            )
        })
}

/// Whether this thread runs the tasks of a simulation, and is inside `block_in_place`.
pub fn is_blocking_in_simulation() -> bool {
    IS_BLOCKING.get()
}

fn set_until_dropped<T>(key: &'static std::thread::LocalKey<Cell<T>>, value: T) -> impl Drop {
    scopeguard::guard(key.replace(value), |outer| key.set(outer))
}

/// What can be run.
#[derive(Debug)]
pub enum Ready {
    /// A task.
    Task(Runnable),
    /// The main future, which goes by this id.
    Main(Id),
    /// A thread, which the simulator runs by itself.
    Thread(Id),
}

impl Ready {
    /// The id that it is run under.
    pub fn id(&self) -> Id {
        match self {
            Ready::Task(task) => task.meta().id,
            Ready::Main(id) | Ready::Thread(id) => *id,
        }
    }
}

impl Runtime {
    /// Calls `director` with this thread as the runner, and then drops `main`. The director is given a function
    /// that polls `main`, which it must not call once that has finished. With `may_block`, tasks may use `block_in_place`.
    ///
    /// # Panics
    ///
    /// As [`drive`](Self::drive) does.
    #[track_caller]
    pub fn direct<F: Future<Output = ()>>(
        &self,
        main: Pin<&mut Option<F>>,
        may_block: bool,
        director: impl FnOnce(&mut dyn FnMut()),
    ) {
        let (local, location) = (self.local(), Location::caller());
        let main = std::pin::pin!(Some(Listed::new(self, main, location)));
        let run = || {
            let _runner = local.become_runner();
            // A simulation's dumps have no times, so its waits and spawns need not read the clock again.
            clock::publish(clock::now());
            let _may_block = set_until_dropped(&MAY_BLOCK, may_block);
            let _not_blocking = set_until_dropped(&IS_BLOCKING, false);
            let (mut main, waker) = (MainFuture(main), &local.main_waker);
            let meta = Meta::unlabelled(local.main_id, location);
            director(&mut || {
                local.queue.take_main_wake();
                _ = main.poll_as(budget::FULL, &meta, waker, local.stats());
            });
        };
        crate::block_on::wait_aside(|| self.within(run));
    }

    /// Runs `body` as the runner again, from inside a task's `block_in_place`.
    pub fn as_runner(&self, body: impl FnOnce()) {
        let _role = context::assume(Role::Local(self.local().stats().clone()));
        let _not_blocking = set_until_dropped(&IS_BLOCKING, false);
        let _above = set_until_dropped(&BLOCKED_TASKS, blocked_tasks() + 1);
        let _budget = budget::suspend();
        self.within(body);
    }

    /// Runs a task that was made from a [`blocking_job`](crate::blocking_job), on a thread that is no runner.
    pub fn run_job(&self, job: Runnable) -> Finished {
        let local = self.directed();
        let polled = self.within(|| poll_task(job, &local.owner, &WorkerStats::for_jobs()));
        let Polled::Finished(finished) = polled else {
            unreachable!("a job ends in its first poll");
        };
        local.stats().finished.add(1);
        finished
    }

    /// Takes a task that has become ready.
    ///
    /// # Safety
    ///
    /// The task may not be `Send`, so the caller must keep it on the runtime's own thread. It must hand it back or
    /// drop it before the runtime is shut down.
    #[inline]
    pub unsafe fn take_ready(&self) -> Option<Ready> {
        let queue = &self.directed().queue;
        // A thread of the simulation ends its turn under a lock, so the length shows all that it has woken.
        (queue.remote_len() > 0).then(|| queue.pop_remote().map(Ready::Task))?
    }

    /// The main future, if it has been woken since it was last polled or taken.
    #[inline]
    pub fn take_ready_main(&self) -> Option<Ready> {
        let local = self.directed();
        (local.queue.take_main_wake()).then_some(Ready::Main(local.main_id))
    }

    /// Polls one of this runtime's tasks. Its joiner sees that it has finished only when the result is dropped.
    #[inline]
    pub fn poll_now(&self, task: Runnable, allowance: Allowance) -> Option<Finished> {
        let local = self.directed();
        match poll_task_and(allowance, task, &local.owner, local.stats(), |_| {}) {
            Polled::Suspended => {}
            Polled::Woken(task) => local.queue.schedule(task),
            Polled::Finished(finished) => return Some(finished),
        }
        None
    }

    /// Drops the future of one of this runtime's tasks, in place of its next poll.
    pub fn cancel_now(&self, task: Runnable) -> Finished {
        let finished = task.fail(TaskFailure::Cancelled);
        self.local().stats().finished.add(1);
        finished
    }

    /// Fires the timers that are due.
    pub fn poll_driver_now(&self) {
        self.directed().poll_driver(&mut Woken::default());
    }

    /// As [`local`](Self::local), but it takes no time to check the thread.
    #[inline]
    fn directed(&self) -> &super::LocalExecutor {
        match &self.executor {
            crate::handle::Executor::Local(local) => local,
            crate::handle::Executor::Pool(_) => panic!("a pool drives itself"),
        }
    }
}
