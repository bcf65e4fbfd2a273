//! A local executor that another event loop, its *host*, drives a few polls at a time.
//!
//! Between two calls the host does the waiting. Our queue and our driver then both have the [`Host`] as their
//! waker, which calls the user's function and makes the driver's descriptor readable. What becomes ready during a
//! call wakes nobody, and shows in [`HostedLoop::next_sleep`].

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use filch_core::budget;

use super::{LocalExecutor, Run, queue};
use crate::config::call;
use crate::handle::Executor;
use crate::instruments::ShutDownByPanic;
use crate::{Hook, Runtime, clock};

/// Drives a runtime of one thread. Nobody else may do so, and it must be dropped before that is shut down.
#[derive(Debug)]
pub struct HostedLoop {
    runtime: Arc<Runtime>,
    host: Arc<Host>,
}

/// What other threads can reach of a [`HostedLoop`].
pub struct Host {
    runtime: Weak<Runtime>,
    on_work: Option<Hook>,
    /// Whether the host is between calls, and has not been woken since the last.
    ///
    /// Ordering: every access is an update with `AcqRel`. So a waker that finds it clear comes before the update
    /// that sets it, and the host's next look at the queue and at `is_unparked` sees what that waker did.
    is_waiting: AtomicBool,
    /// Ordering: the Release in `unpark` pairs with each read, and shows what the unparking thread did.
    is_unparked: AtomicBool,
}

impl HostedLoop {
    /// `on_work` is called on any thread when work arrives between two calls.
    pub fn new(runtime: Arc<Runtime>, on_work: Option<Hook>) -> Self {
        let host = Arc::new(Host {
            runtime: Arc::downgrade(&runtime),
            on_work,
            is_waiting: AtomicBool::new(false),
            is_unparked: AtomicBool::new(false),
        });
        let this = Self { runtime, host };
        (this.runtime.local().driver).wake_on_interrupt(this.host.clone().into());
        this.return_to_host();
        this
    }

    /// What other threads can reach of it.
    pub fn host(&self) -> &Arc<Host> {
        &self.host
    }

    /// Calls `first` as a task would, turns the driver without waiting, and makes at most `max_polls` polls.
    /// Returns how many it made.
    ///
    /// # Panics
    ///
    /// As [`Runtime::drive`] does.
    #[track_caller]
    pub fn tick<R>(&mut self, max_polls: usize, first: impl FnOnce() -> R) -> (usize, R) {
        self.enter(|local, run| {
            let result = first();
            if !self.take_unpark() {
                self.skip_time(run, None);
            }
            local.poll_driver(&mut run.woken);
            (local.poll_tasks(&self.runtime, run, max_polls), result)
        })
    }

    /// The same, but if there is nothing to do it first waits, at most for `timeout`.
    #[track_caller]
    pub fn park(&mut self, timeout: Option<Duration>, max_polls: usize) -> usize {
        self.enter(|local, run| {
            let has_work = self.take_unpark() || local.queue.has_work();
            // A host that waits for what `next_sleep` says gives zero for a paused timer, and must get to it.
            let limit = timeout.filter(|timeout| !timeout.is_zero());
            if has_work
                || self.skip_time(run, limit)
                || limit != timeout
                || local.has_shut_down_by_panic()
            {
                local.poll_driver(&mut run.woken);
            } else {
                local.park(&self.runtime, run, timeout);
                self.take_unpark();
            }
            local.poll_tasks(&self.runtime, run, max_polls)
        })
    }

    /// How long the host may wait before the next call, unless it is woken.
    pub fn next_sleep(&self) -> Option<Duration> {
        let local = self.runtime.local();
        if self.host.is_unparked.load(Acquire) || local.own_tasks() + local.remote_tasks() > 0 {
            return Some(Duration::ZERO);
        }
        let until_timer = local.driver.wait_elsewhere()?;
        #[cfg(feature = "sim")]
        if self.runtime.clock_is_paused() && !self.runtime.has_blocking_jobs() {
            return Some(Duration::ZERO);
        }
        Some(until_timer)
    }

    #[track_caller]
    fn enter<R>(&self, body: impl FnOnce(&LocalExecutor, &mut Run) -> R) -> R {
        let local = self.runtime.local();
        let as_runner = || {
            self.host.is_waiting.swap(false, AcqRel);
            local.queue.stop_waiting();
            scopeguard::defer!(self.return_to_host());
            let _runner = local.become_runner();
            let _driving = (local.queue.drive(), budget::wake_yields_by(queue::defer));
            scopeguard::defer!(local.queue.wake_deferred());
            let mut run = Run::new();
            local.driver.stop_waiting_elsewhere(&mut run.woken);
            run.woken.wake_all();
            let result = body(local, &mut run);
            local.stats().add_busy_time(run.pace.lap(clock::recent()));
            result
        };
        let result = crate::block_on::wait_aside(|| self.runtime.within(as_runner));
        if local.has_shut_down_by_panic() {
            self.host.is_waiting.swap(false, AcqRel);
            self.runtime.within(|| local.shut_down(false));
            ShutDownByPanic.raise();
        }
        result
    }

    fn return_to_host(&self) {
        let local = self.runtime.local();
        local.driver.wait_elsewhere();
        self.host.is_waiting.swap(true, AcqRel);
        local.queue.set_consumer(Waker::from(self.host.clone()));
    }

    fn take_unpark(&self) -> bool {
        let was_unparked = self.host.is_unparked.swap(false, Acquire);
        if was_unparked {
            // This takes the parker's token too. An unpark that has come since still shows in the flag.
            self.runtime.local().parker.park(Some(Duration::ZERO));
        }
        was_unparked
    }

    /// On a paused clock, if there is nothing to do, jumps to the next timer but by `limit` at most. Returns whether
    /// the clock was paused and there was somewhere to jump to.
    #[cfg(feature = "sim")]
    fn skip_time(&self, run: &mut Run, limit: Option<Duration>) -> bool {
        if !self.runtime.clock_is_paused() || self.runtime.has_blocking_jobs() {
            return false;
        }
        let (local, driver) = (self.runtime.local(), self.runtime.driver());
        local.poll_driver(&mut run.woken);
        let nanos = limit.map_or(u128::MAX, |limit| limit.as_nanos());
        let end = (driver.reading()).saturating_add(nanos.try_into().unwrap_or(u64::MAX));
        local.queue.has_work() || driver.advance_to_timer_or(end) || limit.is_some()
    }

    #[cfg(not(feature = "sim"))]
    fn skip_time(&self, _: &mut Run, _: Option<Duration>) -> bool {
        false
    }
}

impl Drop for HostedLoop {
    fn drop(&mut self) {
        self.host.is_waiting.swap(false, AcqRel);
    }
}

impl Host {
    /// Ends the current wait, whether ours or the host's, or else the next one.
    pub fn unpark(self: &Arc<Self>) {
        self.is_unparked.store(true, Release);
        self.with_executor(|local| local.parker.unpark());
        self.wake_by_ref();
    }

    fn with_executor(&self, f: impl FnOnce(&LocalExecutor)) {
        if let Some(runtime) = self.runtime.upgrade()
            && let Executor::Local(local) = &runtime.executor
        {
            f(local);
        }
    }
}

impl Wake for Host {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.is_waiting.swap(false, AcqRel) {
            self.with_executor(|local| local.driver.interrupt());
            call(&self.on_work);
        }
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}
