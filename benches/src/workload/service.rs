//! A small service: how long its events wait beside a burst of jobs, and its CPU under a light load.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::executor::block_on;

use super::{Setup, Workload, on_each_driven};
use crate::meter::{Sample, cpu_ns_of_other_threads, quantile};
use crate::runtime::{Channels, Driven, Oneshot};

/// The size is the number of jobs.
pub(crate) const BURST: &[Workload] = &[
    Workload::new(
        "request_outside",
        "µs",
        24_000,
        on_each_driven!(request_outside),
    ),
    Workload::new("request_task", "µs", 24_000, on_each_driven!(request_task)),
    Workload::new(
        "timer_outside",
        "µs",
        24_000,
        on_each_driven!(timer_outside),
    ),
    Workload::new("timer_task", "µs", 24_000, on_each_driven!(timer_task)),
];

const CPU: &str = "CPU µs per second";

/// The size is the number of milliseconds that it lasts.
pub(crate) const LIGHT: &[Workload] = &[
    Workload::new("interval_10ms", CPU, 600, on_each_driven!(interval_10ms)),
    Workload::new("requests_100", CPU, 600, on_each_driven!(requests_100)),
    Workload::new("requests_1000", CPU, 400, on_each_driven!(requests_1000)),
    Workload::new("tickers_10000", CPU, 400, on_each_driven!(tickers_10000)),
];

const JOB: Duration = Duration::from_micros(30);

/// Who spawns a burst.
#[derive(Clone, Copy)]
enum Spawner {
    Outside,
    /// A task that a timer has woken.
    Task,
}

fn request_outside<R: Driven>(setup: Setup) -> Sample {
    requests_beside_burst::<R>(setup, Spawner::Outside)
}

fn request_task<R: Driven>(setup: Setup) -> Sample {
    requests_beside_burst::<R>(setup, Spawner::Task)
}

fn timer_outside<R: Driven>(setup: Setup) -> Sample {
    timer_beside_burst::<R>(setup, Spawner::Outside)
}

fn timer_task<R: Driven>(setup: Setup) -> Sample {
    timer_beside_burst::<R>(setup, Spawner::Task)
}

/// Another thread connects and makes a request, again and again with a pause in between.
fn requests_beside_burst<R: Driven>(setup: Setup, spawner: Spawner) -> Sample {
    let runtime = R::start_driven(setup);
    let address = runtime.run(start_service::<R>());
    let request_anew = move || request(&mut TcpStream::connect(address).unwrap());
    request_anew();
    beside_burst(&runtime, setup, spawner, |jobs_left| {
        let client = thread::spawn(move || {
            let mut waits = Vec::new();
            while jobs_left.load(Relaxed) > 0 {
                thread::sleep(Duration::from_millis(2));
                let start = Instant::now();
                request_anew();
                waits.push(start.elapsed());
            }
            waits
        });
        || client.join().unwrap()
    })
}

/// A task sleeps 5 ms at a time.
fn timer_beside_burst<R: Driven>(setup: Setup, spawner: Spawner) -> Sample {
    const NAP: Duration = Duration::from_millis(5);
    let runtime = R::start_driven(setup);
    beside_burst(&runtime, setup, spawner, |jobs_left| {
        let (report, waits) = R::Channels::oneshot();
        let ticker = async move {
            let mut waits = Vec::new();
            while jobs_left.load(Relaxed) > 0 {
                let start = Instant::now();
                R::sleep(NAP).await;
                waits.push(start.elapsed() - NAP);
            }
            report.deliver(waits);
        };
        runtime.run(async { R::detach(ticker) });
        || block_on(waits)
    })
}

/// Times a burst. `watch` starts something that lasts until no job is left, and returns a function that
/// gives its waits. The figure is their median.
fn beside_burst<R: Driven, W: FnOnce() -> Vec<Duration>>(
    runtime: &R,
    setup: Setup,
    spawner: Spawner,
    watch: impl FnOnce(Arc<AtomicUsize>) -> W,
) -> Sample {
    // Ordering: the count publishes nothing.
    let jobs_left = Arc::new(AtomicUsize::new(setup.size));
    let waits = watch(jobs_left.clone());
    let (last_job, mut ended) = R::Channels::unbounded();
    let burst = async move {
        for (jobs_left, last_job) in std::iter::repeat_n((jobs_left, last_job), setup.size) {
            R::detach(async move {
                let start = Instant::now();
                while start.elapsed() < JOB {}
                (jobs_left.fetch_sub(1, Relaxed) == 1).then(|| last_job(()));
            });
        }
    };
    let sample = Sample::time(setup.size, || {
        match spawner {
            Spawner::Outside => runtime.block_on(burst),
            Spawner::Task => runtime.run(async {
                R::sleep(Duration::from_millis(1)).await;
                burst.await;
            }),
        }
        block_on(ended.next()).unwrap();
    });
    let waits = Vec::from_iter(waits().iter().map(|wait| wait.as_secs_f64() * 1e6));
    Sample {
        figure: quantile(waits.clone(), 0.5),
        worst: quantile(waits, 1.0),
        ..sample
    }
}

