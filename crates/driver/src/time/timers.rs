//! All the shards of one driver, fired together in deadline order.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use super::shard::{Common, Shard};
use super::{Clock, NEVER, Nanos, TimerShard};
use crate::doorbell::Doorbell;

/// Room for this many due timers is kept between turns.
const KEPT_DUE: usize = 8192;

pub(crate) struct Timers {
    shards: Box<[TimerShard]>,
    common: Common,
    /// Where a turn sorts the due timers, by deadline and then by arrival. Empty between turns.
    due: Mutex<Vec<((Nanos, usize), Waker)>>,
}

impl Timers {
    pub(crate) fn new(
        shards: usize,
        max_slack: Nanos,
        clock: Arc<Clock>,
        doorbell: Arc<Doorbell>,
    ) -> Timers {
        let common = Common {
            clock,
            doorbell,
            earliest: Arc::default(),
            max_slack,
            has_workers: shards > 1,
        };
        let shard = |index| TimerShard(Arc::new(Shard::new(index, common.clone())));
        Timers {
            shards: (0..shards.max(1)).map(shard).collect(),
            common,
            due: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn shard(&self, index: usize) -> &TimerShard {
        let wrapped = || &self.shards[index % self.shards.len()];
        self.shards.get(index).unwrap_or_else(wrapped)
    }

    /// No timer has to fire before this, which may be the time of a cancelled one.
    #[inline]
    pub(crate) fn next_due(&self) -> Nanos {
        self.common.earliest.time()
    }

    /// Like `next_due`, but first forgets cancelled timers that were due before `limit`.
    pub(crate) fn refresh_next_due(&self, limit: Nanos, scan_limit: usize) -> Nanos {
        let (earliest, next) = (&self.common.earliest, self.next_due());
        if next < limit && self.shards[earliest.shard()].0.refresh_next(scan_limit) != next {
            let mut best = limit;
            earliest.recompute(self.shards.iter().map(|TimerShard(shard)| {
                if shard.next() < best {
                    best = best.min(shard.refresh_next(scan_limit));
                }
                shard.next()
            }));
        }
        self.next_due()
    }

    /// The clock has been paused, so no timer may be put off any more.
    #[cfg(feature = "sim")]
    pub(crate) fn drop_slack(&self) {
        let times = self
            .shards
            .iter()
            .map(|TimerShard(shard)| shard.drop_slack());
        self.common.earliest.recompute(times);
    }

    /// The time, if any timer has to fire by it. Each turn must ask.
    pub(crate) fn firing_time(&self) -> Option<Nanos> {
        self.common.clock.catch_up();
        let now = (self.next_due() != NEVER).then(|| self.common.clock.now())?;
        (self.next_due() <= now).then_some(now)
    }

    /// Fires all timers whose deadlines are `now` or earlier.
    pub(crate) fn fire(&self, now: Nanos, woken: &mut Vec<Waker>) {
        let mut due = self.due.lock();
        let horizon = now.saturating_add(self.common.max_slack);
        self.common
            .earliest
            .recompute(self.shards.iter().map(|TimerShard(shard)| {
                if shard.next() <= horizon {
                    shard.fire(now, |deadline, waker| {
                        let arrival = due.len();
                        due.push(((deadline, arrival), waker));
                    });
                }
                shard.next()
            }));
        due.sort_unstable_by_key(|(order, _)| *order);
        woken.extend(due.drain(..).map(|(_, waker)| waker));
        due.shrink_to(KEPT_DUE);
    }

    pub(crate) fn shut_down(&self, woken: &mut Vec<Waker>) {
        for TimerShard(shard) in &self.shards {
            shard.shut_down(woken);
        }
        self.common.earliest.recompute(std::iter::empty());
    }
}
