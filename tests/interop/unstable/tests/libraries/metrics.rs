//! tokio-metrics reports a known load.

use std::future::pending;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio_metrics::{RuntimeMetrics, RuntimeMonitor};

const LONG_POLL: Duration = Duration::from_millis(20);

/// One worker has no standby threads, so it makes every poll.
fn one_worker() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    #[cfg(tokio_unstable)]
    builder.enable_metrics_poll_time_histogram();
    builder.worker_threads(1).enable_all().build().unwrap()
}

/// The monitor's figures for the time from before `load` until the worker sleeps again.
fn measure(runtime: &Runtime, load: impl FnOnce()) -> RuntimeMetrics {
    let await_sleep = || {
        let start = Instant::now();
        while (runtime.metrics().worker_park_unpark_count(0)).is_multiple_of(2) {
            assert!(start.elapsed().as_secs() < 60, "the worker never sleeps");
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    await_sleep();
    let mut intervals = RuntimeMonitor::new(runtime.handle()).intervals();
    load();
    await_sleep();
    intervals.next().unwrap()
}

#[test]
fn tasks_and_busy_time_are_reported() {
    let runtime = one_worker();
    let report = measure(&runtime, || {
        let _waiting = [(); 3].map(|()| runtime.spawn(pending::<()>()));
        let long = runtime.spawn(async { std::thread::sleep(LONG_POLL) });
        runtime.block_on(long).unwrap();
    });
    assert_eq!((report.workers_count, report.live_tasks_count), (1, 3));
    assert!((LONG_POLL..=report.elapsed + LONG_POLL).contains(&report.total_busy_duration));
    assert!(report.total_park_count >= 1);
}

#[test]
fn queued_work_is_reported() {
    let runtime = one_worker();
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    runtime.spawn(async move {
        let _own = [(); 5].map(|()| tokio::spawn(async {}));
        entered.send(()).unwrap();
        _ = released.recv();
    });
    has_entered.recv().unwrap();
    let _shared = [(); 3].map(|()| runtime.spawn(async {}));
    let mut intervals = RuntimeMonitor::new(runtime.handle()).intervals();
    let report = intervals.next().unwrap();
    drop(release);
    assert_eq!(report.global_queue_depth, 3);
    #[cfg(tokio_unstable)]
    assert_eq!(report.total_local_queue_depth, 5);
}

#[cfg(tokio_unstable)]
#[test]
fn polls_and_schedules_are_exact() {
    let runtime = one_worker();
    let report = measure(&runtime, || {
        let four_polls = || async {
            for _ in 0..3 {
                tokio::task::yield_now().await;
            }
            std::thread::sleep(Duration::from_millis(1));
        };
        for task in [(); 10].map(|()| runtime.spawn(four_polls())) {
            runtime.block_on(task).unwrap();
        }
    });
    assert_eq!(report.total_polls_count, 40);
    assert_eq!(report.num_remote_schedules, 10);
    assert_eq!(report.total_local_schedule_count, 30);
    assert_eq!(report.budget_forced_yield_count, 0);
    let counts = report.poll_time_histogram.as_counts();
    assert_eq!(counts.iter().sum::<u64>(), 40);
    assert!(counts.last() >= Some(&10), "{counts:?}");
    assert!(report.mean_poll_duration >= Duration::from_micros(100));
}

#[cfg(tokio_unstable)]
#[test]
fn events_and_blocking_threads_are_reported() {
    let runtime = one_worker();
    let report = measure(&runtime, || {
        runtime.block_on(async {
            let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
            socket.connect(socket.local_addr().unwrap()).await.unwrap();
            let mut buffer = [0];
            for _ in 0..5 {
                let (received, sent) =
                    tokio::join!(biased; socket.recv(&mut buffer), socket.send(b"x"));
                assert_eq!((received.unwrap(), sent.unwrap()), (1, 1));
            }
            tokio::task::spawn_blocking(|| {}).await.unwrap();
        });
    });
    // A send may be reported as room to write, as may the socket's start.
    assert!(
        (5..=12).contains(&report.io_driver_ready_count),
        "{report:?}"
    );
    assert_eq!(report.blocking_threads_count, 1);
}
