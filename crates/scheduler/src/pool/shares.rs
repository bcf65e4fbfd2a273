//! Dividing a runner's time between the classes of work.
//!
//! The highest class that is waiting runs. A class that is passed over earns credit in proportion to the
//! time that this takes, and once it has a slice's worth, spends it out of order.

use std::time::Duration;

use crate::clock::Instant;
use crate::tuning::{
    BULK_SHARE_DIVISOR, LONGEST_DETOUR, PRIORITY_SHARE_DIVISOR, SETTLING_TIME, SLICE,
};

/// From the highest to the lowest. The two in the middle are the tasks of Normal priority.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    High,
    /// What events have woken, and what has used little time since.
    Light,
    /// Heavy tasks, and crowds.
    Bulk,
    Low,
}

const CLASSES: [Class; 4] = [Class::High, Class::Light, Class::Bulk, Class::Low];

#[derive(Default)]
pub(super) struct Shares {
    /// In nanoseconds, for each class.
    credit: [i64; 4],
    contest: Option<Contest>,
}

/// A choice that was made while several classes were waiting.
struct Contest {
    waiting: [bool; 4],
    winner: Class,
    start: Instant,
}

impl Shares {
    /// The class to serve next, given which are waiting. If none is, `Light`.
    #[inline]
    pub(super) fn choose(&mut self, waiting: [bool; 4], now: Instant) -> Class {
        if let Some(contest) = self.contest.take() {
            self.settle(&contest, now);
        }
        // Credit is for waiting. A debt stays, or a class could shed it between two polls.
        let absent = CLASSES
            .into_iter()
            .filter(|&class| !waiting[class as usize]);
        absent.for_each(|class| self.forfeit(class));
        let mut classes = CLASSES.into_iter().filter(|&class| waiting[class as usize]);
        let highest = classes.next().unwrap_or(Class::Light);
        if classes.clone().next().is_none() {
            return highest;
        }
        let has_credit = |&class: &Class| self.credit[class as usize] >= nanos(SLICE);
        let winner = classes.rfind(has_credit).unwrap_or(highest);
        self.contest = Some(Contest {
            waiting,
            winner,
            start: now,
        });
        winner
    }

    /// Takes away the credit of a class that has no use for it.
    #[inline]
    pub(super) fn forfeit(&mut self, class: Class) {
        self.credit[class as usize] = self.credit[class as usize].min(0);
    }

    /// The runner slept, so the time since the last choice was nobody's, and no class has been waiting.
    pub(super) fn interrupt(&mut self) {
        self.contest = None;
        CLASSES.into_iter().for_each(|class| self.forfeit(class));
    }

    fn settle(&mut self, contest: &Contest, now: Instant) {
        let (winner, waiting) = (contest.winner as usize, contest.waiting);
        // A poll that blocked must not shut a priority out for minutes.
        let elapsed = now
            .saturating_duration_since(contest.start)
            .min(SETTLING_TIME);
        if waiting[..winner].contains(&true) {
            self.credit[winner] -= nanos(elapsed);
        }
        // Normal tasks have one share between them.
        if contest.winner == Class::Bulk && waiting[..winner] == [true, true] {
            self.credit[Class::Light as usize] -= nanos(elapsed);
        }
        for class in (winner + 1..CLASSES.len()).filter(|&class| waiting[class]) {
            self.credit[class] += match (contest.winner, CLASSES[class]) {
                // Whatever ran for longer than light work does was no better than bulk work.
                (Class::Light, Class::Bulk) if elapsed >= 2 * SLICE => nanos(elapsed),
                (Class::Light, Class::Bulk) => nanos(elapsed) / i64::from(BULK_SHARE_DIVISOR),
                (_, Class::Bulk) if waiting[Class::Light as usize] => 0,
                _ => nanos(elapsed) / i64::from(PRIORITY_SHARE_DIVISOR),
            };
        }
        if !waiting[Class::High as usize] {
            let bulk = &mut self.credit[Class::Bulk as usize];
            *bulk = (*bulk).clamp(-nanos(LONGEST_DETOUR), nanos(LONGEST_DETOUR));
        }
    }
}

