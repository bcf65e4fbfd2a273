//! The order of tasks does no harm beside bursts and heavy work, and needs no setting.
//!
//! The scheduler's unit tests prove the figures on a clock of their own. The bounds here are counts, which
//! hold however the machine is loaded.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream};
use filch::runtime::Runtime;
use filch::sync::{Mutex, mpsc, oneshot};
use filch::task::{block_in_place, yield_now};
use filch::time::{sleep, timeout};
use futures::FutureExt;

use super::{assert_contains, hold_worker, on_each_runtime, on_pool};
use crate::support::{eventually, finishes, in_child_process, runtime, runtime_with_defaults};

const JOBS: usize = 20_000;

fn compute(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}

#[derive(Clone)]
struct Actor(mpsc::UnboundedSender<oneshot::Sender<()>>);

impl Actor {
    fn spawn(runtime: &Runtime) -> Self {
        let (calls, mut inbox) = mpsc::unbounded_channel::<oneshot::Sender<()>>();
        runtime.spawn(async move {
            while let Some(reply) = inbox.recv().await {
                _ = reply.send(());
            }
        });
        Self(calls)
    }

    async fn call(&self) {
        let (reply, replied) = oneshot::channel();
        _ = self.0.send(reply);
        _ = replied.await;
    }
}

/// Counts jobs, and the most that were under way at once.
#[derive(Default)]
struct Progress {
    begun: AtomicUsize,
    ended: AtomicUsize,
    peak: AtomicUsize,
}

/// Starts [`JOBS`] jobs at once: from outside, from a task, or by timers.
fn burst<F: Future<Output = ()> + Send + 'static>(
    runtime: &Runtime,
    source: &'static str,
    job: impl Fn() -> F,
) -> Arc<Progress> {
    let progress = Arc::<Progress>::default();
    let start = filch::time::Instant::now() + Duration::from_millis(300);
    let jobs = Vec::from_iter((0..JOBS).map(|_| {
        let (job, progress) = (job(), progress.clone());
        async move {
            if source == "timers" {
                filch::time::sleep_until(start).await;
            }
            let begun = progress.begun.fetch_add(1, SeqCst) + 1;
            (progress.peak).fetch_max(begun.saturating_sub(progress.ended.load(SeqCst)), SeqCst);
            job.await;
            progress.ended.fetch_add(1, SeqCst);
        }
    }));
    let handle = runtime.handle().clone();
    let spawn_all = move || jobs.into_iter().for_each(|job| drop(handle.spawn(job)));
    match source {
        "outside" => spawn_all(),
        _ => drop(runtime.spawn(async { spawn_all() })),
    }
    progress
}

#[test]
fn a_burst_is_let_in_as_fast_as_it_is_finished() {
    for (source, asks) in itertools::iproduct!(["outside", "task", "timers"], [false, true]) {
        let runtime = runtime(1);
        let actor = Actor::spawn(&runtime);
        let progress = burst(&runtime, source, || {
            let actor = actor.clone();
            async move {
                compute(5);
                if asks {
                    actor.call().await
                } else {
                    yield_now().await
                }
            }
        });
        eventually(|| progress.ended.load(SeqCst) == JOBS);
        let peak = progress.peak.load(SeqCst);
        assert!(peak < 1200, "{source}, asks: {asks}: {peak} at once");
    }
}

#[test]
fn no_echo_waits_for_a_burst_however_often_it_calls_the_jobs_actor() {
    for (source, calls) in itertools::iproduct!(["outside", "task", "timers"], [0, 50]) {
        let runtime = runtime(1);
        let actor = Actor::spawn(&runtime);
        let (mut client, mut server) = runtime.block_on(connection());
        let theirs = actor.clone();
        runtime.spawn(async move {
            while let Ok(byte) = server.read_u8().await {
                for _ in 0..calls {
                    theirs.call().await;
                }
                server.write_u8(byte).await.unwrap();
            }
        });
        // The client is on the pool too, so that the jobs cannot go on while only it is held up.
        let (tell, told) = oneshot::channel::<Arc<Progress>>();
        let echoes = runtime.spawn(async move {
            let (progress, mut longest) = (told.await.unwrap(), 0);
            while let before @ ..JOBS = progress.ended.load(SeqCst) {
                client.write_u8(1).await.unwrap();
                client.read_u8().await.unwrap();
                longest = longest.max(progress.ended.load(SeqCst) - before);
                sleep(Duration::from_micros(200)).await;
            }
            longest
        });
        runtime.spawn(async {}).join().unwrap();
        let job = || {
            let actor = actor.clone();
            async move { (compute(10), actor.call().await).1 }
        };
        let progress = burst(&runtime, source, job);
        drop(tell.send(progress.clone()));
        // The jobs get only a share of the time, so on a slow machine all of them outlast one wait.
        for ended in (1000..=JOBS).step_by(1000) {
            eventually(|| progress.ended.load(SeqCst) >= ended);
        }
        let longest = finishes(|| echoes.join().unwrap());
        assert!(longest < 600, "{source}, {calls} calls: {longest} jobs");
    }
}

async fn connection() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await;
    (client.unwrap(), listener.accept().await.unwrap().0)
}

