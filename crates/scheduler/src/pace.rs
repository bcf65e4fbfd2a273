//! Timing a runner's polls, and when it has a tick.
//!
//! Reading the clock costs as much as a tiny poll. So while polls are tiny it is read after every few, and
//! the last is charged for all: over many readings each task pays for its own share.

use std::time::Duration;

use filch_core::Usage;

use crate::clock::{self, Instant};
use crate::tuning::{POLLS_PER_CLOCK_READ, POLLS_PER_TICK, SLICE, WORTH_MOVING};

/// The unit in which tasks are charged.
pub(crate) const STEP: Duration =
    Duration::from_nanos(SLICE.as_nanos() as u64 / Usage::STEPS as u64);

/// A tick is due after a [`SLICE`], and after [`POLLS_PER_TICK`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tick {
    pub(crate) now: Instant,
    /// A slice has passed since the last that was timed.
    pub(crate) is_timed: bool,
    /// So many polls have passed since the last that was counted.
    pub(crate) is_counted: bool,
    /// It is timed, and the polls since the last such took [`WORTH_MOVING`] or more on average.
    pub(crate) polls_were_slow: bool,
}

pub(crate) struct Pace {
    polls_to_check: u32,
    polls_per_check: u32,
    polls_since_counted: u32,
    polls_since_timed: u32,
    /// The latest reading.
    now: Instant,
    /// What is left over of the polls' time, short of a [`STEP`].
    uncharged_nanos: u64,
    /// Whether more than a slice has passed between two readings, since that was last asked.
    saw_heavy_poll: bool,
    next_timed: Instant,
    last_lap: Instant,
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
            now,
            uncharged_nanos: 0,
            saw_heavy_poll: false,
            next_timed: now + SLICE,
            last_lap: now,
        }
    }

    /// Returns the steps to charge for the poll that has just ended.
    #[inline(always)]
    pub(crate) fn count_poll(&mut self) -> u64 {
        self.polls_to_check -= 1;
        if self.polls_to_check > 0 {
            return 0;
        }
        let now = clock::recent();
        if now > self.now { self.advance(now) } else { 0 }
    }

    #[inline(never)]
    fn advance(&mut self, now: Instant) -> u64 {
        const STEP_NANOS: u64 = STEP.as_nanos() as u64;
        let nanos = self.uncharged_nanos + (now - self.now).as_nanos() as u64;
        (self.now, self.uncharged_nanos) = (now, nanos % STEP_NANOS);
        self.saw_heavy_poll |= nanos > SLICE.as_nanos() as u64;
        // Nobody knows which of several polls was the long one. It will be caught next time.
        let most = if self.times_each_poll() { u64::MAX } else { 1 };
        most.min(nanos / STEP_NANOS)
    }

    /// Whether the last poll that was counted must be followed by a [`check`](Self::check).
    #[inline(always)]
    pub(crate) fn is_check_due(&self) -> bool {
        self.polls_to_check == 0
    }

    /// The tick that is due, if any.
    #[inline]
    pub(crate) fn check(&mut self) -> Option<Tick> {
        /// Polls share a reading only if a slice still gets this many.
        const READINGS_PER_SLICE: u32 = 16;
        let now = self.now;
        self.polls_since_counted += self.polls_per_check;
        self.polls_since_timed = self.polls_since_timed.saturating_add(self.polls_per_check);
        let is_timed = now >= self.next_timed;
        let is_counted = self.polls_since_counted >= POLLS_PER_TICK;
        let are_tiny = self.polls_since_timed >= READINGS_PER_SLICE * POLLS_PER_CLOCK_READ;
        let mut polls_were_slow = false;
        if is_timed {
            clock::publish(now);
            let late_by = now - self.next_timed;
            polls_were_slow = SLICE + late_by >= WORTH_MOVING * self.polls_since_timed;
            if !are_tiny || late_by >= SLICE / 2 {
                self.polls_per_check = 1;
            }
            (self.polls_since_timed, self.next_timed) = (0, now + SLICE);
        } else if are_tiny {
            self.polls_per_check = POLLS_PER_CLOCK_READ;
        }
        if is_counted {
            self.polls_since_counted = 0;
        }
        self.polls_to_check = self.polls_per_check;
        (is_timed || is_counted).then_some(Tick {
            now,
            is_timed,
            is_counted,
            polls_were_slow,
        })
    }

    /// Counts a poll for which nobody is charged, and returns the tick that is due.
    #[inline]
    pub(crate) fn after_poll(&mut self) -> Option<Tick> {
        self.count_poll();
        self.is_check_due().then(|| self.check()).flatten()
    }

    #[inline(always)]
    pub(crate) fn times_each_poll(&self) -> bool {
        self.polls_per_check == 1
    }

    /// The latest reading, which is when the next poll counts as beginning.
    #[inline(always)]
    pub(crate) fn now(&self) -> Instant {
        self.now
    }

    /// The time since the last poll was no task's.
    pub(crate) fn skip_to(&mut self, now: Instant) {
        self.now = self.now.max(now);
    }

    /// A timed tick has lasted until `now`. That time was no task's, and a whole slice follows it.
    pub(crate) fn end_long_tick(&mut self, now: Instant) {
        self.skip_to(now);
        self.next_timed = self.now + SLICE;
    }

    /// Whether a poll has taken more than a slice since the last call. A timed tick follows each that does.
    pub(crate) fn take_heavy_poll(&mut self) -> bool {
        std::mem::take(&mut self.saw_heavy_poll)
    }

    /// The time since the last call.
    pub(crate) fn lap(&mut self, now: Instant) -> Duration {
        now.saturating_duration_since(std::mem::replace(&mut self.last_lap, now))
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    /// The numbers of polls between ticks, and how often the clock was read, for polls of these lengths.
    fn gaps(micros: impl Iterator<Item = u64>) -> (Vec<u32>, u32) {
        let (mut pace, mut gaps, mut readings) = (Pace::new(clock::now()), vec![0], 0);
        for length in micros {
            clock::advance(Duration::from_micros(length));
            *gaps.last_mut().unwrap() += 1;
            pace.count_poll();
            if pace.is_check_due() {
                readings += 1;
                gaps.extend(pace.check().map(|_| 0));
            }
        }
        gaps.pop();
        (gaps, readings)
    }

    #[test]
    fn ticks_follow_the_clock_and_come_within_63_polls() {
        for (micros, most) in [(0, 63), (10, 10), (50, 2), (100, 1), (5000, 1)] {
            let (gaps, _) = gaps(std::iter::repeat_n(micros, 1000));
            assert!(
                !gaps.is_empty() && gaps.iter().all(|&gap| gap <= most),
                "{micros} µs: {gaps:?}"
            );
        }
    }

    #[test]
    fn only_tiny_polls_share_a_reading_of_the_clock() {
        assert!(gaps(std::iter::repeat_n(0, 70_000)).1 < 10_200);
        assert_eq!(gaps(std::iter::repeat_n(1, 7000)).1, 7000);
    }

    #[test]
    fn a_change_to_slow_polls_is_noticed_within_seven() {
        for quick in 1000..1070 {
            let (gaps, _) = gaps((0..quick + 47).map(|n| if n < quick { 0 } else { 500 }));
            assert!(gaps.ends_with(&[1; 40]), "{gaps:?}");
        }
    }

    #[test]
    fn polls_that_are_shorter_than_a_step_are_charged_their_sum() {
        let mut pace = Pace::new(clock::now());
        let steps = (0..1000).map(|_| {
            clock::advance(Duration::from_micros(3));
            let steps = pace.count_poll();
            pace.check();
            steps
        });
        assert_eq!(steps.sum::<u64>(), 300);
    }
}
