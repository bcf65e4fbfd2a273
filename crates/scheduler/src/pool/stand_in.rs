//! Counting the threads that run tasks while a worker cannot: during `block_in_place`, or when all are stuck.
//!
//! A stand-in is a runner with no queues of its own. It replaces no worker in particular: there are
//! simply as many as there are blocked runners, plus those that the sentinel calls up.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use filch_core::sync::{AtomicBool, Condvar, Mutex};

use crate::{clock, context};

pub(super) struct StandIns {
    demand: Mutex<Demand>,
    recalled: Condvar,
    keep_alive: Duration,
    /// Whether `active` exceeds what is wanted, for stand-ins to check after each poll.
    ///
    /// Ordering: none. The lock decides who retires, and the sleepers' lock shows this to a sleeper.
    has_surplus: AtomicBool,
    /// Copies of whether `standby` and `blocked` are above zero.
    ///
    /// Ordering: as above, and see `recheck_standby`.
    has_standby: AtomicBool,
    has_blocked: AtomicBool,
}

#[derive(Default)]
pub(super) struct Demand {
    /// Runners in `block_in_place`.
    pub(super) blocked: usize,
    /// Those of them that keep their stand-in until their poll ends. They may not be blocked just now, so they must not
    /// take the cap from others.
    pub(super) keeping: usize,
    /// How many of the rest get a stand-in.
    cap: usize,
    /// Stand-ins that the sentinel has called up.
    pub(super) standby: usize,
    standby_cap: usize,
    /// Stand-ins that are running or on their way.
    active: usize,
    /// Retired threads that can be recalled again.
    spare: usize,
    /// Recalls that no spare thread has answered yet.
    recalls: usize,
    is_shutting_down: bool,
}

/// Where a stand-in comes from.
pub(super) enum ThreadSource {
    /// A retired thread is about to be recalled. The lock is held.
    Spare,
    NewThread,
}

impl StandIns {
    pub(super) fn new(cap: usize, standby_cap: usize, keep_alive: Duration) -> Self {
        Self {
            demand: Mutex::new(Demand {
                cap,
                standby_cap,
                ..Demand::default()
            }),
            recalled: Condvar::default(),
            keep_alive,
            has_surplus: AtomicBool::new(false),
            has_standby: AtomicBool::new(false),
            has_blocked: AtomicBool::new(false),
        }
    }

    /// Applies `change`, and calls `add_thread` for each stand-in that is then missing.
    pub(super) fn change_demand(
        &self,
        change: impl FnOnce(&mut Demand),
        add_thread: impl Fn(ThreadSource) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut demand = self.demand.lock();
        let wanted_before = demand.wanted();
        change(&mut demand);
        self.publish(&demand);
        // During shutdown each ends after a sweep, and those that have are not replaced.
        let present = if demand.is_shutting_down {
            wanted_before
        } else {
            demand.active
        };
        for _ in present..demand.wanted() {
            if demand.active >= demand.wanted() && !demand.is_shutting_down {
                break;
            }
            demand.active += 1;
            if demand.spare > 0 {
                demand.spare -= 1;
                demand.recalls += 1;
                add_thread(ThreadSource::Spare)?;
                self.recalled.notify_one();
                continue;
            }
            drop(demand);
            let started = add_thread(ThreadSource::NewThread);
            demand = self.demand.lock();
            if started.is_err() {
                demand.active -= 1;
                self.publish(&demand);
                return started;
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn has_surplus(&self) -> bool {
        self.has_surplus.load(Relaxed)
    }

    #[inline]
    pub(super) fn has_standby(&self) -> bool {
        self.has_standby.load(Relaxed)
    }

    pub(super) fn has_blocked(&self) -> bool {
        self.has_blocked.load(Relaxed)
    }

    /// Turns the calling stand-in into a spare thread, if there is one too many and `may_leave`.
    pub(super) fn try_retire(&self, may_leave: impl FnOnce() -> bool) -> bool {
        let mut demand = self.demand.lock();
        let retires = demand.active > demand.wanted() && may_leave();
        if retires {
            demand.active -= 1;
            demand.spare += 1;
        }
        self.publish(&demand);
        retires
    }

    /// Has a spare thread wait. False if it was not recalled within the keep-alive, and is to end.
    pub(super) fn await_recall(&self) -> bool {
        let since = clock::now();
        let mut demand = self.demand.lock();
        while demand.recalls == 0 {
            let left = self.keep_alive.saturating_sub(clock::now() - since);
            let left = Some(left).filter(|_| !context::thread_is_kept());
            if left == Some(Duration::ZERO) || demand.is_shutting_down {
                demand.spare -= 1;
                return false;
            }
            demand = self.recalled.wait(demand, left);
        }
        demand.recalls -= 1;
        true
    }

    /// A stand-in has done its part of shutdown, and ends. A destructor that blocks later gets a new one.
    pub(super) fn leave(&self) {
        self.demand.lock().active -= 1;
    }

    /// How many runners there are to be with this many workers, once all have started.
    pub(super) fn runners_beside(&self, workers: usize) -> usize {
        let demand = self.demand.lock();
        (workers + demand.active).saturating_sub(demand.blocked)
    }

    pub(super) fn blocked(&self) -> usize {
        self.demand.lock().blocked
    }

    pub(super) fn dismiss_spares(&self) {
        self.demand.lock().is_shutting_down = true;
        self.recalled.notify_all();
    }

    fn publish(&self, demand: &Demand) {
        self.has_surplus
            .store(demand.active > demand.wanted(), Relaxed);
        self.has_standby.store(demand.standby > 0, Relaxed);
        self.has_blocked.store(demand.blocked > 0, Relaxed);
    }
}

impl Demand {
    /// Counts one more blocked runner. Fails if it is past the cap, though it is counted all the same.
    pub(super) fn add_blocked(&mut self) -> io::Result<()> {
        self.blocked += 1;
        if self.blocked - self.keeping > self.cap {
            let cap = self.cap;
            return Err(io::Error::other(format!(
                "{cap} tasks are blocked already, which is the cap set by max_blocking_threads"
            )));
        }
        Ok(())
    }

    /// Lets a blocked runner keep its stand-in, unless that would make for an eighth more threads than the cap.
    pub(super) fn try_keep(&mut self) -> bool {
        let has_room = self.keeping < self.cap / 8;
        self.keeping += usize::from(has_room);
        has_room
    }

    /// Asks for one more stand-in than there is, within the cap. Those that were dismissed but are still in a
    /// poll count.
    pub(super) fn add_standby(&mut self) {
        let present = self.active.saturating_sub(self.replaced());
        self.standby = (present + 1).min(self.standby_cap);
    }

    fn wanted(&self) -> usize {
        self.replaced() + self.standby
    }

    fn replaced(&self) -> usize {
        self.blocked.min(self.cap.saturating_add(self.keeping))
    }
}
