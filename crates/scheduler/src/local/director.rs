//! Letting the simulator decide what a local executor does next.
//!
//! All tasks count as remote here, so that they wait in one queue. The simulator takes them from it, and hands
//! each back to be polled when it sees fit.

use std::panic::Location;
use std::pin::Pin;
use std::task::Waker;

use filch_core::budget::{self, Allowance};
use filch_core::{Finished, Id, Meta, Polled, Runnable, Schedule, TaskFailure};

use crate::Runtime;
use crate::driver::Woken;
use crate::poll::{MainFuture, poll_task_and};

/// What can be run.
#[derive(Debug)]
pub enum Ready {
    /// A task.
    Task(Runnable),
    /// The main future, which goes by this id.
    Main(Id),
}

impl Ready {
    /// The id that it is run under.
    pub fn id(&self) -> Id {
        match self {
            Ready::Task(task) => task.meta().id,
            Ready::Main(id) => *id,
        }
    }
}

impl Runtime {
    /// Calls `director` with this thread as the runner, and then drops `main`. The director is given a function
    /// that polls `main`, which it must not call once that has finished.
    ///
    /// # Panics
    ///
    /// As [`drive`](Self::drive) does.
    #[track_caller]
    pub fn direct<F: Future<Output = ()>>(
        &self,
        main: Pin<&mut Option<F>>,
        director: impl FnOnce(&mut dyn FnMut()),
    ) {
        let (local, location) = (self.local(), Location::caller());
        let run = || {
            let _runner = local.become_runner();
            let (mut main, waker) = (MainFuture(main), Waker::from(local.queue.clone()));
            let meta = Meta::unlabelled(local.main_id, location);
            director(&mut || {
                local.queue.take_main_wake();
                _ = main.poll_as(budget::FULL, &meta, &waker, local.stats());
            });
        };
        crate::block_on::wait_aside(|| self.within(run));
    }

    /// Takes a task that has become ready.
    ///
    /// # Safety
    ///
    /// The task may not be `Send`, so the caller must keep it on the runtime's own thread. It must hand it back or
    /// drop it before the runtime is shut down.
    #[inline]
    pub unsafe fn take_ready(&self) -> Option<Ready> {
        self.directed().queue.pop_remote().map(Ready::Task)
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
