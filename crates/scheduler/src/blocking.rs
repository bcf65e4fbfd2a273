//! The pool for jobs that block.
//!
//! While a queued job has no thread on its way and the cap allows, threads are being *called*: woken, or
//! started. One is called at a time, and one more for each that is in a job. So a burst of short jobs is served
//! by a few threads, while for jobs that block their number doubles with each wait for a core.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use filch_core::sync::{Mutex, MutexGuard};
use filch_core::{Meta, OwnedTasks, Runnable, Schedule, TaskFailure};

use crate::clock;
use crate::observe::WorkerStats;
use crate::parker::Parker;
use crate::poll::poll_task;
use crate::threads::Threads;
use crate::tuning::KEPT_CAPACITY;
use filch_core::budget;

/// A future that calls `job` in its first poll.
pub fn blocking_job<R>(job: impl FnOnce() -> R) -> impl Future<Output = R> {
    let mut job = Some(job);
    std::future::poll_fn(move |_| {
        let _unlimited = budget::suspend();
        Poll::Ready(job.take().expect("a finished future is not polled")())
    })
}

pub(crate) struct BlockingPool {
    max_threads: usize,
    keep_alive: Duration,
    threads: Arc<Threads>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Runnable>,
    threads: usize,
    /// Those of them that are running a job.
    busy: usize,
    /// Those that are in the user's start hook, and will each take a job after it.
    starting: usize,
    /// The last to become idle is called first, so that the others reach their keep-alive and end.
    idle: Vec<Arc<Parker>>,
    /// Those of them that have been called, and have yet to run.
    called: usize,
    is_closed: bool,
}

impl State {
    fn lacks_a_thread(&self) -> bool {
        self.queue.len() > self.starting + self.called && self.called < self.busy.max(1)
    }
}

/// The blocking pool's statistics.
#[derive(Debug)]
pub struct BlockingCounts {
    /// Its threads.
    pub threads: usize,
    /// Those of them that wait for a job.
    pub idle_threads: usize,
    /// Jobs that wait for a thread.
    pub queued: usize,
}

impl BlockingPool {
    pub(crate) fn new(
        max_threads: usize,
        keep_alive: Duration,
        threads: Arc<Threads>,
    ) -> Arc<Self> {
        Arc::new(Self {
            max_threads,
            keep_alive,
            threads,
            state: Mutex::default(),
        })
    }