fn interval_10ms<R: Driven>(setup: Setup) -> Sample {
    tickers::<R>(setup, 1, Duration::from_millis(10))
}

/// Each ticks once a second, out of step with the others.
fn tickers_10000<R: Driven>(setup: Setup) -> Sample {
    tickers::<R>(setup, 10_000, Duration::from_secs(1))
}

fn requests_100<R: Driven>(setup: Setup) -> Sample {
    requests::<R>(setup, Duration::from_millis(10))
}

fn requests_1000<R: Driven>(setup: Setup) -> Sample {
    requests::<R>(setup, Duration::from_millis(1))
}

fn tickers<R: Driven>(setup: Setup, tasks: u32, period: Duration) -> Sample {
    const SETTLING: Duration = Duration::from_millis(100);
    let (runtime, ticks) = (R::start_driven(setup), Arc::new(AtomicUsize::new(0)));
    let (start, counted) = (Instant::now() + SETTLING, ticks.clone());
    runtime.run(async move {
        for (number, ticks) in (0..tasks).zip(std::iter::repeat(counted)) {
            R::detach(async move {
                let mut due = start + period * number / tasks;
                loop {
                    R::sleep(due.saturating_duration_since(Instant::now())).await;
                    ticks.fetch_add(1, Relaxed);
                    due += period;
                }
            });
        }
    });
    thread::sleep(start - Instant::now());
    let length = Duration::from_millis(setup.size as u64);
    let sample = cpu_of_runtime(|| thread::sleep(length));
    assert!(ticks.load(Relaxed) as f64 >= 0.9 * f64::from(tasks) * length.div_duration_f64(period));
    sample
}

/// This thread makes requests at a steady rate, on one connection.
fn requests<R: Driven>(setup: Setup, period: Duration) -> Sample {
    let runtime = R::start_driven(setup);
    let mut stream = TcpStream::connect(runtime.run(start_service::<R>())).unwrap();
    request(&mut stream);
    cpu_of_runtime(|| {
        let start = Instant::now();
        for number in 1..=(setup.size as u128 / period.as_millis()) as u32 {
            thread::sleep((start + period * number).saturating_duration_since(Instant::now()));
            request(&mut stream);
        }
    })
}

fn cpu_of_runtime(meanwhile: impl FnOnce()) -> Sample {
    Sample::observe(1, || {
        let (before, start) = (cpu_ns_of_other_threads(), Instant::now());
        meanwhile();
        (cpu_ns_of_other_threads() - before) / 1e3 / start.elapsed().as_secs_f64()
    })
}

/// Accepts connections, each into a task of its own. That has an actor add one to every byte that it reads,
/// and sends the sum back.
async fn start_service<R: Driven>() -> SocketAddr {
    let (listener, address) = R::listen().await.unwrap();
    type Request<C> = (u8, <C as Channels>::Oneshot<u8>);
    let (actor, mut inbox) = R::Channels::unbounded::<Request<R::Channels>>();
    R::detach(async move {
        while let Some((byte, reply)) = inbox.next().await {
            reply.deliver(byte + 1);
        }
    });
    R::detach(async move {
        while let Ok(mut stream) = R::accept(&listener).await {
            let actor = actor.clone();
            R::detach(async move {
                let mut buffer = [0; 64];
                while let Ok(1) = R::receive(&mut stream, &mut buffer).await {
                    let (reply, sum) = R::Channels::oneshot();
                    actor((buffer[0], reply));
                    R::send(&mut stream, &[sum.await]).await.unwrap();
                }
            });
        }
    });
    address
}

fn request(stream: &mut TcpStream) {
    let mut reply = [0];
    stream.write_all(&[6]).unwrap();
    stream.read_exact(&mut reply).unwrap();
    assert_eq!(reply, [7]);
}
