//! When requests are due, and which of them count.

use std::iter;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::Size;

const WARM_UP: Duration = Duration::from_millis(100);

pub(super) struct Schedule {
    pub(super) measured: Range<Instant>,
}

impl Schedule {
    /// The warm-up begins now.
    pub(super) fn start(size: Size) -> Schedule {
        let start = Instant::now() + WARM_UP;
        let length = Duration::from_millis(size.millis.get().into());
        Schedule {
            measured: start..start + length,
        }
    }

    /// Random times, `rate` a second, in order. The warm-up and the measured time each get exactly
    /// their share, which is a Poisson process given its count: the load does not vary with the seed.
    pub(super) fn arrivals(&self, rate: f64, seed: u64) -> Vec<Instant> {
        let mut random = fastrand::Rng::with_seed(seed);
        let Range { start, end } = self.measured;
        let mut times = Vec::new();
        for (from, length) in [(start - WARM_UP, WARM_UP), (start, end - start)] {
            let count = (rate * length.as_secs_f64()).ceil() as usize;
            times.extend(iter::repeat_with(|| from + length.mul_f64(random.f64())).take(count));
        }
        times.sort();
        times
    }
}
