//! The chance that a seed decides.

use std::ops::Range;

use oorandom::Rand64;

/// A generator of random numbers.
#[derive(Clone, Copy)]
pub(crate) struct Rng(Rand64);

impl Rng {
    pub(crate) fn with_seed(seed: u64) -> Self {
        Self(Rand64::new(seed.into()))
    }

    /// A generator of its own, so that one use of chance does not shift the others.
    pub(crate) fn fork(&mut self) -> Self {
        Self::with_seed(self.any())
    }

    pub(crate) fn any(&mut self) -> u64 {
        self.0.rand_u64()
    }

    /// `range` must not be empty.
    pub(crate) fn within(&mut self, range: Range<u64>) -> u64 {
        self.0.rand_range(range)
    }

    /// An index into something of length `len`, which must not be zero.
    pub(crate) fn index(&mut self, len: usize) -> usize {
        self.within(0..len as u64) as usize
    }

    pub(crate) fn one_in(&mut self, odds: u8) -> bool {
        self.within(0..odds.into()) == 0
    }

    /// The number of the first of `most` tries to succeed, if each does one time in `odds`, which is 2, 4 or 16.
    #[inline]
    pub(crate) fn tries_until(&mut self, odds: u8, most: u64) -> Option<u64> {
        // Each try is a group of bits, and succeeds if they are all zero. So one draw serves for many.
        let bits = odds.ilog2();
        let lowest_of_each_group = u64::MAX / (u64::from(odds) - 1);
        let first = (0..most)
            .step_by((u64::BITS / bits) as usize)
            .find_map(|before| {
                let zeroes = !self.any();
                let successes =
                    (0..bits).fold(lowest_of_each_group, |all, bit| all & (zeroes >> bit));
                (successes != 0).then(|| before + u64::from(successes.trailing_zeros() / bits) + 1)
            });
        first.filter(|&first| first <= most)
    }

    /// True with a likelihood of `share`, from 0 to 1.
    pub(crate) fn chance(&mut self, share: f64) -> bool {
        self.0.rand_float() < share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_try_succeeds_as_often_as_its_odds_say() {
        for odds in [2, 4, 16] {
            let mut rng = Rng::with_seed(0);
            let firsts = Vec::from_iter((0..100_000).map(|_| rng.tries_until(odds, 20)));
            assert!(
                firsts
                    .iter()
                    .flatten()
                    .all(|first| (1..=20).contains(first))
            );
            for tries in [1, 2, 17, 20] {
                let failed = firsts.iter().filter(|it| it.is_none_or(|it| it > tries));
                let share = failed.count() as f64 / firsts.len() as f64;
                let expected = (1.0 - 1.0 / f64::from(odds)).powi(tries as i32);
                assert!((share - expected).abs() < 0.006, "{odds}, {tries}: {share}");
            }
        }
    }
}
