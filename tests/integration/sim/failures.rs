//! What fails a simulation, what it refuses, and how a failure is replayed.

use std::future::pending;
use std::io::ErrorKind::Unsupported;

use filch::runtime::Handle;
use filch::task::{self, yield_now};
use filch::time::{Duration, sleep};
use filch::{net, sim};
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::runtime::{assert_contains, assert_panics};
use crate::support::{Drops, in_child_process, runtime};

const SECOND: Duration = Duration::from_secs(1);

type Program = fn() -> LocalBoxFuture<'static, ()>;

macro_rules! program {
    ($($body:tt)*) => { || async { $($body)* }.boxed_local() };
}

async fn fail() {
    panic!("planted");
}

#[test]
fn each_kind_of_failure_gives_its_cause_seed_and_command() {
    let cases: [(&str, Program); 8] = [
        ("main future panicked: planted", program!(fail().await)),
        (
            "not joined: planted",
            program!(filch::spawn(fail()); sleep(SECOND).await),
        ),
        (
            "not joined: planted",
            program!(let _kept = filch::spawn(fail()); sleep(SECOND).await),
        ),
        (
            "not joined: planted",
            program!(task::spawn_blocking(|| panic!("planted")); sleep(SECOND).await),
        ),
        (
            "not joined: planted",
            program!(filch::spawn(fail()); pending().await),
        ),
        ("deadlock", program!(sleep(Duration::MAX).await)),
        (
            "\"stuck\"",
            program!(
                task::Builder::new()
                    .name("stuck")
                    .spawn(pending())
                    .await
                    .unwrap()
            ),
        ),
        ("simulation", program!(filch::block_on(async {}))),
    ];
    for (seed, (cause, program)) in (40..).zip(cases) {
        let failure = sim::explore(seed..seed + 9, program).expect_err(cause);
        assert_eq!(failure.seed(), seed);
        assert_contains(&failure, cause);
        assert_contains(&failure, &format!("FILCH_SEED={seed} "));
        assert_contains(&failure, " sim::failures::each_kind_of_failure");
    }
    assert!(Handle::try_current().is_err());
}

#[test]
fn a_joined_panic_an_abort_and_tasks_left_waiting_are_no_failure() {
    let drops = Drops::default();
    let program = || async {
        assert!(filch::spawn(fail()).await.is_err());
        let mut set = task::JoinSet::from_iter([fail()]);
        assert!(set.join_next().await.unwrap().is_err());
        filch::spawn(sleep(SECOND)).abort();
        let token = std::rc::Rc::new(drops.token());
        task::spawn_local(async { (pending::<()>().await, token) });
        yield_now().await;
    };
    sim::explore(0..20, program).unwrap();
    assert_eq!(drops.count(), 20);
}

#[test]
fn the_step_limit_is_a_million_polls() {
    let spin = |polls| async move {
        for _ in 1..polls {
            yield_now().await;
        }
    };
    sim::run(0, spin(1_000_000)).unwrap();
    let failure = sim::run(0, spin(1_000_001)).unwrap_err();
    assert_contains(failure, "step limit of 1000000");
}

#[test]
fn a_thread_of_a_runtime_is_not_taken_for_a_test() {
    let runtime = runtime(1);
    let job = runtime.spawn_blocking(|| sim::run(0, fail()).unwrap_err());
    assert_contains(job.join().unwrap(), &std::env::args().next().unwrap());
}

#[test]
fn the_variable_replays_one_seed() {
    in_child_process(&[("FILCH_SEED", " 12345 ")], || {
        let mut draws = Vec::new();
        sim::explore(0..10, || {
            draws.push(sim::random());
            async {}
        })
        .unwrap();
        assert_eq!(draws, [sim::run(12345, async { sim::random() }).unwrap()]);
        assert_eq!(sim::explore(0..10, fail).unwrap_err().seed(), 12345);
    });
}

#[test]
fn a_seed_that_is_no_number_is_refused() {
    in_child_process(&[("FILCH_SEED", "seven")], || {
        assert_panics("FILCH_SEED", || sim::explore(0..10, || async {}));
    });
}

#[test]
fn what_is_not_simulated_is_refused_with_the_reason() {
    let mut command = filch::process::Command::new(std::env::current_exe().unwrap());
    let program = async {
        let udp = net::UdpSocket::bind("0.0.0.0:0").await.unwrap();
        [
            command.arg("--list").output().await.err(),
            udp.join_multicast_v4([224, 0, 0, 1].into(), [127, 0, 0, 1].into())
                .err(),
            #[cfg(unix)]
            net::UnixDatagram::pair().err(),
            #[cfg(unix)]
            net::unix::pipe::pipe().err(),
        ]
    };
    for (n, error) in sim::run(0, program).unwrap().into_iter().enumerate() {
        let error = error.unwrap_or_else(|| panic!("call {n} was not refused"));
        assert_eq!(error.kind(), Unsupported, "{error}");
        assert_contains(error, "simulation");
    }
}

