//! All the shards of one driver, fired together in deadline order.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use parking_lot::Mutex;

use super::shard::Shard;
use super::{Clock, NEVER, Nanos, Timer, TimerState};
use crate::doorbell::Doorbell;

/// Room for this many due timers is kept between turns.
const KEPT_DUE: usize = 8192;

pub(crate) struct Timers {
    shards: Box<[Arc<Shard>]>,
    /// Where a turn sorts the due timers, by deadline and then by arrival. Empty between turns.
    due: Mutex<Vec<((Nanos, usize), Waker)>>,
}

impl Timers {
    pub(crate) fn new(shards: usize, clock: &Arc<Clock>, doorbell: &Arc<Doorbell>) -> Timers {
        let shard = |_| Arc::new(Shard::new(clock.clone(), doorbell.clone()));
        Timers {
            shards: (0..shards.max(1)).map(shard).collect(),
            due: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn arm(
        &self,
        shard: usize,
        deadline: Instant,
        waker: Waker,
    ) -> Result<Timer, (TimerState, Waker)> {
        let wrapped = || &self.shards[shard % self.shards.len()];
        let shard = self.shards.get(shard).unwrap_or_else(wrapped);
        shard.arm(deadline, waker)
    }

    /// No timer is due before this, which may be the deadline of a cancelled one.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Nanos {
        let deadlines = self.shards.iter().map(|shard| shard.next());
        deadlines.fold(NEVER, Nanos::min)
    }

    /// Like `next_deadline`, but first forgets cancelled timers that were due before `limit`.
    pub(crate) fn refresh_next_deadline(&self, limit: Nanos, scan_limit: usize) -> Nanos {
        self.shards.iter().fold(NEVER, |earliest, shard| {
            if shard.next() < earliest.min(limit) {
                shard.refresh_next(scan_limit);
            }
            earliest.min(shard.next())
        })
    }

    pub(crate) fn fire(&self, now: Nanos, woken: &mut Vec<Waker>) {
        let mut due = self.due.lock();
        for shard in self.shards.iter().filter(|shard| shard.next() <= now) {
            shard.fire(now, |deadline, waker| {
                let arrival = due.len();
                due.push(((deadline, arrival), waker));
            });
        }
        due.sort_unstable_by_key(|(order, _)| *order);
        woken.extend(due.drain(..).map(|(_, waker)| waker));
        due.shrink_to(KEPT_DUE);
    }

    pub(crate) fn shut_down(&self, woken: &mut Vec<Waker>) {
        for shard in &self.shards {
            shard.shut_down(woken);
        }
    }
}
