//! Counts of durations, by their length.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use filch_core::sync::plain::AtomicU64;

/// How a histogram divides nanoseconds. The first bucket begins at zero, and the last has no end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buckets {
    scale: Scale,
    /// How many of the scale's lowest steps are merged into the first bucket, besides its own.
    merged: u64,
    count: usize,
}

/// Cuts all numbers into steps, which are counted from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scale {
    /// Each step is this wide.
    Linear(u64),
    /// A step holds the numbers that agree in their highest set bit and in this many bits below it. With two, the
    /// steps begin at 0, 1, ... 7, 8, 10, 12, 14, 16, 20, 24 and so on.
    Log(u32),
}

impl Scale {
    fn step_of(self, nanos: u64) -> u64 {
        match self {
            Scale::Linear(width) => nanos / width,
            Scale::Log(bits) => {
                let ignored = nanos.max(1).ilog2().saturating_sub(bits);
                (u64::from(ignored) << bits) + (nanos >> ignored)
            }
        }
    }

    fn start_of(self, step: u64) -> u64 {
        match self {
            Scale::Linear(width) => step.saturating_mul(width),
            Scale::Log(bits) => {
                let ignored = (step >> bits).saturating_sub(1);
                let unit = 2_u64.saturating_pow(ignored.try_into().unwrap_or(u32::MAX));
                (step - (ignored << bits)).saturating_mul(unit)
            }
        }
    }
}

impl Buckets {
    /// `count` buckets of one width.
    pub fn linear(width: Duration, count: usize) -> Self {
        Self {
            scale: Scale::Linear(nanos(width)),
            merged: 0,
            count,
        }
    }

    /// `count` buckets, of which the first ends at the power of two at or above `first`, and each other at twice
    /// the end of the one before.
    pub fn doubling(first: Duration, count: usize) -> Self {
        let scale = Scale::Log(0);
        let merged = scale.step_of(nanos(first).saturating_sub(1));
        Self {
            scale,
            merged,
            count,
        }
    }

    /// As many buckets as tell the durations from `least` to `most` apart by `bits` bits below their highest.
    pub fn log(bits: u32, least: Duration, most: Duration) -> Self {
        let scale = Scale::Log(bits);
        let merged = scale.step_of(nanos(least)).saturating_sub(1);
        let last = scale.step_of(nanos(most).saturating_sub(1)) + 1;
        Self {
            scale,
            merged,
            count: last.saturating_sub(merged).max(2) as usize + 1,
        }
    }

    /// How many there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// Whether they have any width.
    pub fn have_width(self) -> bool {
        self.scale != Scale::Linear(0)
    }

    /// The nanoseconds that a bucket counts, if there is one with that index.
    pub fn range(self, bucket: usize) -> Option<Range<u64>> {
        let start_of = |bucket| match bucket {
            0 => 0,
            _ if bucket == self.count => u64::MAX,
            _ => self.scale.start_of(self.merged + bucket as u64),
        };
        (bucket < self.count).then(|| start_of(bucket)..start_of(bucket + 1))
    }

    fn index_of(self, nanos: u64) -> usize {
        let bucket = self.scale.step_of(nanos).saturating_sub(self.merged);
        bucket.min(self.count as u64 - 1) as usize
    }
}

/// A row of counts for each of several writers.
#[derive(Debug)]
pub struct Histogram {
    buckets: Buckets,
    /// Ordering: none; they are statistics.
    rows: Box<[Box<[AtomicU64]>]>,
}

impl Histogram {
    pub(super) fn new(buckets: Buckets, rows: usize) -> Self {
        /// Unused counts at the end of a row keep the next one off its cache lines.
        const PADDING: usize = 16;
        let row = |_| Box::from_iter((0..buckets.count + PADDING).map(|_| AtomicU64::new(0)));
        Self {
            buckets,
            rows: (0..rows).map(row).collect(),
        }
    }

    /// A runner that has no row of its own shares that of the worker whose index its tasks see.
    pub(super) fn record(&self, runner: usize, duration: Duration) {
        let row = &self.rows[runner % self.rows.len()];
        row[self.buckets.index_of(nanos(duration))].fetch_add(1, Relaxed);
    }

    /// How it divides time.
    pub fn buckets(&self) -> Buckets {
        self.buckets
    }

    /// One count, if there is such a row and such a bucket.
    pub fn count(&self, row: usize, bucket: usize) -> Option<u64> {
        let counts = &self.rows.get(row)?[..self.buckets.count];
        Some(counts.get(bucket)?.load(Relaxed))
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_have_no_gaps_and_each_counts_both_of_its_ends() {
        let (micro, second) = (Duration::from_micros(1), Duration::from_secs(1));
        let layouts = [
            Buckets::linear(micro, 1),
            Buckets::linear(micro, 10),
            Buckets::linear(Duration::MAX, 3),
            Buckets::doubling(micro, 100),
            Buckets::log(0, Duration::ZERO, Duration::MAX),
            Buckets::log(2, micro, second),
            Buckets::log(2, second, micro),
            Buckets::log(10, micro, Duration::MAX),
        ];
        for buckets in layouts {
            let mut end = 0;
            for bucket in 0..buckets.count() {
                let range = buckets.range(bucket).unwrap();
                assert_eq!(range.start, end, "{buckets:?}");
                end = range.end;
                if !range.is_empty() {
                    let found = [range.start, end - 1].map(|nanos| buckets.index_of(nanos));
                    assert_eq!(found, [bucket; 2], "{buckets:?}");
                }
            }
            assert_eq!((end, buckets.range(buckets.count())), (u64::MAX, None));
        }
    }
}
