//! When a busy runner takes a turn.
//!
//! Reading the clock costs more than a short poll. So it is read every few polls, and the number
//! adapts to how long polls have been taking.

use std::time::{Duration, Instant};

/// The time between turns that is aimed for.
const TURN_PERIOD: Duration = Duration::from_micros(200);

/// The most polls between turns. With the two that a guest may wait, that is under 64.
const MAX_POLLS: u32 = 60;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Turn {
    Full,
    /// Without the system call for socket events: more of them would only queue behind the last.
    Light,
}

pub(super) struct Pace {
    polls_to_check: u32,
    polls_per_check: u32,
    /// Since the last [`Turn::Full`].
    polls_since_turn: u32,
    /// The polls that it will take to work off the last socket events.
    backlog: u32,
    last_lap: Instant,
    /// Up to the last check.
    time_since_turn: Duration,
}

impl Pace {
    /// Nothing is known of the next poll's length, so the clock is read straight after it.
    pub(super) fn new(now: Instant) -> Self {
        Self {
            polls_to_check: 1,
            polls_per_check: 1,
            polls_since_turn: 0,
            backlog: 0,
            last_lap: now,
            time_since_turn: Duration::ZERO,
        }
    }

    /// After a rest.
    pub(super) fn restart(&mut self, now: Instant) {
        *self = Self::new(now);
    }

    /// Returns whether it is time to [`check`](Self::check).
    #[inline]
    pub(super) fn count_poll(&mut self) -> bool {
        self.polls_to_check -= 1;
        self.polls_to_check == 0
    }

    /// The time since the last call.
    pub(super) fn lap(&mut self, now: Instant) -> Duration {
        now.saturating_duration_since(std::mem::replace(&mut self.last_lap, now))
    }

    /// The driver's events have left this many tasks in our queue.
    pub(super) fn set_backlog(&mut self, tasks: usize) {
        self.backlog = tasks.min(MAX_POLLS as usize) as u32;
    }

    /// The turn that is due, if any, given how long the polls since the last check took.
    pub(super) fn check(&mut self, elapsed: Duration) -> Option<Turn> {
        let polls = u64::from(self.polls_per_check);
        self.polls_since_turn += self.polls_per_check;
        self.time_since_turn += elapsed;
        let is_time = self.time_since_turn >= TURN_PERIOD * 3 / 4;
        let is_full = self.polls_since_turn >= MAX_POLLS
            || (is_time && self.polls_since_turn >= self.backlog);
        if is_full {
            (self.polls_since_turn, self.backlog) = (0, 0);
        }
        if is_full || is_time {
            self.time_since_turn = Duration::ZERO;
        }
        let time_left = TURN_PERIOD.saturating_sub(self.time_since_turn).as_nanos() as u64;
        let polls_left = time_left * polls / (elapsed.as_nanos() as u64).max(1);
        self.polls_per_check =
            (polls_left.clamp(1, 2 * polls) as u32).min(MAX_POLLS - self.polls_since_turn);
        self.polls_to_check = self.polls_per_check;
        if is_full {
            Some(Turn::Full)
        } else {
            is_time.then_some(Turn::Light)
        }
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    /// The numbers of polls between turns, for polls of these lengths.
    fn gaps(polls: impl Iterator<Item = Duration>) -> Vec<u32> {
        let mut now = Instant::now();
        let mut pace = Pace::new(now);
        let mut gaps = vec![0];
        for length in polls {
            now += length;
            *gaps.last_mut().unwrap() += 1;
            if pace.count_poll() {
                let elapsed = pace.lap(now);
                if pace.check(elapsed) == Some(Turn::Full) {
                    gaps.push(0);
                }
            }
        }
        gaps.pop();
        gaps
    }

    #[test]
    fn turns_follow_the_clock_at_steady_poll_lengths() {
        for (micros, most) in [(0, MAX_POLLS), (10, 20), (100, 2), (200, 1), (5000, 1)] {
            let gaps = gaps(std::iter::repeat_n(Duration::from_micros(micros), 1000));
            assert_eq!(gaps.iter().max(), Some(&most), "polls of {micros} µs");
        }
    }

    #[test]
    fn a_backlog_puts_off_only_the_sockets_and_only_up_to_the_cap() {
        for (backlog, light_turns) in [(0, 0), (10, 9), (5000, MAX_POLLS - 1)] {
            let mut pace = Pace::new(Instant::now());
            pace.set_backlog(backlog);
            let turns = std::iter::repeat_with(|| {
                pace.count_poll().then(|| pace.check(TURN_PERIOD)).flatten()
            });
            assert_eq!(
                turns.take_while(|turn| *turn == Some(Turn::Light)).count(),
                light_turns as usize
            );
        }
    }

    #[test]
    fn a_change_to_slow_polls_is_noticed_within_the_cap() {
        let polls = (0..1100).map(|n| Duration::from_millis(u64::from(n >= 1000)));
        let gaps = gaps(polls);
        assert!(gaps.iter().all(|&gap| gap <= MAX_POLLS));
        assert!(gaps.ends_with(&[1; 40]));
    }
}
