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

    /// True with a likelihood of `share`, from 0 to 1.
    pub(crate) fn chance(&mut self, share: f64) -> bool {
        self.0.rand_float() < share
    }
}
