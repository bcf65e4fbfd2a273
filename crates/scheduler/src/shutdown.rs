//! Stopping a runtime so that every future is dropped once, inside the runtime, by a runner.
//!
//! 1. The phase becomes `CLOSING`, and every thread is woken. A spawn is now cancelled on the spot.
//! 2. Each runner, once its poll has returned, *sweeps*: it closes every registry, which aborts the
//!    suspended tasks into the queues, and cancels whatever is in any queue. It does not wait for the
//!    other runners first, since one of them may be blocked until some task is dropped.
//! 3. It then waits, and sweeps again whenever a task is pushed. A wake that was under way on another
//!    thread is therefore never too late: its task is still in a registry.
//! 4. When all runners are waiting or in `block_in_place`, the driver is shut down. Until then they
//!    keep turning it, for a poll that is stuck on a timer or a socket.
//! 5. When all are waiting and the registries are empty, the phase becomes `CLOSED`, and there is one
//!    last sweep.
//!
//! A spawn may have passed its check just before step 1, and push at any later time. So it looks at
//! the phase again after the push, behind a fence. Runners have a fence between seeing a phase and
//! sweeping. Either their sweep finds the task, or the spawner sees that phase: at `CLOSING` it asks for
//! another sweep, and at `CLOSED` it sweeps by itself. Only new tasks, which are `Send`, can be left then.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::time::Duration;

use filch_core::sync::{AtomicUsize, Condvar, Mutex, fence};
use filch_core::{Runnable, memory};

use crate::runner::{Route, Runner};
use crate::{Scheduler, context};

const OPEN: usize = 0;
const CLOSING: usize = 1;
const CLOSED: usize = 2;

/// How often waiting runners turn the driver and look at the queues of those that are stuck.
const RECHECK: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Shutdown {
    /// Ordering: stores are Release and loads Acquire; the fences above do the rest.
    phase: AtomicUsize,
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Default)]
struct Progress {
    has_begun: bool,
    /// Runners that may be polling or dropping a task.
    at_work: usize,
    /// Goes up whenever the waiting runners have to look again.
    generation: u64,
    is_done: bool,
}

/// A spawn that came too late.
pub(crate) enum Latecomer {
    Refused(Runnable),
    Queued,
}

impl Scheduler {
    /// Begins to shut down, and waits for all threads to end, at most for `timeout`. A runner or a
    /// thread of this runtime does not wait.
    pub fn shut_down(self: &Arc<Self>, timeout: Option<Duration>) {
        self.begin_shutdown();
        self.finish_shutdown(timeout);
    }

    /// Step 1.
    pub(crate) fn begin_shutdown(&self) {
        let mut progress = self.shutdown.progress.lock();
        if !std::mem::replace(&mut progress.has_begun, true) {
            self.shutdown.phase.store(CLOSING, Release);
        }
        drop(progress);
        self.wake_all();
        self.stand_ins.dismiss_spares();
        self.blocking.close();
        self.monitor.unpark(None);
    }

    pub(crate) fn finish_shutdown(&self, timeout: Option<Duration>) {
        if context::with_post(|post| post.is_none()) && !self.owns_this_thread() {
            self.threads.join_all(timeout);
        }
        memory::trim_thread_cache();
        memory::release_reserve();
    }

    /// Cancels a late task on the spawner's thread.
    #[cold]
    pub(crate) fn turn_away(self: &Arc<Self>, late: Latecomer) {
        self.within(|| match late {
            Latecomer::Refused(task) => drop(task),
            Latecomer::Queued => self.cancel_queued(),
        });
    }

    fn cancel_queued(&self) {
        // Ordering: pairs with the fence that follows a push to the injector.
        fence(SeqCst);
        while let Some(task) = self.queues.pop_any() {
            drop(task);
        }
    }

    /// Called by the last runner and by each blocking thread as they end.
    pub(crate) fn stop_ambient_if_unused(&self) {
        if let Some(ambient) = &self.config.ambient
            && self.shutdown.progress.lock().is_done
            && self.blocking.counts().threads == 0
        {
            ambient.stop();
        }
    }
}

impl Runner {
    /// Steps 2 to 5.
    pub(crate) fn clean_up(&mut self) {
        let scheduler = self.scheduler().clone();
        let shutdown = &scheduler.shutdown;
        let owners = scheduler.roster.owners();
        self.post.route.set(Route::Injector);
        loop {
            let generation = shutdown.progress.lock().generation;
            owners.iter().for_each(|owner| owner.close());
            scheduler.blocking.cancel_queued();
            scheduler.cancel_queued();
            let blocked = scheduler.stand_ins.blocked();
            if shutdown.progress.lock().at_work <= blocked + 1 {
                self.stop_driver();
            } else {
                self.poll_driver();
            }

            let mut progress = shutdown.progress.lock();
            progress.at_work -= 1;
            if progress.at_work == 0
                && !progress.is_done
                && owners.iter().all(|owner| owner.is_empty())
            {
                progress.is_done = true;
                shutdown.phase.store(CLOSED, Release);
                break;
            }
            if !progress.is_done && progress.generation == generation {
                progress = shutdown.changed.wait(progress, Some(RECHECK));
            }
            if progress.is_done {
                return;
            }
            progress.at_work += 1;
        }
        shutdown.changed.notify_all();
        // No runner is left to stand in for this one, should a destructor block.
        context::at_post(None, || {
            self.stop_driver();
            scheduler.cancel_queued();
            scheduler.roster.close();
            scheduler.stop_ambient_if_unused();
        });
    }

    /// Step 4. The helm is never given back, so this happens once and no turn follows.
    fn stop_driver(&self) {
        if let Some(driver) = self.scheduler().driver()
            && let Some(at_helm) = self.scheduler().helm.try_take()
        {
            std::mem::forget(at_helm);
            let mut woken = Vec::new();
            driver.shut_down(&mut woken);
            self.post.wake_in_order(&mut woken);
        }
    }
}

impl Shutdown {
    #[inline]
    pub(crate) fn has_begun(&self) -> bool {
        self.phase.load(Acquire) != OPEN
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.phase.load(Acquire) == CLOSED
    }

    /// To be called after a push to the injector, and a fence.
    #[inline]
    pub(crate) fn check_after_push(&self) -> Result<(), Latecomer> {
        match self.phase.load(Acquire) {
            OPEN => Ok(()),
            CLOSING => {
                self.look_again(|_| {});
                Ok(())
            }
            _ => Err(Latecomer::Queued),
        }
    }

    /// Counts a runner, before it starts.
    pub(crate) fn clock_in(&self) {
        self.progress.lock().at_work += 1;
    }

    /// Stops counting a runner that will not clean up.
    pub(crate) fn clock_out(&self) {
        self.look_again(|progress| progress.at_work -= 1);
    }

    #[cold]
    fn look_again(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.lock();
        change(&mut progress);
        progress.generation += 1;
        drop(progress);
        self.changed.notify_all();
    }
}
