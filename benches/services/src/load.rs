//! Puts a service under load, in this process, and measures it.
//!
//! At full load and with one connection, each client sends a request as soon as it has its last answer,
//! and runs on the server's runtime. At half load a plain thread says when requests are due, so that both
//! runtimes get the same arrivals. A request is timed from then, even if its client is still waiting for
//! an earlier answer. Those clients have a thread of their own, as if they were on another machine.

use std::num::NonZero;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use nix::time::ClockId;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::contender::is_tokio;
use crate::neighbour::{self, Habit, Neighbour};
use crate::sample::Sample;
use crate::service::Service;
use crate::{Case, Size};

/// Only a hang should reach this.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

const CLIENTS: usize = 64;
const WARM_UP: Duration = Duration::from_millis(40);
/// At half load, the requests that have come due are released this often.
const PACE: Duration = Duration::from_micros(500);

pub(crate) struct Plan {
    pub(crate) case: Case,
    pub(crate) rate: NonZero<u32>,
    pub(crate) size: Size,
}

/// A client's task. It yields the latencies of the requests that began in the measured time.
type Running = JoinHandle<Result<Vec<Duration>>>;

pub(crate) fn measure<S: Service>(Plan { case, rate, size }: Plan) -> Result<Sample> {
    let server = &runtime(size.workers.get())?;
    let habit = match case {
        Case::Full | Case::One => None,
        Case::Burst => Some(Habit::Burst),
        Case::Blocking => Some(Habit::Blocking),
    };
    let separate = habit.map(|_| runtime(1)).transpose()?;
    let client_side = separate.as_ref().unwrap_or(server);

    let listener = server.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let addr = listener.local_addr()?;
    server.spawn(async { S::serve(listener).await.expect("the server failed") });
    let count = if case == Case::One { 1 } else { CLIENTS };
    let clients = patiently(client_side, async {
        let mut clients = S::connect(addr, count).await?;
        try_join_all(clients.iter_mut().map(S::request)).await?;
        Ok(clients)
    })?;

    let length = Duration::from_millis(size.millis.get().into());
    let start = Instant::now() + WARM_UP;
    let measured = start..start + length;
    let cpu = thread::spawn(move || cpu_time_in(start..start + length));
    let mut running: Vec<Running> = Vec::new();
    if let Some(habit) = habit {
        let mut senders = Vec::new();
        for client in clients {
            let (sender, due) = mpsc::unbounded_channel();
            senders.push(sender);
            running.push(client_side.spawn(when_due(client, due, measured.clone())));
        }
        pace(senders, rate, Neighbour::start(server, habit)?, &measured)?;
    } else {
        let start = |client| client_side.spawn(back_to_back(client, measured.clone()));
        running.extend(clients.into_iter().map(start));
    }
    let cpu = cpu.join().expect("reading a clock does not panic")?;

    let finished = running.into_iter().map(|task| async { task.await? });
    let mut latencies = patiently(client_side, try_join_all(finished))?.concat();
    ensure!(!latencies.is_empty(), "no request was made");
    latencies.sort();
    let percentile_ms = |nth: usize| percentile(&latencies, nth).as_secs_f64() * 1e3;
    Ok(Sample {
        on_tokio: is_tokio(server)?,
        requests_per_second: latencies.len() as f64 / length.as_secs_f64(),
        cpu_us_per_request: cpu.as_secs_f64() * 1e6 / latencies.len() as f64,
        p50_ms: percentile_ms(50),
        p99_ms: percentile_ms(99),
    })
}

async fn back_to_back(mut client: impl Service, measured: Range<Instant>) -> Result<Vec<Duration>> {
    let mut latencies = Vec::new();
    let mut began = Instant::now();
    while began < measured.end {
        client.request().await?;
        let now = Instant::now();
        latencies.extend(measured.contains(&began).then(|| now - began));
        began = now;
    }
    Ok(latencies)
}

async fn when_due(
    mut client: impl Service,
    mut due: UnboundedReceiver<Instant>,
    measured: Range<Instant>,
) -> Result<Vec<Duration>> {
    let mut latencies = Vec::new();
    while let Some(began) = due.recv().await {
        client.request().await?;
        latencies.extend(measured.contains(&began).then(|| began.elapsed()));
    }
    Ok(latencies)
}

/// Has the clients take turns at `rate` requests a second, and calls the neighbour once in each period.
fn pace(
    clients: Vec<UnboundedSender<Instant>>,
    rate: NonZero<u32>,
    mut neighbour: Neighbour,
    measured: &Range<Instant>,
) -> Result<()> {
    let gap = Duration::from_secs(1) / rate.get();
    let mut turns = clients.iter().cycle();
    let mut next_request = Instant::now();
    let mut next_call = measured.start + neighbour::PERIOD / 10;
    loop {
        let now = Instant::now();
        if now >= measured.end {
            return neighbour.finish();
        }
        while next_request <= now {
            // A client that has failed says why when it is joined.
            _ = turns.next().expect("there are clients").send(now);
            next_request += gap;
        }
        thread::sleep(PACE / 2);
        if now >= next_call {
            neighbour.call()?;
            next_call += neighbour::PERIOD;
        }
        thread::sleep(PACE / 2);
    }
}

/// `sorted` must not be empty.
pub(crate) fn percentile(sorted: &[Duration], nth: usize) -> Duration {
    sorted[sorted.len() * nth / 100]
}

pub(crate) fn runtime(workers: usize) -> Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    Ok(builder.worker_threads(workers).enable_all().build()?)
}

pub(crate) fn patiently<T>(runtime: &Runtime, work: impl Future<Output = Result<T>>) -> Result<T> {
    let limited = runtime.block_on(async { timeout(PATIENCE, work).await });
    limited.context("the service hangs")?
}

/// Waits until `time` is over, and gives the CPU time that the process used in it.
fn cpu_time_in(time: Range<Instant>) -> Result<Duration> {
    let read_at = |moment: Instant| {
        thread::sleep(moment.saturating_duration_since(Instant::now()));
        ClockId::CLOCK_PROCESS_CPUTIME_ID.now()
    };
    let before = read_at(time.start)?;
    Ok((read_at(time.end)? - before).into())
}
