//! The metrics count what happened.

use std::future::pending;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use filch::runtime::{LocalRuntime, RuntimeMetrics};
use filch::task::yield_now;

use super::{assert_panics, hold, receive};
use crate::support::{eventually, runtime};

fn total<T: std::iter::Sum>(metrics: &RuntimeMetrics, of: fn(&RuntimeMetrics, usize) -> T) -> T {
    (0..metrics.num_workers())
        .map(|worker| of(metrics, worker))
        .sum()
}

#[test]
fn live_tasks_and_queue_depths_are_exact_while_the_worker_is_stuck() {
    let runtime = runtime(1);
    let metrics = runtime.metrics();
    let suspended = runtime.spawn(pending::<()>());
    runtime.spawn_blocking(|| ()).join().unwrap();
    let (held, _) = hold(|block| {
        runtime.spawn(async {
            let _queued = [(); 5].map(|()| filch::spawn(async {}));
            block()
        })
    });
    let _injected = [(); 3].map(|()| runtime.spawn(async {}));
    let depths = || {
        (
            metrics.worker_local_queue_depth(0),
            metrics.global_queue_depth(),
        )
    };
    assert_eq!((metrics.num_alive_tasks(), depths()), (10, (5, 3)));
    drop(held);
    eventually(|| metrics.num_alive_tasks() == 1);
    assert_eq!((metrics.spawned_tasks_count(), depths()), (10, (0, 0)));
    suspended.abort();
    eventually(|| metrics.num_alive_tasks() == 0);
    assert_panics("no worker 1", || metrics.worker_poll_count(1));
}

#[test]
fn nothing_is_alive_after_shutdown() {
    let runtime = runtime(2);
    let (metrics, handle) = (runtime.metrics(), runtime.handle().clone());
    let _tasks = [(); 100].map(|()| runtime.spawn(pending::<()>()));
    drop(runtime);
    handle.spawn(async {});
    assert_eq!(
        (metrics.num_alive_tasks(), metrics.global_queue_depth()),
        (0, 0)
    );
}

#[test]
fn every_poll_is_counted() {
    let ten_polls = || async {
        for _ in 0..9 {
            yield_now().await;
        }
    };
    let pool = runtime(3);
    for task in [(); 100].map(|()| pool.spawn(ten_polls())) {
        task.join().unwrap();
    }
    assert_eq!(
        total(&pool.metrics(), RuntimeMetrics::worker_poll_count),
        1000
    );

    let local = LocalRuntime::new().unwrap();
    local.block_on(local.spawn_local(ten_polls())).unwrap();
    assert!(local.metrics().worker_poll_count(0) >= 10);
    assert_eq!(local.metrics().num_alive_tasks(), 0);
}

#[test]
fn tasks_taken_from_a_stuck_worker_count_as_stolen() {
    let runtime = runtime(2);
    let stuck = runtime.spawn(async {
        let (ran, has_run) = mpsc::channel();
        for ran in vec![ran; 100] {
            filch::spawn(async move { ran.send(()) });
        }
        (0..100).for_each(|_| receive(&has_run));
    });
    stuck.join().unwrap();
    let stolen = total(&runtime.metrics(), RuntimeMetrics::worker_steal_count);
    let steals = total(&runtime.metrics(), RuntimeMetrics::worker_steal_operations);
    assert!(
        (100..=101).contains(&stolen) && (1..=stolen).contains(&steals),
        "{stolen} in {steals}"
    );
}

#[test]
fn polls_count_as_busy_time_and_sleep_does_not() {
    const SPELL: Duration = Duration::from_millis(30);
    let start = Instant::now();
    let runtime = runtime(1);
    let metrics = runtime.metrics();
    eventually(|| metrics.worker_park_unpark_count(0) % 2 == 1);
    let parks = metrics.worker_park_count(0);
    std::thread::sleep(SPELL);
    runtime
        .spawn(async { std::thread::sleep(SPELL) })
        .join()
        .unwrap();
    eventually(|| metrics.worker_total_busy_duration(0) >= SPELL);
    eventually(|| metrics.worker_park_count(0) > parks);
    assert!(metrics.worker_total_busy_duration(0) < start.elapsed() - SPELL / 2);
}

#[test]
fn a_worker_that_starts_after_shutdown_began_has_been_busy_and_parked() {
    let (release, held) = std::sync::mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    let mut builder = filch::runtime::Builder::new();
    builder.on_thread_start(move || _ = held.lock().unwrap().recv());
    let runtime = builder.worker_threads(1).build().unwrap();
    let metrics = runtime.metrics();
    runtime.shutdown_background();
    drop(release);
    eventually(|| metrics.worker_park_unpark_count(0) == 2);
    // Other systems may have too coarse a clock.
    #[cfg(target_os = "linux")]
    assert!(!metrics.worker_total_busy_duration(0).is_zero());
}
