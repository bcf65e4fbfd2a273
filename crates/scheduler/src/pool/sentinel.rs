//! The thread that acts when every runner that is awake is stuck in a poll.
//!
//! Filling a next slot rouses nobody, and neither does leaving the driver. A worker that then blocks would
//! strand the task, or every timer and socket. So while any runner is awake the *watchdog* is set, and each
//! that shows life puts it off. If it fires all the same, the sentinel rouses a sleeper, or else calls up a
//! standby thread. It runs no task, and an idle runtime does not wake it.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::Pool;
use super::idle::Alarm;
use super::queues::Reach;
use crate::clock::{self, Instant};
use crate::tuning::{HEAVY_QUANTUM, STANDBY_THREADS, STRANDED_AFTER, USES_TIMEOUTS};

/// How many events in a row have led to a long poll. If all requests compute, one more thread would only
/// take the cores from those that came first.
///
/// Ordering: none; it is a hint.
#[derive(Default)]
pub(super) struct LongRequests(AtomicUsize);

impl LongRequests {
    pub(super) fn count(&self, is_long: bool) {
        let before = self.0.load(Relaxed);
        let after = if is_long {
            STANDBY_THREADS.min(before + 1)
        } else {
            0
        };
        if after != before {
            self.0.store(after, Relaxed);
        }
    }

    fn are_the_rule(&self) -> bool {
        self.0.load(Relaxed) >= STANDBY_THREADS
    }
}

impl Pool {
    /// Starts the sentinel, unless it is running. Dropping the result waits until it has made its preparations: the
    /// program may go on to count its descriptors, or to put all its threads under a seccomp filter.
    pub(super) fn start_sentinel(self: &Arc<Self>) -> io::Result<Option<impl Drop + use<>>> {
        if !USES_TIMEOUTS || cfg!(filch_loom) || !self.idle.set_watched(true, clock::now()) {
            return Ok(None);
        }
        let (pool, (starting, started)) = (self.clone(), mpsc::channel::<()>());
        let keep_watch = move || {
            ask_for_short_turns();
            drop(starting);
            while pool.idle.await_watchdog() {
                pool.answer_watchdog(clock::now());
            }
        };
        (self.threads.start_service("filch-sentinel", keep_watch))
            .inspect_err(|_| _ = self.idle.set_watched(false, clock::now()))?;
        Ok(Some(scopeguard::guard(started, |started| {
            _ = started.recv()
        })))
    }

    /// The runtime has descriptors, or would have on Tokio, so two more for the watchdog surprise nobody.
    pub(crate) fn allow_descriptors(&self) {
        if self.needs_sentinel {
            self.idle.give_watchdog_descriptors(clock::now());
        }
    }

    /// The same for a pool that had no need of one until a stand-in joined its only worker.
    pub(super) fn start_late_sentinel(self: &Arc<Self>) -> io::Result<()> {
        if self.needs_sentinel {
            Ok(())
        } else {
            self.start_sentinel().map(drop)
        }
    }

    pub(super) fn answer_watchdog(self: &Arc<Self>, now: Instant) {
        let has_tasks = || {
            let reach = if self.stand_ins.has_standby() {
                self.reach_of_stand_ins(now)
            } else {
                Reach::All
            };
            self.has_stranded_tasks(reach)
        };
        match self.idle.alarm(
            now,
            self.stand_ins.runners_beside(self.queues.peers().len()),
        ) {
            Alarm::False => {}
            Alarm::SomeAreAsleep => {
                if self.driver.is_unattended() || has_tasks() {
                    self.notify();
                }
            }
            Alarm::AllAreStuck => {
                if self.wants_standby(now) {
                    self.call_up_standby();
                }
            }
        }
    }

    /// Whether one more thread would help, given that all are stuck.
    pub(super) fn wants_standby(&self, now: Instant) -> bool {
        (!self.long_requests.are_the_rule() || self.workers_are_gone_for(HEAVY_QUANTUM, now))
            && (self.driver.may_have_events(true, now)
                || self.has_stranded_tasks(self.reach_of_stand_ins(now)))
    }

    fn has_stranded_tasks(&self, reach: Reach) -> bool {
        self.queues.has_work(reach)
            || (self.queues.peers().iter())
                .any(|peer| peer.has_light() || peer.has_stealable(reach))
    }

    fn call_up_standby(self: &Arc<Self>) {
        if !self.shutdown.has_begun() {
            // If no thread can be started, the watchdog will fire again.
            drop(self.change_demand(|demand| {
                let before = demand.standby;
                demand.add_standby();
                (self.standby_call_ups).fetch_add((demand.standby > before).into(), Relaxed);
            }));
            self.recheck_standby();
        }
    }

    /// A worker that falls asleep looks for standby threads after it has taken the sleepers' lock, as this does.
    /// So one of the two dismisses them, and none takes a wake-up that is meant for a worker.
    pub(super) fn recheck_standby(self: &Arc<Self>) {
        if self.idle.has_sleeping_worker() {
            self.dismiss_standby();
        }
    }

    /// A worker is back.
    #[inline]
    pub(super) fn dismiss_standby(self: &Arc<Self>) {
        if self.stand_ins.has_standby() {
            // An error would be about a stand-in for a blocked runner, which was told when it asked.
            drop(self.change_demand(|demand| demand.standby = 0));
        }
    }

    fn workers_are_gone_for(&self, time: Duration, now: Instant) -> bool {
        (self.queues.peers().iter()).all(|peer| peer.shared.heartbeat.has_stopped_for(time, now))
    }

    /// A stand-in for a blocked worker does all its work. A standby thread is one more than the cores, and
    /// must stay free for light tasks, unless the workers may be waiting for one of the others.
    pub(super) fn reach_of_stand_ins(&self, now: Instant) -> Reach {
        if self.stand_ins.has_blocked() || self.workers_are_gone_for(STRANDED_AFTER, now) {
            Reach::All
        } else {
            Reach::Light
        }
    }
}

/// The workers may be computing on every core. Linux lets a thread that wakes take one at once only if it asks
/// for shorter turns than theirs, which gives it no more time. The standby threads that it starts inherit that.
/// Measured on `mixed`: the p99 of `compute` falls from 3.8 ms to 1.5.
#[cfg(all(target_os = "linux", not(miri)))]
fn ask_for_short_turns() {
    use std::io::BufRead;

    // A filter that was written for another runtime may kill the process for these calls.
    let status = std::fs::File::open("/proc/thread-self/status").map(io::BufReader::new);
    let is_unfiltered = |line: String| line.split_whitespace().eq(["Seccomp:", "0"]);
    if !status.is_ok_and(|status| status.lines().map_while(Result::ok).any(is_unfiltered)) {
        return;
    }
    // SAFETY: the structure holds only integers, and outlives both calls, which are told its size.
    unsafe {
        let mut settings: libc::sched_attr = std::mem::zeroed();
        let size = size_of_val(&settings) as libc::c_uint;
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut settings, size, 0) == 0
            && settings.sched_policy == libc::SCHED_OTHER as u32
        {
            settings.sched_runtime = crate::tuning::SLICE.as_nanos() as u64;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const settings, 0);
        }
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn ask_for_short_turns() {}
