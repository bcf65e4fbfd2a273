//! Tasks that wait for nothing but each other.

// A task that spawns itself must declare that it is `Send`, which an `async fn` cannot.
#![allow(clippy::manual_async_fn)]

use std::hint::black_box;
use std::thread;

use futures::{SinkExt, StreamExt};

use super::{Setup, Workload, YieldOnce, on_each, sum_of_tasks, time_counted};
use crate::meter::Sample;
use crate::runtime::{Channel, Channels, Kind, Oneshot, Received, Runtime};

pub(crate) const ALL: &[Workload] = &[
    Workload::new("spawn_join", "ns per task", 10_000, on_each!(spawn_join)),
    Workload::new(
        "spawn_remote",
        "ns per task",
        10_000,
        on_each!(spawn_remote),
    ),
    Workload::new("chain", "ns per task", 500_000, on_each!(chain)),
    Workload::new("yield", "ns per yield", 200, on_each!(yielding)),
    Workload::new(
        "ping_pong",
        "ns per round trip",
        200_000,
        on_each!(ping_pong),
    ),
    Workload::new("pairs", "ns per round trip", 200, on_each!(pairs)),
    Workload::new("tree", "ns per leaf", 8_usize.pow(6), on_each!(tree)),
    Workload::new("fib", "ns per leaf", 121_393, on_each!(fib)),
    Workload::new("fan_in", "ns per message", 48, on_each!(fan_in)),
    Workload::new("uneven", "ns per task", 50_000, on_each!(uneven)),
];

pub(crate) const BASELINE: &[Workload] = &[Workload::new(
    "spawn_join_threads",
    "ns per thread, in spawn_join's shape",
    2_000,
    &[(Kind::Threads, spawn_join_threads)],
)];

const SPAWN_ROUNDS: usize = 30;

/// A task spawns `size` trivial tasks, then awaits each, round after round.
fn spawn_join<R: Runtime>(setup: Setup) -> Sample {
    time_counted(
        &R::start(setup),
        SPAWN_ROUNDS * setup.size,
        spawn_rounds::<R>(setup.size),
    )
}

/// The same from a thread outside the pool.
fn spawn_remote<R: Runtime>(setup: Setup) -> Sample {
    let (runtime, tasks) = (R::start(setup), SPAWN_ROUNDS * setup.size);
    Sample::time(tasks, || {
        assert_eq!(runtime.block_on(spawn_rounds::<R>(setup.size)), tasks)
    })
}

async fn spawn_rounds<R: Runtime>(batch: usize) -> usize {
    let mut finished = 0;
    for _ in 0..SPAWN_ROUNDS {
        finished += sum_of_tasks::<R, _>(batch, |_| async { 1 }).await;
    }
    finished
}

/// One round of `size`, with a thread for each task.
fn spawn_join_threads(Setup { size, .. }: Setup) -> Sample {
    Sample::time(size, || {
        let threads: Vec<_> = (0..size).map(|_| thread::spawn(|| 1)).collect();
        let finished: usize = threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum();
        assert_eq!(finished, size);
    })
}

/// Each of `size` tasks spawns the next.
fn chain<R: Runtime>(setup: Setup) -> Sample {
    fn link<R: Runtime>(
        number: usize,
        last: usize,
        done: impl Oneshot<usize>,
    ) -> impl Future<Output = ()> + Send {
        async move {
            if number == last {
                done.deliver(number);
            } else {
                R::detach(link::<R>(number + 1, last, done));
            }
        }
    }
    time_counted(&R::start(setup), setup.size, async move {
        let (done, end) = R::Channels::oneshot();
        R::detach(link::<R>(1, setup.size, done));
        end.await
    })
}

/// `size` tasks keep waking themselves.
fn yielding<R: Runtime>(setup: Setup) -> Sample {
    const YIELDS: usize = 10_000;
    let tasks = sum_of_tasks::<R, _>(setup.size, |_| async {
        for _ in 0..YIELDS {
            YieldOnce::default().await;
        }
        YIELDS
    });
    time_counted(&R::start(setup), setup.size * YIELDS, tasks)
}

