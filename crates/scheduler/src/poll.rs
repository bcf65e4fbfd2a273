//! Polling, for every executor: the budget, telling the observers what runs, and learning how it ended.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use filch_core::{Meta, OwnedTasks, Polled, Runnable, TaskFailure};

use crate::observe::WorkerStats;
use filch_core::budget::{self, Allowance};

/// Polls a task once. If this is the first time that it is pending, it joins `owner`.
///
/// A task that has finished is counted here, before dropping the result shows it to its joiner.
#[inline(always)]
pub(crate) fn poll_task(task: Runnable, owner: &Arc<OwnedTasks>, stats: &WorkerStats) -> Polled {
    poll_task_within(budget::FULL, task, owner, stats)
}

/// The same with a budget of `units`.
#[inline(always)]
pub(crate) fn poll_task_within(
    units: u8,
    task: Runnable,
    owner: &Arc<OwnedTasks>,
    stats: &WorkerStats,
) -> Polled {
    poll_task_and(Allowance::untimed(units), task, owner, stats, |_| {})
}

/// The same with any budget. A task that is pending is shown to `after_poll` before it is let go.
#[inline(always)]
pub(crate) fn poll_task_and(
    allowance: Allowance,
    task: Runnable,
    owner: &Arc<OwnedTasks>,
    stats: &WorkerStats,
    after_poll: impl FnOnce(&Runnable),
) -> Polled {
    begin(allowance, task.meta(), stats);
    let polled = if stats.is_observed() {
        poll_observed(task, stats, |task| task.run_and(owner, after_poll))
    } else {
        task.run_and(owner, after_poll)
    };
    stats.end_poll();
    if let Polled::Finished(_) = polled {
        stats.finished.add(1);
    }
    polled
}

/// Has `poll` poll a task, with everything optional around it.
#[cold]
#[inline(never)]
fn poll_observed(
    task: Runnable,
    stats: &WorkerStats,
    poll: impl FnOnce(Runnable) -> Polled,
) -> Polled {
    let recorded = |task| match stats.recording() {
        Some(timeline) => timeline.poll_task(task, stats.index == WorkerStats::OF_JOBS, poll),
        None => poll(task),
    };
    match stats.instruments() {
        Some(instruments) => instruments.poll(task, stats.index, recorded),
        None => recorded(task),
    }
}

/// Drops a task's future in place of a poll, for shutdown. Its destructor shows as a poll would.
pub(crate) fn cancel_task(task: Runnable, stats: &WorkerStats) {
    stats.begin_poll(task.meta());
    let finished = task.fail(TaskFailure::Cancelled);
    if let Some(instruments) = stats.instruments() {
        instruments.task_is_cancelled(finished.task().meta());
    }
    stats.end_poll();
    stats.finished.add(1);
    drop(finished);
}

#[inline(always)]
fn begin(allowance: Allowance, meta: &Meta, stats: &WorkerStats) {
    stats.begin_poll(meta);
    budget::refill(allowance);
}

/// The future that a `block_on` was given. It lives in the outermost caller's frame, so that a large one
/// is never copied, but is dropped with this, while the runtime's context is still there.
pub(crate) struct MainFuture<'a, F>(pub(crate) Pin<&'a mut Option<F>>);

impl<F: Future> MainFuture<'_, F> {
    /// Polls it on a thread that is no runner.
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<F::Output> {
        budget::refill(Allowance::untimed(budget::FULL));
        self.future().poll(&mut Context::from_waker(waker))
    }

    /// Polls it on a runner, under the name `meta`. Unlike a task's, its panic goes to the caller.
    pub(crate) fn poll_as(
        &mut self,
        units: u8,
        meta: &Meta,
        waker: &Waker,
        stats: &WorkerStats,
    ) -> Poll<F::Output> {
        stats.main_polls.add(1);
        begin(Allowance::untimed(units), meta, stats);
        let _recorded = stats.recording().map(|timeline| timeline.poll_main(meta));
        scopeguard::defer!(stats.end_poll());
        self.future().poll(&mut Context::from_waker(waker))
    }

    pub(crate) fn future(&mut self) -> Pin<&mut F> {
        self.0.as_mut().as_pin_mut().expect("a future was given")
    }
}

impl<F> Drop for MainFuture<'_, F> {
    fn drop(&mut self) {
        self.0.set(None);
    }
}
