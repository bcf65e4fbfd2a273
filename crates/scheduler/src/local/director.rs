//! Letting the simulator decide what a local executor does next.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Poll, Waker};

use filch_core::{Finished, Id, Meta, Polled, Runnable, Schedule, TaskFailure, budget};

use super::LocalExecutor;
use crate::Runtime;
use crate::driver::Woken;
use crate::pace::Pace;
use crate::poll::{MainFuture, poll_task_within};

/// Decides what a local executor does next.
///
/// # Safety
///
/// The tasks that it is given may not be `Send`, so it must keep them on this thread. It must hand back
/// or drop them all before the runtime is shut down.
pub unsafe trait Director {
    /// `ready` yields what has become ready and was not taken before.
    fn next(&mut self, ready: impl Iterator<Item = Ready>) -> Step;

    /// The budget of the poll that is about to begin, at most the `usual` one.
    fn budget(&mut self, usual: u8) -> u8;

    /// Sees each task that finishes, before its joiner does.
    fn finished(&mut self, task: &mut Finished);
}

/// What can be polled.
#[derive(Debug)]
pub enum Ready {
    /// A task.
    Task(Runnable),
    /// The main future, which goes by this id.
    Main(Id),
}

impl Ready {
    /// The id that it is polled under.
    pub fn id(&self) -> Id {
        match self {
            Ready::Task(task) => task.meta().id,
            Ready::Main(id) => *id,
        }
    }
}

/// A [`Director`]'s decision.
#[derive(Debug)]
pub enum Step {
    /// Poll this.
    Poll(Ready),
    /// Take the driver's events without waiting.
    PollDriver,
    /// Give up on the main future.
    Stop,
}

impl Runtime {
    /// Polls `main` and the tasks in the order that `director` chooses, until `main` is ready or the director stops.
    ///
    /// # Panics
    ///
    /// As [`drive`](Self::drive) does.
    #[track_caller]
    pub fn direct<F: Future>(
        &self,
        main: Pin<&mut Option<F>>,
        director: &mut impl Director,
    ) -> Option<F::Output> {
        let (local, location) = (self.local(), Location::caller());
        crate::block_on::wait_aside(|| self.within(|| local.direct(main, location, director)))
    }

    /// Takes a task that [`Director::next`] would be given, for a director that acts in the middle of a poll, as
    /// when a simulated host crashes.
    ///
    /// # Safety
    ///
    /// The caller has the duties of a [`Director`].
    pub unsafe fn take_ready(&self) -> Option<Ready> {
        self.local().queue.pop_remote().map(Ready::Task)
    }

    /// Drops the future of one of this runtime's tasks, in place of its next poll.
    pub fn cancel_now(&self, task: Runnable) -> Finished {
        let finished = task.fail(TaskFailure::Cancelled);
        self.local().stats().finished.add(1);
        finished
    }
}

impl LocalExecutor {
    /// All tasks count as remote here, so that they wait in one queue.
    fn direct<F: Future>(
        &self,
        main: Pin<&mut Option<F>>,
        location: &'static Location<'static>,
        director: &mut impl Director,
    ) -> Option<F::Output> {
        let _runner = self.become_runner();
        let (mut main, waker) = (MainFuture(main), Waker::from(self.queue.clone()));
        let (meta, stats) = (Meta::unlabelled(self.main_id, location), self.stats());
        let mut pace = Pace::new(crate::clock::now());
        let (mut step, mut director_has_main) = (Step::Poll(Ready::Main(self.main_id)), true);
        loop {
            match step {
                Step::Poll(Ready::Main(_)) => {
                    director_has_main = false;
                    self.queue.take_main_wake();
                    let units = director.budget(budget::FULL);
                    if let Poll::Ready(output) = main.poll_as(units, &meta, &waker, stats) {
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
                Step::PollDriver => self.poll_driver(&mut Woken::default()),
                Step::Stop => return None,
            }
            if let Some(tick) = pace.after_poll() {
                stats.add_busy_time(pace.lap(tick.now));
            }
            step = director.next(std::iter::from_fn(|| {
                self.queue.pop_remote().map(Ready::Task).or_else(|| {
                    let is_ready = !director_has_main && self.queue.take_main_wake();
                    director_has_main |= is_ready;
                    is_ready.then_some(Ready::Main(self.main_id))
                })
            }));
        }
    }
}