/// Two tasks make `size` round trips, with one message in flight.
pub(super) fn ping_pong<R: Runtime>(setup: Setup) -> Sample {
    time_counted(
        &R::start(setup),
        setup.size,
        rally::<R, R::Channels>(setup.size),
    )
}

/// `size` such pairs at once.
fn pairs<R: Runtime>(setup: Setup) -> Sample {
    const ROUND_TRIPS: usize = 2_000;
    let tasks = sum_of_tasks::<R, _>(setup.size, |_| rally::<R, R::Channels>(ROUND_TRIPS));
    time_counted(&R::start(setup), setup.size * ROUND_TRIPS, tasks)
}

/// Bounces a number off a new task, which adds one to it each time.
pub(super) async fn rally<R: Runtime, C: Channel>(round_trips: usize) -> usize {
    let (ping, mut pinged) = C::bounded(1);
    let (pong, mut ponged) = C::bounded(1);
    R::detach(async move {
        while let Some(number) = C::recv(&mut pinged).await.message() {
            C::send(&pong, number + 1).await.unwrap();
        }
    });
    let mut number = 0;
    for _ in 0..round_trips {
        C::send(&ping, number).await.unwrap();
        number = C::recv(&mut ponged).await.message().unwrap();
    }
    number
}

/// Tasks fan out by 8 until there are `size` leaves, and the sums are joined.
fn tree<R: Runtime>(setup: Setup) -> Sample {
    fn node<R: Runtime>(leaves: usize) -> impl Future<Output = usize> + Send {
        async move {
            if leaves == 1 {
                return 1;
            }
            let children = leaves.min(8);
            sum_of_tasks::<R, _>(children, move |child| {
                node::<R>((leaves + child) / children)
            })
            .await
        }
    }
    time_counted(&R::start(setup), setup.size, node::<R>(setup.size))
}

/// Naive Fibonacci with two spawns per call, and at least `size` leaves.
fn fib<R: Runtime>(setup: Setup) -> Sample {
    fn call<R: Runtime>(n: usize) -> impl Future<Output = usize> + Send {
        async move {
            if n < 2 {
                return 1;
            }
            let (left, right) = (R::spawn(call::<R>(n - 1)), R::spawn(call::<R>(n - 2)));
            left.await + right.await
        }
    }
    let (mut n, mut leaves, mut next) = (0, 1, 1);
    while leaves < setup.size {
        (n, leaves, next) = (n + 1, next, leaves + next);
    }
    time_counted(&R::start(setup), leaves, call::<R>(n))
}

/// `size` senders share one bounded channel of the futures crate.
fn fan_in<R: Runtime>(setup: Setup) -> Sample {
    const MESSAGES: usize = 10_000;
    time_counted(&R::start(setup), setup.size * MESSAGES, async move {
        let (sender, mut receiver) = futures::channel::mpsc::channel(128);
        for mut sender in vec![sender; setup.size] {
            R::detach(async move {
                for _ in 0..MESSAGES {
                    sender.send(1).await.unwrap();
                }
            });
        }
        let mut received = 0;
        while let Some(message) = receiver.next().await {
            received += message;
        }
        received
    })
}

/// `size` compute tasks of about a microsecond, of which one in 50 is a hundred times longer.
fn uneven<R: Runtime>(setup: Setup) -> Sample {
    const STEPS: [usize; 2] = [600, 60_000];
    let expected = STEPS.map(churn);
    let tasks = sum_of_tasks::<R, _>(setup.size, move |number| {
        let length = usize::from(number % 50 == 0);
        let expected = expected[length];
        async move { usize::from(churn(STEPS[length]) == expected) }
    });
    time_counted(&R::start(setup), setup.size, tasks)
}

/// Out of line, so that every runtime runs the same machine code.
#[inline(never)]
fn churn(steps: usize) -> u64 {
    (0..steps).fold(black_box(1), |state: u64, _| {
        (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
