//! Events do not wait behind bulk work, and waiting inside tasks does not use up the threads.
//!
//! The scheduler's unit tests prove the exact figures on a clock of their own. These show that the whole
//! runtime is wired to them, with bounds that hold however the machine is loaded.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::TcpListener;
use filch::runtime::{Builder, Handle};
use filch::task::{block_in_place, spawn_blocking};

use super::{hold_worker, on_pool, receive};
use crate::support::{eventually, finishes, runtime};

const JOBS: usize = 20_000;

/// Queues a burst on the only worker. Its thousandth job calls `event`, which must make something ready
/// before it returns. Gives the count of jobs that have run.
fn burst(
    runtime: &Handle,
    source: &str,
    event: impl FnOnce() + Send + 'static,
) -> Arc<AtomicUsize> {
    let (done, event) = (
        Arc::new(AtomicUsize::new(0)),
        Arc::new(Mutex::new(Some(event))),
    );
    let (jobs, target) = (vec![(done.clone(), event); JOBS], runtime.clone());
    let spawn_all = move || {
        for (done, event) in jobs {
            target.spawn(async move {
                (done.fetch_add(1, SeqCst) == 999).then(|| event.lock().unwrap().take().unwrap()());
                std::thread::sleep(Duration::from_micros(u64::from(done.load(SeqCst) < 3000)));
            });
        }
    };
    match source {
        "outside" => drop((hold_worker(runtime), spawn_all())),
        "task" => drop(runtime.spawn(async { spawn_all() })),
        _ => drop(runtime.spawn(async {
            filch::time::sleep(Duration::from_millis(1)).await;
            spawn_all();
        })),
    }
    done
}

/// Accepts one connection into a new task, which asks an actor how many jobs have run, and replies with that.
async fn serve(
    listener: TcpListener,
    done: Arc<OnceLock<Arc<AtomicUsize>>>,
    ready: mpsc::Sender<()>,
) {
    let (ask, asked) = filch::sync::oneshot::channel::<filch::sync::oneshot::Sender<usize>>();
    filch::spawn(async move {
        ready.send(()).unwrap();
        asked.await.unwrap().send(done.wait().load(SeqCst)).unwrap();
    });
    let (mut stream, _) = listener.accept().await.unwrap();
    filch::spawn(async move {
        let (answer, answered) = filch::sync::oneshot::channel();
        stream.read_u8().await.unwrap();
        ask.send(answer).unwrap();
        stream
            .write_u64(answered.await.unwrap() as u64)
            .await
            .unwrap();
    });
}

#[test]
fn a_request_does_not_wait_for_a_burst() {
    for source in ["outside", "task", "timer"] {
        let runtime = runtime(1);
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, done) = (listener.local_addr().unwrap(), Arc::new(OnceLock::new()));
        let ((ready, is_ready), (connected, streams)) = (mpsc::channel(), mpsc::channel());
        runtime.spawn(serve(listener, done.clone(), ready));
        receive(&is_ready);
        let connect = move || {
            let mut stream = std::net::TcpStream::connect(address).unwrap();
            stream.write_all(&[1]).unwrap();
            connected.send(stream).unwrap();
        };
        done.set(burst(runtime.handle(), source, connect)).unwrap();
        let mut reply = [0; 8];
        receive(&streams).read_exact(&mut reply).unwrap();
        let waited_for = u64::from_be_bytes(reply) - 1000;
        assert!(
            waited_for < 2000,
            "{source}: it waited for {waited_for} jobs"
        );
    }
}

/// As when `main` runs the accept loop.
#[test]
fn what_block_on_spawns_for_an_event_does_not_wait_for_a_burst() {
    finishes(|| {
        let runtime = runtime(1);
        let ((open, opened), (spawned, has_spawned)) = (mpsc::channel(), mpsc::channel());
        let waited_for = runtime.block_on(async {
            let mut event = std::pin::pin!(spawn_blocking(move || receive(&opened)));
            assert!(futures::poll!(&mut event).is_pending());
            let done = burst(runtime.handle(), "outside", move || {
                (open.send(()).unwrap(), receive(&has_spawned)).0
            });
            // The job's waker is kept, so this ends only by that wake.
            futures::pending!();
            let handler = filch::spawn(async move { done.load(SeqCst) });
            spawned.send(()).unwrap();
            handler.await.unwrap() - 1000
        });
        assert!(waited_for <= 64, "it waited for {waited_for} jobs");
    });
}

