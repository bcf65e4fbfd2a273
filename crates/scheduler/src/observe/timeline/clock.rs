//! A timeline's clock. A poll and its wake read it three times, so it is the cheapest that can be trusted.

use crate::clock::{Instant, cycle};

/// A reading, in units that only its clock knows.
pub type Ticks = u64;

/// A simulation's clock.
pub(crate) type VirtualClock = Box<dyn Fn() -> Instant + Send + Sync>;

pub(super) struct Clock {
    origin: Instant,
    source: Source,
}

enum Source {
    /// The cycle counter, with its reading at the origin.
    Cycles(u64),
    System,
    Virtual(VirtualClock),
}

impl Clock {
    pub(super) fn new(virtual_clock: Option<VirtualClock>) -> Self {
        let (origin, source) = match virtual_clock {
            Some(clock) => (clock(), Source::Virtual(clock)),
            None if cycles_keep_time() => {
                let (time, cycle) = both_clocks();
                (time, Source::Cycles(cycle))
            }
            None => (Instant::now(), Source::System),
        };
        Self { origin, source }
    }

    #[inline]
    pub(super) fn now(&self) -> Ticks {
        let now = match &self.source {
            Source::Cycles(origin) => return cycle().unwrap_or(0).saturating_sub(*origin),
            Source::System => Instant::now(),
            Source::Virtual(clock) => clock(),
        };
        now.saturating_duration_since(self.origin).as_nanos() as Ticks
    }

    /// What turns ticks into microseconds, to the nanosecond.
    pub(super) fn micros(&self) -> impl Fn(Ticks) -> f64 + Copy {
        let nanos_per_tick = match self.source {
            Source::Cycles(origin) => {
                let (time, cycle) = both_clocks();
                (time - self.origin).as_nanos() as f64 / cycle.saturating_sub(origin).max(1) as f64
            }
            _ => 1.0,
        };
        move |ticks| (ticks as f64 * nanos_per_tick).round() / 1000.0
    }
}

/// Linux uses the counter as its own clock only if it is steady, and the same on every core.
fn cycles_keep_time() -> bool {
    const CHOICE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    cfg!(target_os = "linux")
        && cycle().is_some()
        && std::fs::read(CHOICE).is_ok_and(|name| name == b"tsc\n")
}

/// The time and the cycle of one moment: the closest of a few pairs, since the thread may be preempted.
fn both_clocks() -> (Instant, u64) {
    let read = |_| {
        let (before, time, after) = (cycle().unwrap_or(0), Instant::now(), cycle().unwrap_or(0));
        (after.wrapping_sub(before), time, after)
    };
    let (_, time, cycle) = (0..3).map(read).min().expect("there are three");
    (time, cycle)
}
