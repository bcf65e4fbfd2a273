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
    last_check: Instant,
    last_turn: Instant,
}

impl Pace {
    /// Nothing is known of the next poll's length, so the clock is read straight after it.
    pub(super) fn new(now: Instant) -> Self {
        Self {
            polls_to_check: 1,
            polls_per_check: 1,
            polls_since_turn: 0,
            backlog: 0,
            last_check: now,
            last_turn: now,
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

    pub(super) fn since_check(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.last_check)
    }

    /// The driver's events have left this many tasks in our queue.
    pub(super) fn set_backlog(&mut self, tasks: usize) {
        self.backlog = tasks.min(MAX_POLLS as usize) as u32;
    }

    /// The turn that is due, if any.
    pub(super) fn check(&mut self, now: Instant) -> Option<Turn> {
        let polls = u64::from(self.polls_per_check);
        let elapsed = self.since_check(now).as_nanos() as u64;

        self.polls_since_turn += self.polls_per_check;
        let is_time = now - self.last_turn >= TURN_PERIOD * 3 / 4;
        let is_full = self.polls_since_turn >= MAX_POLLS
            || (is_time && self.polls_since_turn >= self.backlog);
        if is_full {
            (self.polls_since_turn, self.backlog) = (0, 0);
        }
        if is_full || is_time {
            self.last_turn = now;
        }
        let time_left = TURN_PERIOD.saturating_sub(now - self.last_turn).as_nanos() as u64;
        let polls_left = time_left * polls / elapsed.max(1);
        self.polls_per_check =
            (polls_left.clamp(1, 2 * polls) as u32).min(MAX_POLLS - self.polls_since_turn);
        self.polls_to_check = self.polls_per_check;
        self.last_check = now;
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
            if pace.count_poll() && pace.check(now) == Some(Turn::Full) {
                gaps.push(0);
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
            let start = Instant::now();
            let mut pace = Pace::new(start);
            pace.set_backlog(backlog);
            let turns = (1..).map(|n| {
                pace.count_poll()
                    .then(|| pace.check(start + TURN_PERIOD * n))
                    .flatten()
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
