//! The wheel against a sorted list, on a clock that the test moves.

use std::collections::BTreeMap;

use super::*;

/// A wheel, and the sorted list that it must agree with. Entries are numbered as they arrive.
#[derive(Default)]
struct Pair {
    wheel: Wheel<usize>,
    list: BTreeMap<(Nanos, usize), Key>,
    arrivals: usize,
}

impl Pair {
    fn insert(&mut self, deadline: Nanos) {
        self.arrivals += 1;
        let key = self
            .wheel
            .insert(deadline, slack_of(self.arrivals), self.arrivals);
        self.list.insert((deadline, self.arrivals), key);
    }

    fn remove_first_from(&mut self, deadline: Nanos) {
        if let Some((&entry, &key)) = self.list.range((deadline, 0)..).next() {
            assert_eq!(self.wheel.remove(key), entry.1);
            self.list.remove(&entry);
        }
    }

    fn advance(&mut self, now: Nanos) {
        let mut fired = Vec::new();
        self.wheel
            .advance(now, |at, number| fired.push((at, number)));
        // Stable, so that the order of equal deadlines is the wheel's.
        fired.sort_by_key(|&(deadline, _)| deadline);
        let due = self.list.extract_if(..=(now, usize::MAX), |_, _| true);
        assert_eq!(fired, due.map(|(entry, _)| entry).collect::<Vec<_>>());
    }

    fn check_earliest(&self) {
        for (slack, share) in [(Slack::Ignored, 0), (Slack::Added, 1)] {
            let time = |&(deadline, number): &(Nanos, usize)| {
                deadline.saturating_add(share * slack_of(number))
            };
            let earliest = self.list.keys().map(time).min().unwrap_or(NEVER);
            assert_eq!(self.wheel.earliest(slack, usize::MAX), earliest);
            for scan_limit in [0, 2] {
                let bound = self.wheel.earliest(slack, scan_limit);
                assert!(self.wheel.elapsed() < bound && bound <= earliest);
            }
        }
    }
}

fn slack_of(number: usize) -> Nanos {
    (1 << (number % 24)) - 1
}

#[test]
fn random_actions_agree_with_a_sorted_list() {
    for seed in 0..300 {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pair = Pair::default();
        let magnitude = rng.u32(1..62);
        for _ in 0..1000 {
            let now = pair.wheel.elapsed();
            let bits = rng.u32(0..=magnitude);
            let ahead = match rng.bool() {
                true => now.saturating_add(rng.u64(..1 << bits)),
                // Just before, at or just after a boundary between slots.
                false => (now | ((1 << bits) - 1)).saturating_add(rng.u64(..3)),
            };
            match rng.u8(..10) {
                0..6 => pair.insert(ahead.max(now + 1)),
                6..8 => pair.remove_first_from(ahead),
                8 => pair.advance(ahead.min(NEVER - 1)),
                _ => pair.advance(
                    pair.wheel
                        .earliest(Slack::Added, 0)
                        .min(ahead)
                        .min(NEVER - 1),
                ),
            }
            pair.check_earliest();
        }
        pair.advance(NEVER);
        assert_eq!(pair.wheel.first_slot(), None);
    }
}

#[test]
fn timers_around_every_boundary_fire_neither_early_nor_late() {
    let times = || (2..Nanos::BITS).flat_map(|bit| (1 << bit) - 1..=(1 << bit) + 1);
    let mut pair = Pair::default();
    pair.insert(NEVER);
    times().for_each(|deadline| pair.insert(deadline));
    for now in times() {
        pair.advance(now);
        pair.check_earliest();
    }
    assert_eq!(pair.list.len(), 1);
}
