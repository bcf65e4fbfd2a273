//! A long poll is reported once while it runs, and standby threads keep the pool going meanwhile.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use filch::runtime::{Builder, LocalOptions, Stall};
use filch::task::{self, block_in_place, yield_now};

use super::{assert_contains, hold, hold_worker, receive, throw};
use crate::support::{finishes, in_child_process};

const THRESHOLD: Duration = Duration::from_millis(20);

/// Reports only named tasks, since a busy machine can stretch any poll.
fn watched(workers: usize) -> (Builder, Receiver<Stall>) {
    let (report, reports) = mpsc::channel();
    let mut builder = Builder::new();
    builder
        .worker_threads(workers)
        .standby_threads(0)
        .on_stall(THRESHOLD, move |stall| {
            stall.task().name().map(|_| report.send(stall.clone()));
        });
    (builder, reports)
}

fn named(name: &'static str) -> task::Builder {
    task::Builder::new().name(name)
}

#[test]
fn a_long_poll_is_reported_once_while_it_runs() {
    for (workers, earlier_polls, idle_ms) in itertools::iproduct!([1, 3], [0, 2], [0, 150]) {
        let (mut builder, reports) = watched(workers);
        let runtime = builder.build().unwrap();
        // Long enough for the monitor to go to sleep.
        std::thread::sleep(Duration::from_millis(idle_ms));
        let (held, (task, line)) = hold(|block| {
            let future = async move {
                for _ in 0..earlier_polls {
                    yield_now().await;
                }
                block()
            };
            (named("culprit").spawn_on(future, runtime.handle()), line!())
        });
        let stall = receive(&reports);
        assert_eq!(
            (stall.task().id(), stall.task().location().line()),
            (task.id(), line)
        );
        assert!(stall.elapsed() >= THRESHOLD && stall.worker() < workers);
        assert_contains(&stall, "culprit");
        assert_contains(&stall, &format!("{}:{line}", file!()));
        if earlier_polls == 0 {
            assert!(
                reports.recv_timeout(4 * THRESHOLD).is_err(),
                "reported twice"
            );
        }
        drop(held);
    }
}

#[test]
fn each_long_poll_of_a_task_on_a_local_runtime_is_reported() {
    finishes(|| {
        let (mut builder, reports) = watched(1);
        let runtime = builder.build_local(LocalOptions::default()).unwrap();
        let future = async move {
            for _ in 0..3 {
                assert_eq!(receive(&reports).task().id(), task::id());
                yield_now().await;
            }
        };
        runtime
            .block_on(named("culprit").spawn_on(future, runtime.handle()))
            .unwrap();
    });
}

#[test]
fn blocking_in_place_is_no_stall_but_blocking_after_it_is() {
    let (mut builder, reports) = watched(1);
    let runtime = builder.build().unwrap();
    let (release, released) = mpsc::channel::<()>();
    let start = Instant::now();
    let (in_place, task) = hold(|block| {
        let future = async move {
            block_in_place(block);
            let _ = released.recv();
        };
        named("polite").spawn_on(future, runtime.handle())
    });
    // Being preempted on the way in is a true stall, but it cannot have lasted longer than this.
    let way_in = start.elapsed();
    let mut was_reported = false;
    let _job = hold(|block| runtime.spawn_blocking(block));
    // A later stall shows that the monitor has had time to report this task, and has passed it over.
    for _ in 0..2 {
        let _rude = hold(|block| named("rude").spawn_on(async { block() }, runtime.handle()));
        for stall in std::iter::repeat_with(|| receive(&reports))
            .take_while(|stall| stall.task().id() == task.id())
        {
            assert!(stall.elapsed() <= way_in, "{stall}");
            was_reported = true;
        }
    }
    drop(in_place);
    // A poll is reported once.
    if !was_reported {
        assert_eq!(receive(&reports).task().id(), task.id());
    }
    drop(release);
}

#[test]
fn a_poll_that_blocks_while_the_runtime_is_dropped_is_reported() {
    let (mut builder, reports) = watched(2);
    let runtime = builder.build().unwrap();
    let (closing, is_closing) = mpsc::channel::<()>();
    let (entered, has_entered) = mpsc::channel();
    let task = async move {
        block_in_place(|| (entered.send(()), is_closing.recv()).0).unwrap();
        reports.try_iter().for_each(drop);
        receive(&reports)
    };
    let task = named("late").spawn_on(task, runtime.handle());
    receive(&has_entered);
    runtime.spawn(async move { (std::future::pending::<()>().await, closing) });
    drop(runtime);
    assert_eq!(task.id(), task.join().unwrap().task().id());
}

