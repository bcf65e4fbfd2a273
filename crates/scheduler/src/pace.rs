//! When a busy runner has a tick.
//!
//! Reading the clock costs as much as a short poll. So it is read after every poll only while they are
//! slow or nothing is known of them, and otherwise after every few.

use crate::clock::Instant;
use std::time::Duration;

use crate::clock::{self, RecentTime};
use crate::tuning::{POLLS_PER_CLOCK_READ, POLLS_PER_TICK, TICK_PERIOD};

/// A tick is due after [`TICK_PERIOD`], and after [`POLLS_PER_TICK`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tick {
    pub(crate) now: Instant,
    /// [`TICK_PERIOD`] has passed since the last that was timed.
    pub(crate) is_timed: bool,
}

pub(crate) struct Pace {
    polls_to_check: u32,
    polls_per_check: u32,
    polls_since_counted: u32,
    polls_since_timed: u32,
    next_timed: Instant,
    last_lap: Instant,
    time: RecentTime,
}

impl Pace {
    /// For a runner that has just started or woken.
    pub(crate) fn new(now: Instant) -> Self {
        clock::publish(now);
        Self {
            polls_to_check: 1,
            polls_per_check: 1,
            polls_since_counted: 0,
            polls_since_timed: 0,
            next_timed: now + TICK_PERIOD,
            last_lap: now,
            time: RecentTime::new(now),
        }
    }

    /// Returns whether it is time to [`check`](Self::check).
    #[inline]
    pub(crate) fn count_poll(&mut self) -> bool {
        self.polls_to_check -= 1;
        self.polls_to_check == 0
    }

    /// The tick that is due, if any.
    #[inline]
    pub(crate) fn check(&mut self) -> Option<Tick> {
        let now = self.time.get();
        self.polls_since_counted += self.polls_per_check;
        self.polls_since_timed += self.polls_per_check;
        let is_timed = now >= self.next_timed;
        let is_counted = self.polls_since_counted >= POLLS_PER_TICK;
        // Four readings in a period keep a tick within a quarter of it.
        let affordable = (self.polls_since_timed / 4).clamp(1, POLLS_PER_CLOCK_READ);
        if is_timed {
            clock::publish(now);
            let is_late = now >= self.next_timed + TICK_PERIOD / 2;
            self.polls_per_check = if is_late { 1 } else { affordable };
            (self.polls_since_timed, self.next_timed) = (0, now + TICK_PERIOD);
        } else {
            self.polls_per_check = self.polls_per_check.max(affordable);
        }
        if is_counted {
            self.polls_since_counted = 0;
        }
        self.polls_to_check = self.polls_per_check;
        (is_timed || is_counted).then_some(Tick { now, is_timed })
    }

    /// The time since the last call.
    pub(crate) fn lap(&mut self, now: Instant) -> Duration {
        now.saturating_duration_since(std::mem::replace(&mut self.last_lap, now))
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;
    use crate::clock;

    /// The numbers of polls between ticks, and how often the clock was read, for polls of these lengths.
    fn gaps(micros: impl Iterator<Item = u64>) -> (Vec<u32>, u32) {
        let (mut pace, mut gaps, mut readings) = (Pace::new(clock::now()), vec![0], 0);
        for length in micros {
            clock::advance(Duration::from_micros(length));
            *gaps.last_mut().unwrap() += 1;
            if pace.count_poll() {
                readings += 1;
                gaps.extend(pace.check().map(|_| 0));
            }
        }
        gaps.pop();
        (gaps, readings)
    }

    #[test]
    fn ticks_follow_the_clock_and_come_within_63_polls() {
        for (micros, most) in [(0, 63), (10, 12), (50, 2), (100, 1), (5000, 1)] {
            let (gaps, _) = gaps(std::iter::repeat_n(micros, 1000));
            assert!(
                !gaps.is_empty() && gaps.iter().all(|&gap| gap <= most),
                "{micros} µs: {gaps:?}"
            );
        }
    }

    #[test]
    fn quick_polls_share_a_reading_of_the_clock() {
        assert!(gaps(std::iter::repeat_n(0, 7000)).1 < 1020);
    }

    #[test]
    fn a_change_to_slow_polls_is_noticed_within_seven() {
        for quick in 1000..1070 {
            let (gaps, _) = gaps((0..quick + 47).map(|n| if n < quick { 0 } else { 500 }));
            assert!(gaps.ends_with(&[1; 40]), "{gaps:?}");
        }
    }
}