#[test]
fn a_timer_does_not_wait_for_a_burst() {
    for source in ["outside", "task", "timer"] {
        let runtime = runtime(1);
        let timer = Arc::new(Mutex::new(Box::pin(filch::time::sleep(
            Duration::from_secs(3600),
        ))));
        let (theirs, (fired, has_fired)) = (timer.clone(), mpsc::channel());
        let (tell, told) = mpsc::channel::<Arc<AtomicUsize>>();
        runtime.spawn(async move {
            std::future::poll_fn(|cx| theirs.lock().unwrap().as_mut().poll(cx)).await;
            fired.send(receive(&told).load(SeqCst)).unwrap();
        });
        runtime.spawn(async {}).join().unwrap();
        let make_due = move || {
            let soon = Duration::from_millis(1);
            timer
                .lock()
                .unwrap()
                .as_mut()
                .reset(filch::time::Instant::now() + soon);
            std::thread::sleep(2 * soon);
        };
        tell.send(burst(runtime.handle(), source, make_due))
            .unwrap();
        let waited_for = receive(&has_fired) - 1000;
        assert!(
            waited_for <= 64,
            "{source}: it waited for {waited_for} jobs"
        );
    }
}

#[test]
fn thousands_of_tasks_that_each_wait_for_a_child_all_finish() {
    let waits: [fn() -> u32; 3] = [
        || filch::spawn(async { 1 }).join().unwrap(),
        || block_in_place(|| filch::block_on(filch::spawn(async { 1 }))).unwrap(),
        || {
            [0, 1]
                .map(|n| filch::spawn(async move { n }))
                .map(|child| child.join().unwrap())
                .iter()
                .sum()
        },
    ];
    for (wait, from_outside) in itertools::iproduct!(waits, [false, true]) {
        let parents = async move {
            let parents = Vec::from_iter((0..4000).map(|_| filch::spawn(async move { wait() })));
            futures::future::try_join_all(parents)
                .await
                .unwrap()
                .iter()
                .sum::<u32>()
        };
        let finished = match from_outside {
            true => finishes(|| runtime(2).block_on(parents)),
            false => on_pool(2, parents),
        };
        assert_eq!(finished, 4000);
    }
}

#[test]
fn tiny_tasks_that_a_blocked_worker_waits_for_all_run() {
    on_pool(4, async {
        for round in 0..300 {
            let children = Vec::from_iter((0..16 + round % 15).map(|_| filch::spawn(async {})));
            filch::block_on(futures::future::try_join_all(children)).unwrap();
        }
    });
}

#[test]
fn slow_start_hooks_of_blocking_threads_run_side_by_side() {
    const THREADS: usize = 20;
    let starting = Arc::new(AtomicUsize::new(0));
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let (worker_is_up, wait_for_worker) = mpsc::channel();
    let runtime = Builder::new()
        .worker_threads(1)
        .on_thread_start(move || {
            if is_first.swap(false, SeqCst) {
                return worker_is_up.send(()).unwrap();
            }
            starting.fetch_add(1, SeqCst);
            while starting.load(SeqCst) < THREADS {
                std::thread::sleep(Duration::from_millis(1));
            }
        })
        .build()
        .unwrap();
    receive(&wait_for_worker);
    let runtime = std::mem::ManuallyDrop::new(runtime);
    let jobs = runtime.block_on(async { [(); THREADS].map(|()| spawn_blocking(|| ())) });
    eventually(|| jobs.iter().all(|job| job.is_finished()));
    drop(std::mem::ManuallyDrop::into_inner(runtime));
}
