//! How a simulation bends the deadlines of timers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::random::Rng;
use filch_core::Id;

use crate::World;
use crate::decisions::{Decisions, Kind, subject};

/// A task may sleep for less than [`BRIEF`] this often in a row. Its next such sleep takes [`TICK`] longer, as real
/// time would pass, so that a loop of them does not all but stop the clock.
const FREE_SLEEPS: u32 = 16;
const BRIEF: Duration = Duration::from_micros(1);
const TICK: Duration = Duration::from_millis(1);

pub(super) struct Timers {
    rng: Rng,
    jitter: Duration,
    /// Until when `free_sleeps` counts on.
    counts_until: Option<Instant>,
    /// By task. The main future has no id.
    free_sleeps: BTreeMap<Option<Id>, u32>,
}

impl Timers {
    pub(super) fn new(rng: Rng) -> Timers {
        Timers {
            rng,
            jitter: Duration::ZERO,
            counts_until: None,
            free_sleeps: BTreeMap::new(),
        }
    }

    fn delay(&mut self, deadline: Instant, now: Instant, decisions: &Decisions) -> Duration {
        if deadline > now && !self.jitter.is_zero() {
            let most = u64::try_from(self.jitter.as_nanos()).unwrap_or(u64::MAX);
            let task = filch_core::current::id();
            let draw = || self.rng.within(0..most.saturating_add(1));
            let describe = |late| format!("a timer fires {:?} late", Duration::from_nanos(late));
            let late = decisions.take((Kind::JITTER, task.map_or(0, subject)), draw, describe);
            if late != 0 {
                decisions.locate_latest(Kind::JITTER);
            }
            return Duration::from_nanos(late.min(most));
        }
        if deadline
            .checked_duration_since(now)
            .is_some_and(|it| it < BRIEF)
        {
            if self.counts_until.is_none_or(|until| until <= now) {
                self.counts_until = Some(now + FREE_SLEEPS * BRIEF);
                self.free_sleeps.clear();
            }
            let sleeps = self
                .free_sleeps
                .entry(filch_core::current::id())
                .or_default();
            *sleeps += 1;
            if *sleeps > FREE_SLEEPS {
                return TICK;
            }
        }
        Duration::ZERO
    }
}

/// Lets each timer that is set from now on fire late, by up to `jitter`.
#[track_caller]
pub fn set_timer_jitter(jitter: Duration) {
    World::current("sim::set_timer_jitter").timers.lock().jitter = jitter;
}

/// When a timer that is set for `deadline` fires in the current simulation.
#[cold]
pub fn firing_time(deadline: Instant) -> Instant {
    let delay = World::with(|world| {
        let now = world.runtime.driver().now();
        world.timers.lock().delay(deadline, now, &world.decisions)
    });
    (delay.and_then(|delay| deadline.checked_add(delay))).unwrap_or(deadline)
}
