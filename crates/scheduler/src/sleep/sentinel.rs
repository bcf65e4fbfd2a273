//! The sleeper that keeps watch.
//!
//! Filling a next slot wakes nobody, and neither does leaving the driver. A worker that then blocks
//! would strand the task, or every timer and socket. So while any runner is awake, one sleeper is the
//! *sentinel*: it wakes at every tick, to take a stuck worker's tasks and the driver. It goes on for a
//! while after the last runner has lain down, so that a server with one request at a time never has to
//! wake it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Dorm, Rest, USES_TIMEOUTS};
use crate::Scheduler;
use crate::parker::Parker;

/// With the time that it takes to count as stuck, this makes the 2 ms that a worker can hold up a task.
const SENTINEL_TICK: Duration = Duration::from_micros(1400);

/// The driver would round the above up to whole milliseconds.
const SENTINEL_TICK_IN_DRIVER: Duration = Duration::from_millis(1);

/// How long the sentinel outlasts the work.
const QUIET_AFTER: Duration = Duration::from_millis(25);

/// What a sleeper is to do next.
pub(crate) enum Duty {
    GetUp,
    Patrol {
        tick: Duration,
    },
    /// Another is the sentinel.
    SleepOn,
    /// The runtime is quiet, and needs no sentinel.
    Hibernate,
}

impl Scheduler {
    /// Asked by a sleeper before each park.
    pub(crate) fn duty(&self, parker: &Arc<Parker>, at_helm: bool, now: Instant) -> Duty {
        let mut dorm = self.sleep.dorm.lock();
        let Some(me) = dorm.position(parker) else {
            return Duty::GetUp;
        };
        dorm.sleepers[me].at_helm = at_helm;

        // The one at the helm gets up for every event, so any other makes a better sentinel.
        match dorm.sleepers.iter().position(|sleeper| sleeper.is_sentinel) {
            Some(other) if other != me && (at_helm || !dorm.sleepers[other].at_helm) => {
                return Duty::SleepOn;
            }
            Some(sentinel) => dorm.sleepers[sentinel].is_sentinel = false,
            None => {}
        }
        // A runner that has been roused is in the dorm no longer, and not yet counted as awake.
        let quiet_since = dorm
            .quiet_since
            .filter(|_| self.sleep.counts().searching() == 0);
        let helm_is_vacant = self.driver().is_some() && self.helm.is_vacant();
        let quiet_since = quiet_since.filter(|_| !helm_is_vacant);
        if !USES_TIMEOUTS || quiet_since.is_some_and(|since| now - since >= QUIET_AFTER) {
            return Duty::Hibernate;
        }
        dorm.sleepers[me].is_sentinel = true;
        let is_alone = quiet_since.is_some() && dorm.sleepers.len() == 1;
        let tick = match (is_alone, at_helm) {
            (true, _) => QUIET_AFTER,
            (false, true) => SENTINEL_TICK_IN_DRIVER,
            (false, false) => SENTINEL_TICK,
        };
        Duty::Patrol { tick }
    }
}

impl Dorm {
    /// Picks a sentinel if there is none. It must then be unparked, to ask for its duty.
    pub(super) fn appoint_sentinel(&mut self) -> Option<Arc<Parker>> {
        if !USES_TIMEOUTS || self.sleepers.iter().any(|sleeper| sleeper.is_sentinel) {
            return None;
        }
        let chosen = self
            .sleepers
            .iter_mut()
            .filter(|s| s.rest == Rest::Sleep)
            .min_by_key(|s| s.at_helm)?;
        chosen.is_sentinel = true;
        Some(chosen.parker.clone())
    }
}

#[cfg(all(test, not(any(filch_loom, filch_no_sentinel))))]
mod tests {
    use super::*;
    use crate::Config;
    use crate::sleep::Source;

    #[test]
    fn the_sentinel_keeps_ticking_while_a_roused_runner_is_on_its_way() {
        let (scheduler, _) = Scheduler::new(Config::for_tests(2), None);
        let (sentinel, other, start) = (Arc::default(), Arc::default(), Instant::now());
        for parker in [&sentinel, &other] {
            scheduler.arrive();
            assert!(scheduler.lie_down(
                scheduler.start_searching(),
                parker,
                Rest::Sleep,
                false,
                start
            ));
            scheduler.duty(parker, false, start);
        }
        scheduler.notify(Source::Injector);
        for now in [start, start + 2 * QUIET_AFTER] {
            assert!(matches!(
                scheduler.duty(&sentinel, false, now),
                Duty::Patrol {
                    tick: SENTINEL_TICK
                }
            ));
        }
        scheduler.roster.close();
    }
}
