//! Parallel work on borrowed data: filch's `scope` beside rayon's own algorithms.

use std::hint::black_box;

use rayon::prelude::*;

use super::{Setup, Workload};
use crate::meter::Sample;
use crate::runtime::{Filch, Kind, Runtime};

pub(crate) const ALL: &[Workload] = &[
    Workload::new(
        "scoped_sum",
        "ns per item",
        1_000_000,
        &[(Kind::Filch, sum_on_filch), (Kind::Rayon, sum_on_rayon)],
    ),
    Workload::new(
        "scoped_sort",
        "ns per item",
        4_000_000,
        &[(Kind::Filch, sort_on_filch), (Kind::Rayon, sort_on_rayon)],
    ),
];

/// Enough pieces to even out the load.
const PIECES_PER_WORKER: usize = 4;

fn sum_on_filch(setup: Setup) -> Sample {
    let Filch(runtime) = Filch::start(setup);
    time_sum(setup, |numbers| {
        let pieces = numbers.chunks(numbers.len().div_ceil(PIECES_PER_WORKER * setup.workers));
        runtime.scope(|scope| {
            let tasks: Vec<_> = pieces
                .map(|piece| scope.spawn(async move { piece.iter().sum::<u64>() }))
                .collect();
            tasks.into_iter().map(|task| task.join().unwrap()).sum()
        })
    })
}

fn sum_on_rayon(setup: Setup) -> Sample {
    let pool = start_rayon(setup);
    time_sum(setup, |numbers| pool.install(|| numbers.par_iter().sum()))
}

/// Splits the pieces at their medians until there are enough, then sorts each.
fn sort_on_filch(setup: Setup) -> Sample {
    let Filch(runtime) = Filch::start(setup);
    let in_pieces = |numbers: &mut [u64], length, work: &(dyn Fn(&mut [u64]) + Sync)| {
        runtime.scope(|scope| {
            for piece in numbers.chunks_mut(length) {
                scope.spawn(async move { work(piece) });
            }
        });
    };
    time_sort(setup, |numbers| {
        let pieces = (PIECES_PER_WORKER * setup.workers).next_power_of_two();
        let shortest = numbers.len().div_ceil(pieces);
        let mut length = shortest * pieces;
        while length > shortest {
            in_pieces(numbers, length, &|piece| {
                if length / 2 < piece.len() {
                    piece.select_nth_unstable(length / 2);
                }
            });
            length /= 2;
        }
        in_pieces(numbers, length, &|piece| piece.sort_unstable());
    })
}

fn sort_on_rayon(setup: Setup) -> Sample {
    let pool = start_rayon(setup);
    time_sort(setup, |numbers| {
        pool.install(|| numbers.par_sort_unstable())
    })
}

/// Adds up `size` numbers, again and again.
fn time_sum(setup: Setup, sum: impl Fn(&[u64]) -> u64) -> Sample {
    const ROUNDS: usize = 300;
    let numbers = random_numbers(setup.size);
    let expected: u64 = numbers.iter().sum();
    Sample::time(ROUNDS * setup.size, || {
        for _ in 0..ROUNDS {
            assert_eq!(sum(black_box(&numbers)), expected);
        }
    })
}

/// Sorts `size` numbers.
fn time_sort(setup: Setup, sort: impl Fn(&mut [u64])) -> Sample {
    let mut numbers = random_numbers(setup.size);
    let sum: u64 = numbers.iter().sum();
    let sample = Sample::time(setup.size, || sort(&mut numbers));
    assert!(numbers.is_sorted() && numbers.iter().sum::<u64>() == sum);
    sample
}

fn start_rayon(setup: Setup) -> rayon::ThreadPool {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(setup.workers);
    builder.build().expect("rayon starts")
}

fn random_numbers(count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| random.u32(..).into()).collect()
}
