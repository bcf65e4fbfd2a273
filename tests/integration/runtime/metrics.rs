//! The metrics count what happened.

use std::future::pending;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use filch::runtime::{Builder, LocalRuntime, Runtime, RuntimeMetrics};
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
    assert_eq!(local.metrics().worker_poll_count(0), 10);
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

/// A pool of one worker and a current-thread runtime.
fn both_flavors() -> [Runtime; 2] {
    [runtime(1), Builder::new_current_thread().build().unwrap()]
}

#[test]
fn spawns_and_wakes_count_as_remote_or_as_the_workers() {
    for runtime in both_flavors() {
        let (wake, woken) = filch::sync::oneshot::channel();
        let waiter = runtime.spawn(async {
            woken.await.unwrap();
            yield_now().await;
            filch::spawn(async {}).await.unwrap();
        });
        runtime.block_on(runtime.spawn(async {})).unwrap();
        wake.send(()).unwrap();
        runtime.block_on(waiter).unwrap();
        let metrics = runtime.metrics();
        assert_eq!(metrics.remote_schedule_count(), 3);
        assert_eq!(metrics.worker_local_schedule_count(0), 3);
        assert_eq!(metrics.worker_poll_count(0), 6);
    }
}

#[test]
fn each_poll_that_the_budget_ends_counts_once() {
    let spend = || async {
        for _ in 0..1000 {
            filch::task::coop::consume_budget().await;
        }
    };
    for runtime in both_flavors() {
        let task = runtime.spawn(async move { filch::join!(spend(), spend()) });
        runtime.block_on(task).unwrap();
        let metrics = runtime.metrics();
        let in_task = metrics.budget_forced_yield_count();
        assert_eq!(in_task, metrics.worker_poll_count(0) - 1);
        runtime.block_on(spend());
        assert_eq!(metrics.budget_forced_yield_count() - in_task, 1000 / 128);
    }
}

#[test]
fn long_polls_count_as_heavy_and_set_the_mean() {
    const SPELL: Duration = Duration::from_millis(2);
    for runtime in both_flavors() {
        let (metrics, start) = (runtime.metrics(), Instant::now());
        let task = runtime.spawn(async {
            for _ in 0..20 {
                yield_now().await;
                std::thread::sleep(SPELL);
            }
            std::thread::current().id()
        });
        let thread = runtime.block_on(task).unwrap();
        drop(runtime);
        // The first poll, or one of the `block_on`, may have lost its core.
        assert!((20..=23).contains(&metrics.worker_heavy_poll_count(0)));
        assert!((SPELL / 2..start.elapsed()).contains(&metrics.worker_mean_poll_time(0)));
        assert_eq!(metrics.worker_thread_id(0), Some(thread));
    }
}

#[test]
fn a_burst_of_spawns_counts_as_an_overflow_and_a_few_do_not() {
    for (spawns, overflows) in [(3, 0), (1000, 1)] {
        let runtime = runtime(1);
        let spawner = runtime.spawn(async move {
            (0..spawns).for_each(|_| drop(filch::spawn(async {})));
        });
        spawner.join().unwrap();
        assert_eq!(runtime.metrics().worker_overflow_count(0), overflows);
    }
}

#[test]
fn a_sleep_counts_as_a_noop_only_if_no_task_was_polled() {
    for (tasks, noops) in [(0, 1), (1, 0)] {
        let runtime = Builder::new_current_thread().build().unwrap();
        (0..tasks).for_each(|_| drop(runtime.spawn(async {})));
        let (metrics, (read, reading)) = (runtime.metrics(), filch::sync::oneshot::channel());
        std::thread::spawn(move || {
            eventually(|| metrics.worker_park_count(0) > 0);
            // Each further sleep is a noop, and is counted as one just after it is as a sleep.
            eventually(|| {
                let parks = metrics.worker_park_count(0);
                metrics.worker_noop_count(0) + 1 == parks + noops
            });
            read.send(())
        });
        runtime.block_on(reading).unwrap();
    }
}

#[test]
fn a_standby_thread_is_counted_when_it_is_called_up() {
    let mut builder = Builder::new();
    let runtime = builder
        .worker_threads(1)
        .standby_threads(1)
        .build()
        .unwrap();
    let (_held, _) = hold(|block| runtime.spawn(async { block() }));
    runtime.spawn(async {}).join().unwrap();
    assert!(runtime.metrics().standby_call_up_count() >= 1);
    assert_eq!(self::runtime(1).metrics().standby_call_up_count(), 0);
}

#[test]
fn descriptors_and_their_events_are_counted() {
    let runtime = Builder::new_current_thread().build().unwrap();
    let metrics = runtime.metrics();
    let descriptors = || {
        (
            metrics.io_driver_fd_registered_count(),
            metrics.io_driver_fd_deregistered_count(),
        )
    };
    runtime.block_on(async {
        let listener = filch::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        assert_eq!(
            (descriptors(), metrics.io_driver_ready_count()),
            ((1, 0), 0)
        );
        let address = listener.local_addr().unwrap();
        let connect = async { std::net::TcpStream::connect(address).unwrap() };
        let (accepted, _client) = filch::join!(biased; listener.accept(), connect);
        assert_eq!(
            (descriptors(), metrics.io_driver_ready_count()),
            ((2, 0), 1)
        );
        drop(accepted);
        assert_eq!(descriptors(), (2, 1));
    });
    assert_eq!(descriptors(), (2, 2));
}
