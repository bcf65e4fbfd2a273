//! What a runtime uses while its tasks wait: memory, CPU time and context switches.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::thread;
use std::time::Duration;

use futures::task::AtomicWaker;
use futures::{Stream, StreamExt};

use super::driver::{HOUR, open_connections, round_trip};
use super::{Setup, Workload, on_each, on_each_driven, scheduler, sum_of_tasks};
use crate::meter::{Sample, resident_bytes, switches_of_other_threads};
use crate::runtime::{Channels, Driven, Runtime};

pub(crate) const ALL: &[Workload] = &[
    Workload::new(
        "ping_pong_cpu",
        "CPU seconds per wall second",
        200_000,
        on_each!(ping_pong_cpu),
    ),
    Workload::new(
        "idle",
        "context switches after 100 ms idle",
        200,
        on_each_driven!(idle),
    ),
];

pub(crate) const GROWTH: &[Workload] = &[Workload::new(
    "suspended",
    "tasks",
    1_000_000,
    on_each!(suspended),
)];

pub(crate) const SCALE: &[Workload] = &[
    Workload::new("live_tasks", "tasks", 10_000_000, on_each!(suspended)),
    Workload::new(
        "live_timers",
        "timers",
        1_000_000,
        on_each_driven!(live_timers),
    ),
    Workload::new(
        "live_connections",
        "connections",
        9_000,
        on_each_driven!(live_connections),
    ),
];

fn ping_pong_cpu<R: Runtime>(setup: Setup) -> Sample {
    let sample = scheduler::ping_pong::<R>(setup);
    Sample {
        figure: sample.cpu_ns / sample.wall_ns,
        ..sample
    }
}

/// After some work and 100 ms of rest, counts the runtime's context switches for `size` ms.
fn idle<R: Driven>(setup: Setup) -> Sample {
    let runtime = R::start_driven(setup);
    let work = sum_of_tasks::<R, _>(1_000, |_| async {
        R::sleep(Duration::from_millis(1)).await;
        1
    });
    assert_eq!(runtime.run(work), 1_000);
    thread::sleep(Duration::from_millis(100));
    Sample::observe(1, || {
        let before = switches_of_other_threads();
        thread::sleep(Duration::from_millis(setup.size as u64));
        (switches_of_other_threads() - before) as f64
    })
}

/// `size` tasks with an 8-byte future are suspended at once, then woken.
fn suspended<R: Runtime>(setup: Setup) -> Sample {
    const { assert!(size_of::<Waiter>() == 8) };
    suspend_all(&R::start(setup), setup.size, |waiter| waiter)
}

/// The same with a time-out around each future.
fn live_timers<R: Driven>(setup: Setup) -> Sample {
    suspend_all(&R::start_driven(setup), setup.size, |waiter| async {
        R::timeout(HOUR, waiter).await.unwrap();
    })
}

/// `size` loopback connections are open at once, and each makes two round trips. The figure is
/// resident bytes for both ends and the server's task, without the kernel's share.
fn live_connections<R: Driven>(setup: Setup) -> Sample {
    let runtime = R::start_driven(setup);
    let before = resident_bytes();
    Sample::observe(setup.size, || {
        runtime.run(async move {
            let mut streams = open_connections::<R>(setup.size).await;
            let grown = resident_bytes() - before;
            for (number, stream) in streams.iter_mut().enumerate() {
                round_trip::<R>(stream, number).await;
            }
            grown / setup.size as f64
        })
    })
}

/// Times the tasks from spawn to end. The figure is resident bytes per task while all wait.
fn suspend_all<R: Runtime, F>(
    runtime: &R,
    count: usize,
    task: impl Fn(Waiter) -> F + Send + 'static,
) -> Sample
where
    F: Future<Output = ()> + Send + 'static,
{
    let (unstarted, mut all_started) = Countdown::new::<R>(count);
    let (unfinished, mut all_finished) = Countdown::new::<R>(count);
    let crowd: &Crowd = Box::leak(Box::new(Crowd {
        unstarted,
        unfinished,
    }));
    let seat = |_| Seat {
        crowd,
        waker: AtomicWaker::new(),
        taken: AtomicBool::new(false),
        released: AtomicBool::new(false),
    };
    let seats: &[Seat] = (0..count).map(seat).collect::<Vec<_>>().leak();
    let before = resident_bytes();
    Sample::observe(count, || {
        runtime.run(async move {
            seats.iter().for_each(|seat| R::detach(task(Waiter(seat))));
            all_started.next().await;
            let grown = resident_bytes() - before;
            for seat in seats {
                // Ordering: `wake` publishes this to the waiter, whose `register` comes first.
                seat.released.store(true, Ordering::Relaxed);
                seat.waker.wake();
            }
            all_finished.next().await;
            grown / count as f64
        })
    })
}

/// Pending until its seat is released.
struct Waiter(&'static Seat);

/// A waiter's state, allocated beforehand so that it does not count as the runtime's.
struct Seat {
    crowd: &'static Crowd,
    waker: AtomicWaker,
    taken: AtomicBool,
    released: AtomicBool,
}

struct Crowd {
    unstarted: Countdown,
    unfinished: Countdown,
}

impl Future for Waiter {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let seat = self.0;
        seat.waker.register(cx.waker());
        // Ordering: `register` pairs with the `wake` that follows the store.
        if seat.released.load(Ordering::Relaxed) {
            seat.waker.take();
            seat.crowd.unfinished.count();
            return Poll::Ready(());
        }
        // Ordering: only this task uses the flag.
        if !seat.taken.swap(true, Ordering::Relaxed) {
            seat.crowd.unstarted.count();
        }
        Poll::Pending
    }
}

struct Countdown {
    left: AtomicUsize,
    at_zero: Box<dyn Fn(()) + Send + Sync>,
}

impl Countdown {
    /// The stream gets a message when the count reaches zero.
    fn new<R: Runtime>(count: usize) -> (Countdown, impl Stream<Item = ()> + Unpin + Send) {
        let (at_zero, reached) = R::Channels::unbounded();
        let (left, at_zero) = (AtomicUsize::new(count), Box::new(at_zero));
        (Countdown { left, at_zero }, reached)
    }

    fn count(&self) {
        // Ordering: the count publishes nothing.
        if self.left.fetch_sub(1, Ordering::Relaxed) == 1 {
            (self.at_zero)(());
        }
    }
}
