//! Threads that run tasks while a worker cannot: during `block_in_place`, or when all are stuck.
//!
//! A stand-in is a runner with no queues of its own. It replaces no worker in particular: there are
//! simply as many as there are blocked runners, plus those that the monitor asks for.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use filch_core::sync::{self, AtomicBool, Condvar, Mutex};
use filch_core::unwind::defer;

use crate::runner::{Post, Runner};
use crate::{Scheduler, budget, context};

/// Runs `body`, which may block, while another thread takes this runner's share of the tasks.
///
/// # Panics
///
/// On a local runtime.
#[track_caller]
pub fn block_in_place<R>(body: impl FnOnce() -> R) -> R {
    crate::assert_may_wait("block_in_place");
    step_aside(|_| body())
}

/// Runs `body` off the post, if this thread has one, and tells it if no stand-in could be had.
pub(crate) fn step_aside<R>(body: impl FnOnce(io::Result<()>) -> R) -> R {
    let _unlimited = budget::suspend();
    context::with_post(|post| match post {
        Some(post) => context::at_post(None, || with_stand_in(post, body)),
        None => body(Ok(())),
    })
}

fn with_stand_in<R>(post: &Post, body: impl FnOnce(io::Result<()>) -> R) -> R {
    let scheduler = &post.scheduler;
    post.share_slot();
    post.activity.count_aside();
    scheduler.depart(sync::now());
    let _back = defer(|| {
        scheduler.arrive();
        post.activity.count_aside();
        // This can fail only for others, who have been told.
        drop(scheduler.change_demand(|demand| demand.blocked -= 1));
    });
    let mut blocked = 0;
    let started = scheduler.change_demand(|demand| {
        demand.blocked += 1;
        blocked = demand.blocked;
    });
    let cap = scheduler.config.max_blocking_threads;
    body(if blocked > cap {
        Err(io::Error::other(format!(
            "{cap} tasks are blocked already, which is the cap set by max_blocking_threads"
        )))
    } else {
        started
    })
}

#[derive(Default)]
pub(crate) struct StandIns {
    demand: Mutex<Demand>,
    summoned: Condvar,
    /// Whether `active` exceeds `wanted`, for stand-ins to check after each poll.
    ///
    /// Ordering: none. The lock decides who retires, and the dorm's lock shows this to a sleeper.
    has_surplus: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Demand {
    /// Runners in `block_in_place`.
    blocked: usize,
    /// Stand-ins that the monitor asks for.
    pub(crate) standby: usize,
    wanted: usize,
    /// Stand-ins that are running or on their way.
    active: usize,
    /// Retired threads that can be summoned again.
    spare: usize,
    /// Summonses that no spare thread has answered yet.
    summonses: usize,
}

impl Scheduler {
    /// Applies `change`, and starts or retires stand-ins to match.
    pub(crate) fn change_demand(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Demand),
    ) -> io::Result<()> {
        let stand_ins = &self.stand_ins;
        let mut demand = stand_ins.demand.lock();
        change(&mut demand);
        demand.wanted = demand.blocked.min(self.config.max_blocking_threads) + demand.standby;
        let has_surplus = stand_ins.publish_surplus(&demand);
        while demand.active < demand.wanted {
            demand.active += 1;
            if demand.spare > 0 {
                demand.spare -= 1;
                demand.summonses += 1;
                self.shutdown.clock_in();
                stand_ins.summoned.notify_one();
                continue;
            }
            drop(demand);
            let started = self.start_runner("a stand-in", Self::stand_in);
            demand = stand_ins.demand.lock();
            if started.is_err() {
                demand.active -= 1;
                return started;
            }
        }
        drop(demand);
        if has_surplus {
            self.wake_stand_ins();
        }
        Ok(())
    }

    fn stand_in(self: Arc<Self>) {
        loop {
            let mut retired = false;
            self.roster.with_stand_in_activity(|activity| {
                retired = Runner::new(self.clone(), None, activity).run()
            });
            if !retired || !self.await_summons() {
                return;
            }
        }
    }

    fn await_summons(&self) -> bool {
        let since = sync::now();
        let mut demand = self.stand_ins.demand.lock();
        while demand.summonses == 0 {
            let left = self.config.keep_alive.saturating_sub(sync::now() - since);
            if left.is_zero() || self.shutdown.has_begun() {
                demand.spare -= 1;
                return false;
            }
            demand = self.stand_ins.summoned.wait(demand, Some(left));
        }
        demand.summonses -= 1;
        true
    }
}

impl StandIns {
    #[inline]
    pub(crate) fn has_surplus(&self) -> bool {
        self.has_surplus.load(Relaxed)
    }

    /// Turns the calling stand-in into a spare thread, if there is one too many.
    pub(crate) fn try_retire(&self) -> bool {
        let mut demand = self.demand.lock();
        let retires = demand.active > demand.wanted;
        if retires {
            demand.active -= 1;
            demand.spare += 1;
        }
        self.publish_surplus(&demand);
        retires
    }

    pub(crate) fn blocked(&self) -> usize {
        self.demand.lock().blocked
    }

    /// To be called once shutdown has begun.
    pub(crate) fn dismiss_spares(&self) {
        drop(self.demand.lock());
        self.summoned.notify_all();
    }

    fn publish_surplus(&self, demand: &Demand) -> bool {
        let has_surplus = demand.active > demand.wanted;
        self.has_surplus.store(has_surplus, Relaxed);
        has_surplus
    }
}
