//! The thread that watches for long polls: it reports stalls and calls up standby threads.
//!
//! It samples what each runner publishes anyway, so runners do nothing for its sake. It exists only if
//! one of its two jobs was asked for, and sleeps while every runner does.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use filch_core::{Meta, sync, unwind};

use crate::Scheduler;

/// How long a poll must have lasted for its runner to count as stuck.
const STUCK_AFTER: Duration = Duration::from_millis(2);

/// A poll is first seen up to one period after it began, and is looked at once in each.
const SAMPLES_PER_THRESHOLD: u32 = 8;
const MIN_PERIOD: Duration = Duration::from_micros(250);
const MAX_PERIOD: Duration = Duration::from_millis(10);

/// A poll that has outlasted a threshold, and was still running.
#[derive(Debug)]
pub struct Stall {
    /// The task being polled.
    pub task: Meta,
    /// How long the poll has lasted, at least.
    pub elapsed: Duration,
    /// The index of its runner.
    pub worker: usize,
}

/// The poll that a runner was in at the last sample.
struct Sighting {
    poll: u64,
    asides: u64,
    since: Instant,
    /// The longest threshold that it has been reported for.
    reported: Option<Duration>,
}

pub(crate) fn start(scheduler: &Arc<Scheduler>) -> io::Result<()> {
    let config = &scheduler.config;
    let for_stalls = config
        .stall_hooks
        .iter()
        .map(|hook| hook.threshold / SAMPLES_PER_THRESHOLD);
    let for_standby = (config.standby_threads > 0).then_some(STUCK_AFTER);
    let Some(period) = for_stalls.chain(for_standby).min() else {
        return Ok(());
    };
    let watched = scheduler.clone();
    scheduler.start_service_thread("filch-monitor", move || {
        watch(&watched, period.clamp(MIN_PERIOD, MAX_PERIOD))
    })
}

fn watch(scheduler: &Arc<Scheduler>, period: Duration) {
    let config = &scheduler.config;
    let mut sightings = Vec::new();
    let mut standby = Some(0);
    while !scheduler.shutdown.has_begun() {
        let (stuck, stalls) = sample(scheduler, &mut sightings);
        // As many as it takes to have one runner that is not stuck.
        let wanted = (stuck + 1)
            .saturating_sub(config.workers)
            .min(config.standby_threads);
        if standby != Some(wanted) {
            // If a thread cannot be started, ask again next time.
            let granted = scheduler.change_demand(|demand| demand.standby = wanted);
            standby = granted.is_ok().then_some(wanted);
        }
        for (hook, stall) in stalls {
            unwind::contain(|| (config.stall_hooks[hook].report)(stall));
        }
        scheduler
            .monitor
            .park((!scheduler.is_quiet_for_monitor()).then_some(period));
    }
}

/// Returns how many runners are stuck, and the reports that are due, each with the index of its hook.
fn sample(
    scheduler: &Scheduler,
    sightings: &mut Vec<Option<Sighting>>,
) -> (usize, Vec<(usize, Stall)>) {
    let activities = scheduler.roster.activities();
    sightings.resize_with(activities.len(), || None);
    let (mut stuck, mut stalls) = (0, Vec::new());
    for (activity, sighting) in activities.iter().zip(sightings) {
        // Read before the poll is seen again, and `since` after, so that no time is overstated.
        let now = sync::now();
        let Some(poll) = activity.current_poll() else {
            continue;
        };
        let sighting = match sighting {
            Some(sighting) if sighting.poll == poll.number => sighting,
            other => other.insert(Sighting {
                poll: poll.number,
                asides: poll.asides,
                since: sync::now(),
                reported: None,
            }),
        };
        // Time in `block_in_place` does not count, even if it began and ended between two samples.
        if poll.asides != sighting.asides || poll.asides % 2 == 1 {
            sighting.asides = poll.asides;
            sighting.since = sync::now();
        }
        let elapsed = now.saturating_duration_since(sighting.since);
        if elapsed.is_zero() {
            continue;
        }
        stuck += usize::from(elapsed >= STUCK_AFTER);
        let reported = sighting.reported;
        for (index, hook) in scheduler.config.stall_hooks.iter().enumerate() {
            if elapsed >= hook.threshold && reported < Some(hook.threshold) {
                sighting.reported = sighting.reported.max(Some(hook.threshold));
                stalls.push((
                    index,
                    Stall {
                        task: poll.task.clone(),
                        elapsed,
                        worker: activity.index,
                    },
                ));
            }
        }
    }
    (stuck, stalls)
}
