//! Dividing a runner's time between priorities.
//!
//! The highest class that is waiting runs. A class that is passed over earns credit in proportion to
//! the time that this takes, and spends it on polls out of order. The clock is read only while more than
//! one class is waiting.

use crate::clock::Instant;

use filch_core::Priority;

use crate::tuning::{LONGEST_CHARGED_POLL, PRIORITY_CREDIT_TO_RUN, PRIORITY_SHARE_DIVISOR};

const CLASSES: [Priority; 3] = [Priority::High, Priority::Normal, Priority::Low];

#[derive(Default)]
pub(super) struct Shares {
    credit: [i64; 3],
    contest: Option<Contest>,
}

/// A poll that began while several classes were waiting.
struct Contest {
    waiting: [bool; 3],
    winner: usize,
    start: Instant,
}

impl Shares {
    /// The class to poll next, given which of High, Normal and Low are waiting. If none is, Normal.
    pub(super) fn choose(&mut self, waiting: [bool; 3], clock: impl Fn() -> Instant) -> Priority {
        let mut now = None;
        if let Some(contest) = self.contest.take() {
            self.settle(&contest, *now.insert(clock()));
        }
        for (credit, _) in self
            .credit
            .iter_mut()
            .zip(waiting)
            .filter(|(_, waits)| !waits)
        {
            // Credit is for waiting. A debt stays, or a class could shed it between two polls.
            *credit = (*credit).min(0);
        }
        let mut classes = (0..CLASSES.len()).filter(|&class| waiting[class]);
        let highest = classes.next().unwrap_or(Priority::Normal as usize);
        if classes.clone().next().is_none() {
            return CLASSES[highest];
        }
        let winner = classes
            .rfind(|&class| self.credit[class] >= PRIORITY_CREDIT_TO_RUN.as_nanos() as i64)
            .unwrap_or(highest);
        self.contest = Some(Contest {
            waiting,
            winner,
            start: now.unwrap_or_else(clock),
        });
        CLASSES[winner]
    }

    /// The runner slept, so the time since the last choice was nobody's, and no class has been waiting.
    pub(super) fn interrupt(&mut self) {
        self.contest = None;
        self.credit = self.credit.map(|credit| credit.min(0));
    }

    fn settle(
        &mut self,
        &Contest {
            waiting,
            winner,
            start,
        }: &Contest,
        now: Instant,
    ) {
        let elapsed = (now - start).min(LONGEST_CHARGED_POLL).as_nanos() as i64;
        if waiting[..winner].contains(&true) {
            self.credit[winner] -= elapsed;
        }
        for class in (winner + 1..CLASSES.len()).filter(|&class| waiting[class]) {
            self.credit[class] += elapsed / PRIORITY_SHARE_DIVISOR;
        }
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_poll_that_blocked_is_soon_forgiven() {
        let (mut shares, mut now) = (Shares::default(), Instant::now());
        let mut high_polls_until_normal = |normal_takes| {
            let mut polls = 0;
            while shares.choose([true, true, false], || now) == Priority::High {
                now += Duration::from_millis(1);
                polls += 1;
            }
            now += normal_takes;
            polls
        };
        high_polls_until_normal(Duration::from_secs(3600));
        assert!(high_polls_until_normal(Duration::ZERO) <= 1600);
    }

    #[test]
    fn credit_does_not_outlast_a_sleep() {
        let (mut shares, start) = (Shares::default(), Instant::now());
        let later = start + Duration::from_millis(50);
        assert_eq!(shares.choose([true, true, false], || start), Priority::High);
        assert_eq!(
            shares.choose([false, true, false], || later),
            Priority::Normal
        );
        shares.interrupt();
        assert_eq!(shares.choose([true, true, false], || later), Priority::High);
    }

    #[test]
    fn lower_classes_get_their_share_of_time_whatever_the_poll_lengths() {
        for waiting in [
            [true, true, true],
            [true, false, true],
            [false, true, true],
            [true, true, false],
        ] {
            for micros in [[1, 1, 1], [1, 5000, 300], [5000, 1, 1], [100, 100, 2000]] {
                let (mut shares, start) = (Shares::default(), Instant::now());
                let mut spent = [Duration::ZERO; 3];
                let total = Duration::from_millis(400);
                while spent.iter().sum::<Duration>() < total {
                    let now = start + spent.iter().sum();
                    let class = shares.choose(waiting, || now) as usize;
                    spent[class] += Duration::from_micros(micros[class]);
                }
                for class in (0..3).filter(|&class| waiting[class]).skip(1) {
                    let share = spent[class].div_duration_f64(total);
                    assert!(
                        (0.045..0.075).contains(&share),
                        "{waiting:?} {micros:?}: {spent:?}"
                    );
                }
            }
        }
    }
}
