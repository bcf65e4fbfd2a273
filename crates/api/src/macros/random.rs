//! The chance by which `select!` picks the branch that it tries first.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use oorandom::Rand32;

thread_local! {
    static GENERATOR: Cell<Rand32> = Cell::new(Rand32::new(RandomState::new().hash_one(())));
}

/// A number below `limit`, which is small and not zero. In a simulation the seed decides it.
#[inline]
pub(super) fn below(limit: usize) -> usize {
    #[cfg(feature = "sim")]
    if let Some(random) = filch_sim::try_random() {
        return (random % limit as u64) as usize;
    }
    let mut generator = GENERATOR.get();
    let random = generator.rand_range(0..limit as u32);
    GENERATOR.set(generator);
    random as usize
}

/// Has this thread's choices follow from the two numbers.
#[cfg(feature = "rt")]
pub(crate) fn reseed(seed: u64, stream: u64) {
    GENERATOR.set(Rand32::new_inc(seed, stream));
}
