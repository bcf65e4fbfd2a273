//! How long a ready task waits while others block or hog the workers.

use std::io::Write;
use std::iter;
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::{Setup, Workload, YieldOnce, on_each, on_each_driven};
use crate::meter::{Sample, quantile};
use crate::runtime::{Channels, Driven, Oneshot, Runtime};

pub(crate) const ALL: &[Workload] = &[
    Workload::new("stall_spawn", "µs", STALL_MS, on_each!(stall_spawn)),
    Workload::new("stall_wake", "µs", STALL_MS, on_each!(stall_wake)),
    Workload::new("stall_timer", "µs", STALL_MS, on_each_driven!(stall_timer)),
    Workload::new(
        "stall_socket",
        "µs",
        STALL_MS,
        on_each_driven!(stall_socket),
    ),
    Workload::new("busy_timer", "µs, median", 150, on_each_driven!(busy_timer)),
    Workload::new(
        "sleep_200us",
        "µs, median",
        100,
        on_each_driven!(sleep_200us),
    ),
    Workload::new("high_timer", "µs, p99", 600, on_each_driven!(high_timer)),
];

const STALL_MS: usize = 120;

/// When the blocker's timer fires, and when the other task's timer or socket is ready.
const STALL_BEGINS: Duration = Duration::from_millis(6);
const VICTIM_READY: Duration = Duration::from_millis(20);

/// A task spawns another, then blocks for `size` ms.
fn stall_spawn<R: Runtime>(setup: Setup) -> Sample {
    worst_stall(&R::start(setup), setup, |runtime, stall, relief| {
        runtime.run(async move {
            let spawned = Instant::now();
            let victim = R::spawn(async move { relief.report(spawned) });
            stall.block();
            victim.await
        })
    })
}

/// A task wakes another, then blocks for `size` ms.
fn stall_wake<R: Runtime>(setup: Setup) -> Sample {
    worst_stall(&R::start(setup), setup, |runtime, stall, relief| {
        runtime.block_on(async {
            let (wake, woken) = R::Channels::oneshot();
            let victim = R::spawn(async { relief.report(woken.await) });
            thread::sleep(STALL_BEGINS);
            R::detach(async {
                wake.deliver(Instant::now());
                stall.block();
            });
            victim.await
        })
    })
}

/// A task woken by the driver blocks for `size` ms; meanwhile another's timer is due.
fn stall_timer<R: Driven>(setup: Setup) -> Sample {
    worst_stall(&R::start_driven(setup), setup, |runtime, stall, relief| {
        runtime.run(async {
            R::detach(stall.block_after_timer::<R>());
            let due = Instant::now() + VICTIM_READY;
            R::sleep(VICTIM_READY).await;
            relief.report(due)
        })
    })
}

/// A task woken by the driver blocks for `size` ms; meanwhile another's socket gets a byte.
fn stall_socket<R: Driven>(setup: Setup) -> Sample {
    worst_stall(&R::start_driven(setup), setup, |runtime, stall, relief| {
        runtime.block_on(async {
            let (listener, address) = R::listen().await.unwrap();
            let mut client = TcpStream::connect(address).unwrap();
            let mut server = R::accept(&listener).await.unwrap();
            let (stamp, sent) = R::Channels::oneshot();
            let victim = R::spawn(async move {
                assert_eq!(R::receive(&mut server, &mut [0]).await.unwrap(), 1);
                relief.report(sent.await)
            });
            R::detach(stall.block_after_timer::<R>());
            thread::sleep(VICTIM_READY);
            stamp.deliver(Instant::now());
            client.write_all(&[1]).unwrap();
            victim.await
        })
    })
}

/// The worse delay of two: on a runtime that has just worked, and on one that has gone quiet.
fn worst_stall<R: Runtime>(
    runtime: &R,
    setup: Setup,
    case: impl Fn(&R, Stall, Relief) -> f64,
) -> Sample {
    let delay_after = |rest_ms| {
        runtime.run(async {});
        thread::sleep(Duration::from_millis(rest_ms));
        let (relief, relieved) = mpsc::channel();
        case(
            runtime,
            Stall {
                relieved,
                limit: Duration::from_millis(setup.size as u64),
            },
            Relief(relief),
        )
    };
    Sample::observe(2, || f64::max(delay_after(3), delay_after(100)))
}

/// Blocks a worker up to a limit, or until the task that it might strand has run.
struct Stall {
    relieved: mpsc::Receiver<()>,
    limit: Duration,
}

impl Stall {
    fn block(self) {
        _ = self.relieved.recv_timeout(self.limit);
    }

    async fn block_after_timer<R: Driven>(self) {
        R::sleep(STALL_BEGINS).await;
        self.block();
    }
}

struct Relief(mpsc::Sender<()>);

impl Relief {
    /// Ends the stall, and returns how long the caller has waited since it was ready.
    fn report(self, ready: Instant) -> f64 {
        let delay = micros_since(ready);
        _ = self.0.send(());
        delay
    }
}

/// For `size` ms, a task sleeps while all workers run 200 µs polls that wake themselves.
fn busy_timer<R: Driven>(setup: Setup) -> Sample {
    let runtime = R::start_driven(setup);
    let _hogs = hog_workers(&runtime, 4 * setup.workers, Duration::from_micros(200));
    let timer = lateness::<R>(setup, Duration::from_millis(1), 0.5);
    Sample::observe(1, || runtime.run(timer))
}

/// For `size` ms, a task sleeps 200 µs at a time on an idle runtime.
fn sleep_200us<R: Driven>(setup: Setup) -> Sample {
    let runtime = R::start_driven(setup);
    Sample::observe(1, || {
        runtime.run(lateness::<R>(setup, Duration::from_micros(200), 0.5))
    })
}

/// For `size` ms, a task of high priority sleeps while 1,000 others run 100 µs polls.
fn high_timer<R: Driven>(setup: Setup) -> Sample {
    let runtime = R::start_driven(setup);
    let _hogs = hog_workers(&runtime, 1_000, Duration::from_micros(100));
    let timer = lateness::<R>(setup, Duration::from_millis(1), 0.99);
    Sample::observe(1, || {
        runtime.block_on(async { R::spawn_urgent(timer).await })
    })
}

/// Sleeps again and again for `size` ms in all, and returns a quantile of how late it woke.
async fn lateness<R: Driven>(setup: Setup, nap: Duration, fraction: f64) -> f64 {
    let end = Instant::now() + Duration::from_millis(setup.size as u64);
    let mut delays = Vec::new();
    while delays.is_empty() || Instant::now() < end {
        let due = Instant::now() + nap;
        R::sleep(nap).await;
        delays.push(micros_since(due));
    }
    quantile(delays, fraction)
}

/// Starts tasks that spin through each poll, until the returned value is dropped.
fn hog_workers<R: Runtime>(runtime: &R, tasks: usize, poll: Duration) -> Arc<()> {
    let wanted = Arc::new(());
    let weak = Arc::downgrade(&wanted);
    runtime.run(async move {
        for wanted in iter::repeat_n(weak, tasks) {
            R::detach(async move {
                while wanted.strong_count() > 0 {
                    let start = Instant::now();
                    while start.elapsed() < poll {}
                    YieldOnce::default().await;
                }
            });
        }
    });
    wanted
}

fn micros_since(ready: Instant) -> f64 {
    let delay = Instant::now().checked_duration_since(ready);
    delay.expect("the task was woken early").as_secs_f64() * 1e6
}