#[test]
fn an_idle_consumer_loses_no_message_of_200_connections() {
    finishes(|| {
        let runtime = runtime(1);
        let (messages, mut inbox) = mpsc::channel(32);
        runtime.spawn(async move { while inbox.recv().await.is_some() {} });
        let (clients, sends): (Vec<_>, Vec<_>) = (vec![messages; 200].into_iter())
            .map(|messages| {
                let (client, mut server) = runtime.block_on(connection());
                let send =
                    async move { (server.read_u8().await.unwrap(), messages.try_send(())).1 };
                (client, runtime.spawn(send))
            })
            .unzip();
        runtime.spawn(async {}).join().unwrap();
        let held = hold_worker(runtime.handle());
        let clients = Vec::from_iter(clients.into_iter().map(|client| client.into_std().unwrap()));
        for mut client in &clients {
            std::io::Write::write_all(&mut client, &[1]).unwrap();
        }
        drop(held);
        let sent = sends.into_iter().map(|send| send.join().unwrap());
        assert_eq!(sent.filter(Result::is_err).count(), 0);
    });
}

#[test]
fn a_task_that_computes_between_ready_awaits_yields_on_a_pool() {
    let steps = on_pool(1, async {
        let (has_run, lock) = (Arc::new(AtomicBool::new(false)), Mutex::new(()));
        let theirs = has_run.clone();
        filch::spawn(async move { theirs.store(true, SeqCst) });
        let mut steps = 0;
        while !has_run.load(SeqCst) {
            steps += 1;
            drop((compute(200), lock.lock().await));
        }
        steps
    });
    assert!(steps <= 4, "{steps} steps");
}

#[test]
fn a_future_that_is_polled_by_hand_does_not_depend_on_the_clock() {
    on_each_runtime(|| async {
        let lock = Mutex::new(());
        for _ in 0..20 {
            compute(200);
            assert!(lock.lock().now_or_never().is_some());
        }
    });
}

#[test]
fn on_one_thread_no_await_depends_on_the_clock() {
    let runtime = filch::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let task = runtime.spawn(async {
        let lock = Mutex::new(());
        for _ in 0..20 {
            compute(200);
            assert!(futures::poll!(std::pin::pin!(lock.lock())).is_ready());
        }
    });
    runtime.block_on(task).unwrap();
}

#[test]
fn the_end_of_a_slice_fails_no_time_out_and_reorders_no_biased_select() {
    on_pool(1, async {
        let (first, second) = (Mutex::new(()), Mutex::new(()));
        for _ in 0..20 {
            yield_now().await;
            let late = timeout(Duration::from_micros(1), async {
                for _ in 0..10 {
                    drop((compute(300), first.lock().await));
                }
            });
            late.await.unwrap();
            compute(300);
            let either = futures::future::select(Box::pin(first.lock()), Box::pin(second.lock()));
            assert!(matches!(either.await, futures::future::Either::Left(_)));
        }
    });
}

#[test]
fn standby_threads_serve_timers_by_default_on_two_workers_or_more() {
    for workers in [2, 3] {
        finishes(move || {
            let runtime = runtime_with_defaults(workers);
            let _held = Vec::from_iter((0..=workers).map(|_| hold_worker(runtime.handle())));
            runtime.block_on(async { sleep(Duration::from_millis(1)).await });
            let index = runtime.spawn(async { filch::runtime::worker_index() });
            assert!(index.join().unwrap().is_some_and(|index| index < workers));
        });
    }
}

#[test]
fn heavy_tasks_that_every_worker_waits_for_are_not_stranded() {
    let all_meet = async {
        let meeting = Arc::new(Barrier::new(5));
        let meet = |meeting: Arc<Barrier>| {
            filch::spawn(async move {
                for _ in 0..2 {
                    compute(1000);
                    yield_now().await;
                }
                meeting.wait();
            })
        };
        for task in Vec::from_iter(vec![meeting; 5].into_iter().map(meet)) {
            task.await.unwrap();
        }
    };
    finishes(|| runtime_with_defaults(2).block_on(all_meet));
}

#[test]
fn past_the_cap_a_wait_inside_block_in_place_goes_ahead_and_the_cap_is_named_once() {
    let output = in_child_process(&[], || {
        let mut builder = filch::runtime::Builder::new();
        let runtime = builder
            .worker_threads(2)
            .max_blocking_threads(8)
            .standby_threads(0);
        let runtime = runtime.build().unwrap();
        let ((messages, mut inbox), blocked) = (mpsc::channel(1), Arc::new(AtomicUsize::new(0)));
        for (messages, blocked) in vec![(messages, blocked.clone()); 200] {
            runtime.spawn(async move {
                block_in_place(|| {
                    (
                        blocked.fetch_add(1, SeqCst),
                        messages.blocking_send(()).unwrap(),
                    )
                })
            });
        }
        // One message fits, and each worker and stand-in then waits.
        eventually(|| blocked.load(SeqCst) == 1 + 2 + 8);
        assert_eq!(std::iter::from_fn(|| inbox.blocking_recv()).count(), 200);
    });
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert_contains(stderr, "max_blocking_threads");
}