#[test]
fn a_task_from_another_thread_is_not_taken_for_the_main_future() {
    // The first id of a fresh process reads the same as the first of a simulation.
    in_child_process(&[], || {
        let answer = sim::run(0, async {
            let runtime = Handle::current();
            let spawner = std::thread::spawn(move || runtime.spawn(async { 7 }));
            spawner.join().unwrap().await.unwrap()
        });
        assert_eq!(answer.unwrap(), 7);
    });
}

#[test]
fn many_tasks_that_each_do_little_are_within_the_step_limit() {
    let sleeper = || async {
        for _ in 0..10 {
            sleep(SECOND).await;
        }
    };
    let program = async {
        task::JoinSet::from_iter((0..100_000).map(|_| sleeper()))
            .join_all()
            .await
    };
    sim::run(0, program).unwrap();
}

#[test]
fn a_run_that_the_seed_does_not_decide_is_reported_as_such() {
    let mut runs = 0;
    let failure = sim::explore(0..10, || {
        runs += 1;
        async move {
            yield_now().await;
            sleep(runs * SECOND).await;
            assert!(runs > 1, "planted");
        }
    });
    let failure = failure.unwrap_err();
    assert_contains(&failure, "not repeatable");
    assert_contains(
        &failure,
        "A second run of the seed passed: they part at step ",
    );
    assert_contains(&failure, "at 1s and the second polled task 1 at 2s");
}

#[test]
fn a_blocking_job_that_waits_for_ever_fails_the_run() {
    let failure = sim::run(0, async {
        let (_sender, receiver) = filch::sync::oneshot::channel::<()>();
        task::spawn_blocking(|| receiver.blocking_recv())
            .await
            .unwrap()
    });
    // Whether there are threads depends on the features of the whole build.
    match sim::run(0, async { sim::Host::current().disk() }) {
        Ok(_) => assert_contains(failure.unwrap_err(), "the blocking job of task"),
        Err(no_disk) => {
            assert_contains(no_disk, "a disk cannot be simulated here: it needs");
            assert_contains(failure.unwrap_err(), "`blocking_recv`");
        }
    }
}

#[test]
fn a_deadlock_beside_a_task_that_ticks_is_reported_with_its_lines() {
    let line = std::cell::Cell::new(0);
    let failure = sim::run(0, async {
        filch::spawn(async {
            loop {
                // Tasks that end keep the step limit away.
                filch::spawn(sleep(SECOND)).await.unwrap();
            }
        });
        let locks = std::sync::Arc::new([(); 2].map(filch::sync::Mutex::new));
        line.set(line!() + 6);
        let tasks = [0, 1].map(|first| {
            let locks = locks.clone();
            filch::spawn(async move {
                let _first = locks[first].lock().await;
                sleep(SECOND).await;
                let _second = locks[1 - first].lock().await;
            })
        });
        futures::future::join_all(tasks).await;
    });
    let failure = failure.unwrap_err();
    assert_contains(&failure, "deadlock: tasks wait for each other");
    assert_contains(&failure, &format!("failures.rs:{}", line.get()));
}

#[test]
fn a_long_loop_of_sleeps_is_within_the_step_limit() {
    let program = async {
        for _ in 0..1_100_000 {
            sleep(SECOND).await;
        }
    };
    sim::run(0, program).unwrap();
}

#[test]
fn only_what_has_the_tasks_own_waker_is_switched() {
    let (mut in_main, mut in_task) = (0, 0);
    let switches = || async {
        let (lock, mut switches) = (filch::sync::Mutex::new(()), 0);
        for _ in 0..20 {
            assert!(lock.lock().now_or_never().is_some());
            if futures::poll!(std::pin::pin!(lock.lock())).is_pending() {
                assert!(lock.lock().now_or_never().is_some());
                switches += 1;
                yield_now().await;
            }
        }
        switches
    };
    for seed in 0..20 {
        let both = async { (switches().await, filch::spawn(switches()).await.unwrap()) };
        let (main, task) = sim::run(seed, both).unwrap();
        (in_main, in_task) = (in_main + main, in_task + task);
    }
    assert!(in_main > 0 && in_task > 0, "{in_main} and {in_task}");
}

#[test]
fn a_main_future_that_is_stuck_is_reported_with_its_wait() {
    let line = line!() + 4;
    let failure = sim::run(0, async {
        let lock = filch::sync::Mutex::new(());
        let _held = lock.lock().await;
        let _again = lock.lock().await;
    });
    assert_contains(failure.unwrap_err(), &format!("failures.rs:{line}:"));
}

#[test]
fn a_report_is_the_same_beside_another_threads_simulation() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    let report = || {
        let run = filch::sim::run(0, std::future::pending::<()>());
        run.unwrap_err().to_string()
    };
    let alone = report();
    let (has_begun, may_end) = (AtomicBool::new(false), AtomicBool::new(false));
    let other = async {
        has_begun.store(true, SeqCst);
        while !may_end.load(SeqCst) {
            std::hint::spin_loop();
        }
    };
    let beside = std::thread::scope(|scope| {
        scope.spawn(|| filch::sim::run(0, other).unwrap());
        crate::support::eventually(|| has_begun.load(SeqCst));
        (report(), may_end.store(true, SeqCst)).0
    });
    assert_eq!(beside, alone);
}