#[inline]
fn nanos(time: Duration) -> i64 {
    time.as_nanos() as i64
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    /// How many polls of a millisecond the first class makes before the second's next, after one of `blocked`.
    fn polls_after_a_block(waiting: [bool; 4], blocked: Duration) -> u32 {
        let (mut shares, mut now) = (Shares::default(), Instant::now());
        let first = Shares::default().choose(waiting, now);
        let mut polls_until_the_other = |other_takes| {
            let mut polls = 0;
            while shares.choose(waiting, now) == first {
                now += Duration::from_millis(1);
                polls += 1;
            }
            now += other_takes;
            polls
        };
        polls_until_the_other(blocked);
        polls_until_the_other(Duration::ZERO)
    }

    #[test]
    fn a_poll_that_blocked_is_soon_forgiven() {
        let hour = Duration::from_secs(3600);
        assert!(polls_after_a_block([true, true, false, false], hour) <= 802);
        assert!(polls_after_a_block([false, true, true, false], hour) <= 4);
    }

    #[test]
    fn credit_does_not_outlast_a_sleep() {
        let (mut shares, start) = (Shares::default(), Instant::now());
        let (later, both) = (
            start + Duration::from_millis(50),
            [true, true, false, false],
        );
        assert_eq!(shares.choose(both, start), Class::High);
        assert_eq!(
            shares.choose([false, true, false, false], later),
            Class::Light
        );
        shares.interrupt();
        assert_eq!(shares.choose(both, later), Class::High);
    }

    /// The share of each class, if its polls take this long.
    fn shares_of(waiting: [bool; 4], micros: [u64; 4]) -> [f64; 4] {
        let (mut shares, start) = (Shares::default(), Instant::now());
        let (mut spent, total) = (
            [Duration::ZERO; 4],
            Duration::from_micros(400 * micros[1].max(1000)),
        );
        while spent.iter().sum::<Duration>() < total {
            let class = shares.choose(waiting, start + spent.iter().sum()) as usize;
            spent[class] += Duration::from_micros(micros[class]);
        }
        spent.map(|time| time.div_duration_f64(total))
    }

    #[test]
    fn lower_priorities_get_their_share_of_time_whatever_the_poll_lengths() {
        let kinds_of_normal = [(false, false), (true, false), (false, true), (true, true)];
        let others = [(true, true), (true, false), (false, true)];
        let lengths = [[1, 1, 1], [10, 5000, 300], [5000, 1, 1], [100, 100, 2000]];
        for ((light, bulk), (high, low)) in kinds_of_normal
            .into_iter()
            .flat_map(|it| others.map(|other| (it, other)))
        {
            for [of_high, of_normal, of_low] in lengths {
                let waiting = [high, light, bulk, low];
                let got = shares_of(waiting, [of_high, of_normal, of_normal, of_low]);
                let by_priority = [
                    (high, got[0]),
                    (light || bulk, got[1] + got[2]),
                    (low, got[3]),
                ];
                for (_, share) in by_priority.into_iter().filter(|(waits, _)| *waits).skip(1) {
                    assert!(
                        (0.045..0.075).contains(&share),
                        "{waiting:?}, {of_normal} µs: {got:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn long_polls_that_events_began_are_no_better_than_bulk_work() {
        let share = shares_of([false, true, true, false], [0, 1000, 1000, 0])[2];
        assert!((0.3..=0.5).contains(&share), "{share}");
    }

    #[test]
    fn bulk_work_gets_a_ninth_beside_light_tasks() {
        for (light, bulk) in [(1, 1), (5, 400), (150, 5), (40, 30)] {
            let share = shares_of([false, true, true, false], [0, light, bulk, 0])[2];
            assert!(
                (0.10..0.12).contains(&share),
                "{light} and {bulk} µs: {share}"
            );
        }
    }
}
