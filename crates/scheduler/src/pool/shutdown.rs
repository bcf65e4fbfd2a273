//! Stopping a pool so that every future is dropped once, inside the runtime.
//!
//! 1. The phase becomes `CLOSING`, and every sleeper is roused. A spawn is now cancelled on the spot.
//! 2. Each runner, once its poll has returned, *sweeps*: it closes every owner, which aborts the suspended
//!    tasks into the queues, and cancels whatever is in any queue. It does not wait for the other runners
//!    first, since one of them may be blocked until some task is dropped.
//! 3. One runner then stays as the *keeper*, and the others end. The keeper sweeps again whenever a task
//!    is pushed. A wake that was under way on another thread is therefore never too late: its task still
//!    has an owner.
//! 4. The keeper turns the driver, for a poll that is waiting for a timer or a socket. It shuts the driver
//!    down once all other runners have ended or are in `block_in_place`, or after a grace period.
//! 5. If after that period only tasks that are being polled are left, the phase becomes `UNATTENDED`, and
//!    the keeper sweeps once more and ends. The runners of those tasks come to step 2 when they can.
//! 6. The runner that finds no other at work and the owners empty makes the phase `UNATTENDED` too, sweeps
//!    once more, and releases the pool.
//!
//! A spawn may have passed its check just before step 1, and push at any later time. So it looks at the
//! phase again after the push, behind a fence. Runners have a fence between seeing a phase and sweeping.
//! Either their sweep finds the task, or the spawner sees that phase: at `CLOSING` it asks for another
//! sweep, and at `UNATTENDED` it sweeps by itself.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use filch_core::sync::{AtomicUsize, Condvar, Mutex, fence};
use filch_core::{OwnedTasks, Runnable};

use super::WorkerContext;
use super::queues::Queues;
use crate::clock;
use crate::context::{self, Role};
use crate::driver::Woken;
use crate::handle::SpawnError;
use crate::observe::WorkerStats;
use crate::poll::cancel_task;
use crate::tuning::SETTLING_TIME;

const OPEN: usize = 0;
const CLOSING: usize = 1;
const UNATTENDED: usize = 2;

#[derive(Default)]
pub(super) struct Shutdown {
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
    keeper_is_waiting: bool,
    /// Goes up whenever the keeper has to look again.
    generation: u64,
    is_done: bool,
}

/// What a runner does after a sweep.
enum Next {
    SweepAgain,
    End,
    /// Step 5.
    SweepAndEnd,
    /// Step 6.
    Release,
}

/// Steps 2 to 6.
pub(super) fn clean_up(cx: &WorkerContext) {
    let (pool, start) = (&*cx.pool, clock::now());
    let (shutdown, owners) = (&pool.shutdown, pool.owners());
    let cancel_queued = || sweep(&pool.queues, |task| cancel_task(task, &cx.stats));
    let mut woken = Woken::default();
    cx.stop_taking_tasks();
    let next = loop {
        let generation = shutdown.progress.lock().generation;
        owners.iter().for_each(|owner| owner.close());
        cancel_queued();

        let grace_is_over = clock::now() - start >= SETTLING_TIME;
        let blocked = pool.stand_ins.blocked();
        if grace_is_over || shutdown.progress.lock().at_work <= blocked + 1 {
            pool.driver.shut_down(&mut woken);
        } else {
            pool.driver.poll(&mut woken);
        }
        cx.wake_events(&mut woken);

        let may_give_up = grace_is_over && are_all_running(&owners, &pool.observers.runners());
        match shutdown.after_sweep(generation, may_give_up, || {
            owners.iter().all(|owner| owner.is_empty())
        }) {
            Next::SweepAgain => {}
            next => break next,
        }
    };
    if cx.own.is_none() {
        pool.stand_ins.leave();
    }
    // No runner is left to stand in for this one, should a destructor block.
    let _outside = context::assume(Role::Outside);
    if let Next::SweepAndEnd | Next::Release = next {
        pool.driver.shut_down(&mut woken);
        cx.wake_events(&mut woken);
        cancel_queued();
        shutdown.look_again();
    }
    if let Next::Release = next {
        pool.release();
    }
}

/// Cancels whatever is in any queue.
pub(super) fn sweep(queues: &Queues, cancel: impl Fn(Runnable)) {
    // Ordering: pairs with the fence that follows a push to the injector.
    fence(SeqCst);
    std::iter::from_fn(|| queues.pop_any()).for_each(cancel);
}

/// Whether each task of `owners` is being polled or dropped by one of `runners`.
fn are_all_running(owners: &[Arc<OwnedTasks>], runners: &[Arc<WorkerStats>]) -> bool {
    let running = Vec::from_iter(
        runners
            .iter()
            .filter_map(|stats| Some(stats.current_poll()?.task.id)),
    );
    let mut left = owners.iter().flat_map(|owner| owner.tasks());
    left.all(|task| running.contains(&task.meta().id))
}

impl Shutdown {
    /// Step 1.
    pub(super) fn begin(&self) {
        let mut progress = self.progress.lock();
        if !std::mem::replace(&mut progress.has_begun, true) {
            self.phase.store(CLOSING, Release);
        }
    }

    #[inline]
    pub(super) fn has_begun(&self) -> bool {
        self.phase.load(Acquire) != OPEN
    }

    /// To be called after a push to the injector, and a fence.
    #[inline]
    pub(super) fn check_after_push(&self) -> Result<(), SpawnError> {
        let phase = self.phase.load(Acquire);
        if phase != OPEN {
            self.look_again();
        }
        if phase == UNATTENDED {
            Err(SpawnError::Unattended)
        } else {
            Ok(())
        }
    }

    /// Counts a runner, before it starts.
    pub(super) fn add_runner(&self) {
        self.progress.lock().at_work += 1;
    }

    /// Stops counting a runner that did not start.
    pub(super) fn remove_runner(&self) {
        self.progress.lock().at_work -= 1;
        self.look_again();
    }

    /// The same, unless shutdown has begun: the keeper may then be counting on this runner.
    pub(super) fn try_remove_runner(&self) -> bool {
        let mut progress = self.progress.lock();
        progress.at_work -= usize::from(!progress.has_begun);
        !progress.has_begun
    }

    /// Has the keeper sweep again.
    #[cold]
    pub(super) fn look_again(&self) {
        self.progress.lock().generation += 1;
        self.changed.notify_all();
    }

    /// Decides for a runner whose sweep began at `generation`, and has it wait if it is the keeper. Unless
    /// it is to sweep again, it no longer counts as at work.
    fn after_sweep(
        &self,
        generation: u64,
        may_give_up: bool,
        no_task_is_left: impl FnOnce() -> bool,
    ) -> Next {
        let mut progress = self.progress.lock();
        progress.at_work -= 1;
        if progress.is_done {
            return Next::End;
        }
        if progress.at_work == 0 && no_task_is_left() {
            progress.is_done = true;
            self.phase.store(UNATTENDED, Release);
            self.changed.notify_all();
            return Next::Release;
        }
        if progress.keeper_is_waiting {
            self.changed.notify_all();
            return Next::End;
        }
        if progress.generation == generation {
            if may_give_up && progress.at_work > 0 {
                self.phase.store(UNATTENDED, Release);
                return Next::SweepAndEnd;
            }
            progress.keeper_is_waiting = true;
            progress = self.changed.wait(progress, Some(SETTLING_TIME / 10));
            progress.keeper_is_waiting = false;
        }
        if progress.is_done {
            return Next::End;
        }
        progress.at_work += 1;
        Next::SweepAgain
    }
}
