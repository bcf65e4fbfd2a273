//! The pool for jobs that block.
//!
//! While jobs are queued and the cap allows, one thread is always on its way: woken, or being started.
//! It takes a job, and calls the next thread if any are left. So every job gets a thread even if all
//! the others block, but a burst of short jobs is served by a few threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use filch_core::sync::{self, Mutex, MutexGuard};
use filch_core::{Failure, Runnable, memory};

use crate::parker::Parker;
use crate::shutdown::Latecomer;
use crate::{BlockingCounts, Scheduler, budget};

/// The room for jobs that is kept after a burst.
const MAX_KEPT_JOBS: usize = 1024;

/// A future that calls `job` in its first poll.
pub fn blocking_job<R>(job: impl FnOnce() -> R) -> impl Future<Output = R> {
    let mut job = Some(job);
    std::future::poll_fn(move |_| {
        let _unlimited = budget::suspend();
        Poll::Ready(job.take().expect("a finished future is not polled")())
    })
}

#[derive(Default)]
pub(crate) struct BlockingPool {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Runnable>,
    threads: usize,
    /// The last to become idle is called first, so that the others reach their keep-alive and end.
    idle: Vec<Arc<Parker>>,
    one_is_coming: bool,
    is_closed: bool,
}

impl Scheduler {
    /// Queues a task made from a [`blocking_job`]. After shutdown has begun, cancels it.
    pub fn spawn_blocking(self: &Arc<Self>, job: Runnable) {
        let mut state = self.blocking.state.lock();
        if state.is_closed {
            drop(state);
            return self.turn_away(Latecomer::Refused(job));
        }
        state.queue.push_back(job);
        self.call_blocking_thread(state);
    }

    fn call_blocking_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.queue.is_empty() || state.one_is_coming {
            return;
        }
        if let Some(parker) = state.idle.pop() {
            state.one_is_coming = true;
            drop(state);
            return parker.unpark(None);
        }
        if state.threads == self.config.max_blocking_threads {
            return;
        }
        state.one_is_coming = true;
        state.threads += 1;
        drop(state);
        let Err(error) = self.start_thread("a blocking", Self::run_blocking_jobs) else {
            return;
        };

        let mut state = self.blocking.state.lock();
        state.one_is_coming = false;
        state.threads -= 1;
        if state.threads == 0 {
            let jobs = std::mem::take(&mut state.queue);
            drop(state);
            let fail = |job: Runnable| {
                drop(job.fail(Failure::Panicked(Box::new(Box::new(error.to_string())))))
            };
            self.within(|| jobs.into_iter().for_each(fail));
            self.stop_ambient_if_unused();
        } else if !state.idle.is_empty() {
            self.call_blocking_thread(state);
        }
    }

    fn run_blocking_jobs(self: Arc<Self>) {
        let home = self.roster.owner(&self, usize::MAX);
        let parker = Arc::new(Parker::default());
        let mut state = self.blocking.state.lock();
        state.one_is_coming = false;
        while !state.is_closed {
            if let Some(job) = state.queue.pop_front() {
                self.call_blocking_thread(state);
                drop(job.run(&home));
                state = self.blocking.state.lock();
                continue;
            }
            state.queue.shrink_to(MAX_KEPT_JOBS);
            state.idle.push(parker.clone());
            drop(state);
            let was_called;
            (state, was_called) = self.await_call(&parker);
            if !was_called {
                break;
            }
            state.one_is_coming = false;
        }
        state.threads -= 1;
        drop(state);
        self.stop_ambient_if_unused();
    }

    /// Waits until taken off the idle list, or takes itself off when the keep-alive is over.
    fn await_call(&self, parker: &Arc<Parker>) -> (MutexGuard<'_, State>, bool) {
        memory::trim_thread_cache();
        let since = sync::now();
        let mut left = self.config.keep_alive;
        loop {
            parker.park(Some(left));
            let mut state = self.blocking.state.lock();
            let Some(me) = state.idle.iter().position(|idle| Arc::ptr_eq(idle, parker)) else {
                return (state, true);
            };
            left = self.config.keep_alive.saturating_sub(sync::now() - since);
            if left.is_zero() {
                state.idle.remove(me);
                return (state, false);
            }
        }
    }
}

impl BlockingPool {
    /// Refuses new jobs, and has each thread end after its current one.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let idle = std::mem::take(&mut state.idle);
        drop(state);
        idle.iter().for_each(|parker| parker.unpark(None));
    }

    pub(crate) fn cancel_queued(&self) {
        self.close();
        // One at a time: a destructor may block until a stand-in has dropped the next job.
        let next = || self.state.lock().queue.pop_front();
        std::iter::from_fn(next).for_each(drop);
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