    /// Queues a job, or gives it back if the pool is closed and the job is not to run `even_if_closed`.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        job: Runnable,
        even_if_closed: bool,
    ) -> Result<(), Runnable> {
        let mut state = self.state.lock();
        if state.is_closed && !even_if_closed {
            return Err(job);
        }
        state.queue.push_back(job);
        self.call_threads(state);
        Ok(())
    }

    fn call_threads<'a>(self: &'a Arc<Self>, mut state: MutexGuard<'a, State>) {
        let mut may_start = true;
        while state.lacks_a_thread() {
            let idle = state.idle.pop();
            if idle.is_none() && !(may_start && state.threads < self.max_threads) {
                return;
            }
            state.called += 1;
            state.threads += usize::from(idle.is_none());
            let is_last = !state.lacks_a_thread();
            drop(state);
            match idle {
                Some(parker) => parker.unpark(),
                None => may_start = self.start_thread(),
            }
            if is_last && may_start {
                return;
            }
            state = self.state.lock();
        }
    }

    /// Starts a thread that has been counted. If that fails and there is no other, the jobs fail.
    fn start_thread(self: &Arc<Self>) -> bool {
        let (first, then) = (self.clone(), self.clone());
        let started = (self.threads).start(
            "a blocking",
            move || first.announce(),
            move || then.run_jobs(),
        );
        let Err(error) = started else { return true };
        let mut state = self.state.lock();
        state.called -= 1;
        state.threads -= 1;
        if state.threads == 0 {
            let jobs = std::mem::take(&mut state.queue);
            drop(state);
            let fail = |job: Runnable| {
                drop(job.fail(TaskFailure::Panicked(Box::new(Box::new(error.to_string())))))
            };
            self.threads.within(|| jobs.into_iter().for_each(fail));
        }
        false
    }

    /// A new thread is running, and is about to call the start hook.
    fn announce(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.called -= 1;
        state.starting += 1;
        self.call_threads(state);
    }

    fn run_jobs(self: &Arc<Self>) {
        let (owner, stats) = (
            OwnedTasks::new(Arc::new(NeverSuspended)),
            WorkerStats::for_jobs(),
        );
        let parker = Arc::new(Parker::default());
        let mut state = self.state.lock();
        state.starting -= 1;
        loop {
            if let Some(job) = state.queue.pop_front() {
                state.busy += 1;
                self.call_threads(state);
                drop(poll_task(job, &owner, &stats));
                state = self.state.lock();
                state.busy -= 1;
                continue;
            }
            if state.is_closed {
                break;
            }
            state.queue.shrink_to(KEPT_CAPACITY);
            state.idle.push(parker.clone());
            // Beside other jobs, spinning would take a core from them.
            let may_spin = state.busy + state.called == 0;
            drop(state);
            let was_called;
            (state, was_called) = self.await_call(&parker, may_spin);
            if !was_called {
                break;
            }
            state.called -= 1;
        }
        state.threads -= 1;
    }

    /// Waits until taken off the idle list, or takes itself off when the keep-alive is over or the pool
    /// has closed with no job left for it.
    fn await_call(
        &self,
        parker: &Arc<Parker>,
        mut may_spin: bool,
    ) -> (MutexGuard<'_, State>, bool) {
        let since = clock::now();
        let mut left = self.keep_alive;
        loop {
            if std::mem::take(&mut may_spin) {
                parker.spin_and_park(Some(left));
            } else {
                parker.park(Some(left));
            }
            let mut state = self.state.lock();
            let Some(me) = state
                .idle
                .iter()
                .rposition(|idle| Arc::ptr_eq(idle, parker))
            else {
                return (state, true);
            };
            left = self.keep_alive.saturating_sub(clock::now() - since);
            if left.is_zero() || state.is_closed {
                state.idle.remove(me);
                return (state, false);
            }
        }
    }

    /// Refuses new jobs, and has each thread end once none is queued.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let idle = state.idle.clone();
        drop(state);
        idle.iter().for_each(|parker| parker.unpark());
    }

    #[cfg(feature = "sim")]
    pub(crate) fn has_jobs(&self) -> bool {
        let state = self.state.lock();
        state.busy + state.queue.len() > 0
    }

    /// Shows `visit` each job that is queued throughout the call, and maybe others, some of them twice. However
    /// many there are, the lock is held only briefly, and not during `visit`.
    pub(crate) fn for_each_queued(&self, mut visit: impl FnMut(Meta)) {
        const LISTED_AT_ONCE: usize = 512;
        // Jobs only move towards the front, so none gets behind a reader that goes the same way.
        let (mut end, mut batch) = (usize::MAX, Vec::new());
        while end > 0 {
            let state = self.state.lock();
            end = end.min(state.queue.len());
            let start = end.saturating_sub(LISTED_AT_ONCE);
            batch.extend(state.queue.range(start..end).map(|job| job.meta().clone()));
            drop(state);
            batch.drain(..).for_each(&mut visit);
            end = start;
        }
    }

    pub(crate) fn counts(&self) -> BlockingCounts {
        let state = self.state.lock();
        BlockingCounts {
            threads: state.threads,
            idle_threads: state.idle.len(),
            queued: state.queue.len(),
        }
    }
}

/// The scheduler of jobs, which end in their first poll.
struct NeverSuspended;

impl Schedule for NeverSuspended {
    fn schedule(&self, _: Runnable) {
        unreachable!("only a suspended task is scheduled by a wake");
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    /// Each wave of threads waits for a core, which takes milliseconds while all are busy.
    #[test]
    fn threads_for_200_jobs_that_block_are_called_in_nine_waves() {
        let mut state = State::default();
        let job = || filch_core::new_task(async {}, filch_core::Meta::plain()).0;
        state.queue.extend(std::iter::repeat_with(job).take(200));
        let mut waves = 0;
        while !state.queue.is_empty() {
            while state.lacks_a_thread() {
                state.called += 1;
            }
            state.queue.drain(..state.called);
            state.busy += std::mem::take(&mut state.called);
            waves += 1;
        }
        assert_eq!((waves, state.busy), (9, 200));
    }
}