#[test]
fn a_report_may_use_the_runtime_and_panic() {
    let (report, reports) = mpsc::channel();
    let handle = std::sync::Arc::new(std::sync::OnceLock::<filch::runtime::Handle>::new());
    // Weak, or the runtime would own a handle to itself.
    let theirs = std::sync::Arc::downgrade(&handle);
    let hook = move |_: &Stall| {
        report
            .send(theirs.upgrade().unwrap().wait().dump())
            .unwrap();
        throw("planted")
    };
    let runtime = Builder::new().on_stall(THRESHOLD, hook).build().unwrap();
    handle.set(runtime.handle().clone()).unwrap();
    for _ in 0..2 {
        let (_held, task) = hold(|block| runtime.spawn(async { block() }));
        while receive(&reports)
            .tasks()
            .iter()
            .all(|listed| listed.id() != task.id())
        {}
    }
}

#[test]
fn the_variable_prints_reports_with_no_change_to_the_program() {
    let output = in_child_process(&[("FILCH_STALL_MS", " 5 ")], || {
        // A hook with a longer threshold tells when the printed report must have been made.
        let (mut builder, reports) = watched(1);
        let runtime = builder.build().unwrap();
        let task = named("culprit").spawn_on(async move { receive(&reports) }, runtime.handle());
        task.join().unwrap();
    });
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(stderr.matches("culprit").count(), 1, "{stderr}");
    assert_contains(stderr, file!());
}

#[test]
fn standby_threads_run_tasks_timers_and_sockets_while_every_worker_is_stuck() {
    for workers in [1, 2] {
        finishes(move || {
            let runtime = Builder::new()
                .worker_threads(workers)
                .standby_threads(2)
                .build()
                .unwrap();
            // The last of them is stuck on a standby thread.
            let _held = Vec::from_iter((0..=workers).map(|_| hold_worker(runtime.handle())));
            let task = runtime.spawn(async {
                let socket = filch::net::UdpSocket::bind("127.0.0.1:0").await?;
                let send = async {
                    filch::time::sleep(Duration::from_millis(2)).await;
                    socket.send_to(b"ping", socket.local_addr()?).await
                };
                let mut buffer = [0; 8];
                filch::try_join!(socket.recv(&mut buffer), send)
            });
            assert_eq!(task.join().unwrap().unwrap(), (4, 4));
        });
    }
}

#[test]
fn no_more_standby_threads_run_than_were_allowed() {
    for allowed in [0, 2] {
        let (mut builder, reports) = watched(1);
        let runtime = builder.standby_threads(allowed).build().unwrap();
        let stick = |_| hold(|block| named("stuck").spawn_on(async { block() }, runtime.handle()));
        let held = Vec::from_iter((0..=allowed).map(stick));
        let extra = runtime.spawn(async {});
        (0..=allowed).for_each(|_| drop(receive(&reports)));
        assert!(!extra.is_finished());
        drop(held);
        finishes(|| extra.join().unwrap());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn one_worker_has_a_sentinel_only_on_request_and_standby_threads_retire() {
    in_child_process(&[], || {
        let before = super::thread_count();
        let expect =
            |threads| crate::support::eventually(|| super::thread_count() == before + threads);
        let mut builder = Builder::new();
        let plain = builder.worker_threads(1).build().unwrap();
        assert_eq!(super::thread_count(), before + 1);
        drop(plain);

        builder
            .standby_threads(3)
            .thread_keep_alive(Duration::from_millis(5));
        let runtime = builder.build().unwrap();
        for _ in 0..3 {
            expect(2);
            let _held = [(); 3].map(|()| hold_worker(runtime.handle()));
            assert!((4..=5).contains(&(super::thread_count() - before)));
        }
        drop(runtime);
        expect(0);
    });
}

/// The hook keeps the monitor busy from the stall's middle until after its end.
#[test]
#[cfg(target_os = "linux")]
fn standby_threads_retire_whatever_the_monitor_is_doing() {
    in_child_process(&[], || {
        let before = super::thread_count();
        let (reported, reports) = mpsc::channel();
        let (_resume, resumed) = mpsc::channel::<()>();
        let resumed = std::sync::Mutex::new(resumed);
        let runtime = Builder::new()
            .worker_threads(1)
            .standby_threads(1)
            .thread_keep_alive(Duration::from_millis(5))
            .on_stall(Duration::from_millis(100), move |_| {
                _ = reported.send(());
                _ = resumed.lock().unwrap().recv();
            })
            .build()
            .unwrap();
        let held = hold_worker(runtime.handle());
        receive(&reports);
        runtime.spawn(async {}).join().unwrap();
        assert_eq!(super::thread_count(), before + 4);
        drop(held);
        crate::support::eventually(|| super::thread_count() == before + 3);
        runtime.shutdown_background();
    });
}

#[test]
fn a_stall_after_block_in_place_is_timed_from_its_end() {
    const BLOCKED: Duration = Duration::from_millis(300);
    let (mut builder, reports) = watched(1);
    let runtime = builder.build().unwrap();
    let task = async move {
        block_in_place(|| std::thread::sleep(BLOCKED));
        let back = Instant::now();
        reports.try_iter().for_each(drop);
        (receive(&reports).elapsed(), back.elapsed())
    };
    let task = named("back").spawn_on(task, runtime.handle());
    let (reported, since_back) = task.join().unwrap();
    assert!(reported < since_back + BLOCKED / 2, "{reported:?}");
}
