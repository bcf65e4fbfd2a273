//! Shutdown drops every task once, inside the runtime, and waits as long as it was told to.

use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use filch::runtime::{Builder, Handle, Runtime};
use filch::sync::oneshot;
use filch::task::{self, JoinHandle, Priority, block_in_place, yield_now};

use super::{hold, hold_worker, on_pool, receive, throw};
use crate::support::{Drops, eventually, finishes, on_drop, runtime};

const WAITING_WAYS: [fn(Runtime); 2] = [drop, |runtime| runtime.shutdown_timeout(Duration::MAX)];
const IMPATIENT_WAYS: [fn(Runtime); 2] = [Runtime::shutdown_background, |runtime| {
    runtime.shutdown_timeout(Duration::from_millis(5))
}];

#[track_caller]
fn assert_cancelled<T>(task: JoinHandle<T>) {
    assert!(task.join().is_err_and(|error| error.is_cancelled()));
}

#[test]
fn waiting_busy_and_queued_tasks_are_all_cancelled_inside_the_runtime() {
    for (shut_down, workers) in
        itertools::iproduct!([WAITING_WAYS, IMPATIENT_WAYS].concat(), [1, 3])
    {
        finishes(move || {
            let runtime = runtime(workers);
            let drops = Drops::default();
            let tasks = Vec::from_iter((0..600).map(|n| {
                let token = drops.token();
                let check = on_drop(move || {
                    assert_eq!(
                        Handle::try_current().unwrap().metrics().num_workers(),
                        workers
                    );
                });
                let priority = [Priority::High, Priority::Normal, Priority::Low][n % 3];
                let future = poll_fn(move |cx| {
                    let _ = (&token, &check);
                    if n % 2 == 0 {
                        cx.waker().wake_by_ref();
                    }
                    Poll::<()>::Pending
                });
                task::Builder::new()
                    .priority(priority)
                    .spawn_on(future, runtime.handle())
            }));
            shut_down(runtime);
            tasks.into_iter().for_each(assert_cancelled);
            assert_eq!(drops.count(), 600);
        });
    }
}

#[test]
fn a_sender_and_the_task_that_awaits_it_are_both_dropped() {
    for workers in [1, 2] {
        finishes(move || {
            let runtime = runtime(workers);
            let drops = Drops::default();
            // Each drop wakes the next task, so recursion would overflow the stack.
            let (first, mut previous) = oneshot::channel::<()>();
            runtime.spawn(async move { (pending::<()>().await, first) });
            for _ in 0..20_000 {
                let (sender, next) = oneshot::channel::<()>();
                let (receiver, token) = (std::mem::replace(&mut previous, next), drops.token());
                runtime.spawn(async move { (receiver.await, sender, token) });
            }
            eventually(|| runtime.dump().not_started() == 0);
            drop(runtime);
            assert_eq!(drops.count(), 20_000);
        });
    }
}

#[test]
fn the_patient_ways_wait_for_running_code_and_for_every_thread() {
    for (shut_down, place) in itertools::iproduct!(WAITING_WAYS, ["poll", "in place", "job"]) {
        let threads = Arc::new(AtomicUsize::new(0));
        let (started, stopped) = (threads.clone(), threads.clone());
        let runtime = Builder::new()
            .worker_threads(2)
            .on_thread_start(move || _ = started.fetch_add(1, SeqCst))
            .on_thread_stop(move || _ = stopped.fetch_sub(1, SeqCst))
            .build()
            .unwrap();
        let (held, task) = hold_in(place, &runtime);
        let handle = runtime.handle().clone();
        let closer = thread::spawn(move || shut_down(runtime));
        eventually(|| handle.spawn(async {}).join().is_err());
        assert!(!closer.is_finished(), "{place}");
        drop(held);
        finishes(|| closer.join().unwrap());
        assert_eq!(
            (task.is_finished(), threads.load(SeqCst)),
            (true, 0),
            "{place}"
        );
        task.join().unwrap();
    }
}

#[test]
fn the_impatient_ways_return_while_code_still_runs() {
    for (shut_down, place) in itertools::iproduct!(IMPATIENT_WAYS, ["poll", "in place", "job"]) {
        finishes(move || {
            let runtime = runtime(2);
            let (held, task) = hold_in(place, &runtime);
            shut_down(runtime);
            assert!(!task.is_finished());
            drop(held);
            task.join().unwrap();
        });
    }
}

#[test]
fn running_code_that_waits_for_a_task_is_released_by_its_cancellation() {
    for (workers, place) in [(1, "in place"), (1, "job"), (2, "in place"), (2, "poll")] {
        println!("{workers} workers, {place}");
        finishes(move || {
            let runtime = runtime(workers);
            let never = runtime.spawn(pending::<()>());
            let (entered, has_entered) = mpsc::channel();
            let waiter = start_in(place, &runtime, move || {
                entered.send(()).unwrap();
                assert!(
                    futures::executor::block_on(never)
                        .unwrap_err()
                        .is_cancelled()
                );
            });
            receive(&has_entered);
            drop(runtime);
            waiter.join().unwrap();
        });
    }
}

#[test]
fn queued_jobs_still_run_and_late_spawns_are_cancelled() {
    finishes(|| {
        let runtime = Builder::new().max_blocking_threads(1).build().unwrap();
        let handle = runtime.handle().clone();
        let held = hold(|block| runtime.spawn_blocking(block));
        let drops = Drops::default();
        let tokens = [(); 4].map(|()| drops.token());
        let [queued, task, job, current] = tokens;
        let queued = runtime.spawn_blocking(|| queued);
        runtime.shutdown_background();
        drop(held);
        drop(queued.join().unwrap());
        assert_cancelled(handle.spawn(async { task }));
        assert_cancelled(handle.spawn_blocking(|| job));
        assert_cancelled(
            handle
                .block_on(async { Some(filch::spawn(async { current })) })
                .unwrap(),
        );
        assert_eq!(drops.count(), 4);
    });
}

#[test]
fn destructors_may_spawn_and_panic_during_shutdown() {
    fn respawn_on_drop(left: u32, drops: Drops) -> JoinHandle<()> {
        let guard = on_drop(move || {
            drop(drops.token());
            left.checked_sub(1).map(|left| respawn_on_drop(left, drops));
        });
        filch::spawn(async move { (pending::<()>().await, guard).0 })
    }
    finishes(|| {
        let runtime = runtime(2);
        let drops = Drops::default();
        let bomb = on_drop(|| throw("planted"));
        let bomb = runtime.spawn(async move { (pending::<()>().await, bomb).0 });
        runtime.block_on(async { drop(respawn_on_drop(50, drops.clone())) });
        drop(runtime);
        assert_eq!(drops.count(), 51);
        assert!(bomb.join().unwrap_err().is_panic());
    });
}

#[test]
fn a_runtime_can_be_dropped_by_its_own_code() {
    for place in ["poll", "in place", "job"] {
        finishes(move || {
            let runtime = runtime(1);
            let bystander = runtime.spawn(pending::<()>());
            let (give, given) = mpsc::channel::<Runtime>();
            let dropper = start_in(place, &runtime, move || drop(receive(&given)));
            give.send(runtime).unwrap();
            dropper.join().unwrap();
            assert_cancelled(bystander);
        });
    }
}

#[test]
fn a_runtime_dropped_by_a_task_of_another_finishes_in_the_background() {
    let inner = runtime(1);
    let bystander = inner.spawn(pending::<()>());
    let held = hold_worker(inner.handle());
    on_pool(1, async move { drop(inner) });
    drop(held);
    finishes(|| assert_cancelled(bystander));
}

#[test]
fn wakes_aborts_and_spawns_that_race_with_shutdown_leak_nothing() {
    finishes(|| {
        for round in 0..400 {
            let runtime = runtime(1 + round % 3);
            let handle = runtime.handle().clone();
            let alive = Arc::new(());
            let (polled, wakers) = mpsc::channel();
            let waiter = || {
                let (alive, polled) = (alive.clone(), polled.clone());
                handle.spawn(poll_fn(move |cx| {
                    let _ = (&alive, polled.send(cx.waker().clone()));
                    Poll::<()>::Pending
                }))
            };
            let mut tasks = Vec::from_iter((0..8).map(|_| waiter()));
            let wakers = Vec::from_iter((0..8).map(|_| receive(&wakers)));
            let start = Barrier::new(2);
            thread::scope(|scope| {
                scope.spawn(|| {
                    start.wait();
                    for n in 0..64 {
                        wakers[n % 8].wake_by_ref();
                        tasks.push(waiter());
                        tasks[n / 2].abort();
                        let (job, child) = (alive.clone(), alive.clone());
                        match round % 4 {
                            0 => drop(handle.spawn_blocking(move || drop(job))),
                            _ => drop(handle.spawn(async move {
                                filch::spawn(async move { (yield_now().await, child) });
                            })),
                        }
                    }
                });
                start.wait();
                (0..round * 50).for_each(|_| std::hint::spin_loop());
                drop(runtime);
            });
            tasks.into_iter().for_each(assert_cancelled);
            assert_eq!(Arc::strong_count(&alive), 1, "round {round}");
        }
    });
}

fn hold_in(place: &str, runtime: &Runtime) -> (super::Hold, JoinHandle<()>) {
    hold(|block| start_in(place, runtime, block))
}

fn start_in(
    place: &str,
    runtime: &Runtime,
    code: impl FnOnce() + Send + 'static,
) -> JoinHandle<()> {
    match place {
        "poll" => runtime.spawn(async { code() }),
        "in place" => runtime.spawn(async { block_in_place(code) }),
        _ => runtime.spawn_blocking(code),
    }
}

#[test]
fn the_jobs_that_destructors_start_at_shutdown_are_run() {
    for mut builder in [Builder::new_multi_thread(), Builder::new_current_thread()] {
        finishes(move || {
            let runtime = builder.max_blocking_threads(2).build().unwrap();
            let ran = Arc::new(AtomicUsize::new(0));
            for polled in [true, false] {
                for ran in vec![ran.clone(); 50] {
                    let guard =
                        on_drop(|| drop(task::spawn_blocking(move || ran.fetch_add(1, SeqCst))));
                    runtime.spawn(async move { (pending::<()>().await, guard).0 });
                }
                polled.then(|| runtime.block_on(yield_now()));
            }
            drop(runtime);
            assert_eq!(ran.load(SeqCst), 100);
        });
    }
}

#[test]
fn a_job_for_which_the_pool_has_room_runs_though_shutdown_follows_at_once() {
    for _ in 0..50 {
        let runtime = Builder::new()
            .worker_threads(1)
            .max_blocking_threads(3)
            .build()
            .unwrap();
        let meeting = Arc::new(Barrier::new(3));
        let jobs = [(); 3]
            .map(|()| meeting.clone())
            .map(|meeting| runtime.spawn_blocking(move || meeting.wait()));
        finishes(|| drop(runtime));
        assert!(jobs.into_iter().all(|job| job.join().is_ok()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn only_a_blocked_thread_outlasts_an_impatient_shutdown_and_nothing_wakes() {
    crate::support::in_child_process(&[], || {
        for (place, suspends_first) in itertools::iproduct!(["poll", "in place"], [false, true]) {
            let before = super::thread_count();
            let runtime = Builder::new()
                .worker_threads(64)
                .thread_name("doomed")
                .build()
                .unwrap();
            let drops = Drops::default();
            let token = drops.token();
            let (held, task) = hold(|block| {
                runtime.spawn(async move {
                    if suspends_first {
                        yield_now().await;
                    }
                    if place == "poll" {
                        block()
                    } else {
                        block_in_place(block)
                    }
                    (pending::<()>().await, token).0
                })
            });
            let metrics = runtime.metrics();
            runtime.shutdown_timeout(Duration::from_millis(5));
            eventually(|| super::thread_count() == before + 1);
            assert_eq!(
                super::sleeps_during(Duration::from_millis(100), &["doomed"]),
                [0]
            );
            assert_eq!(metrics.num_alive_tasks(), 1);
            drop(held);
            assert_cancelled(task);
            eventually(|| super::thread_count() == before);
            assert_eq!((drops.count(), metrics.num_alive_tasks()), (1, 0));
        }
    });
}

#[test]
fn a_stand_in_that_is_no_longer_needed_still_does_its_part_of_shutdown() {
    finishes(|| {
        let mut builder = Builder::new();
        // The monitor stays until the last runner has cleaned up, and the drop waits for it.
        let runtime = builder
            .worker_threads(1)
            .on_stall(Duration::MAX, |_| {})
            .build()
            .unwrap();
        let (in_place, blocker) = hold_in("in place", &runtime);
        let (on_stand_in, task) = hold(|block| {
            runtime.spawn(async {
                yield_now().await;
                block();
                pending::<()>().await;
            })
        });
        drop(in_place);
        blocker.join().unwrap();
        let closer = thread::spawn(|| drop(runtime));
        // Long enough for the worker to have left.
        thread::sleep(Duration::from_millis(150));
        drop(on_stand_in);
        closer.join().unwrap();
        assert_cancelled(task);
    });
}

#[test]
fn blocked_tasks_that_return_during_shutdown_start_no_flood_of_threads() {
    const BLOCKED: usize = 30;
    let started = Arc::new(AtomicUsize::new(0));
    let counted = started.clone();
    let mut builder = Builder::new();
    let runtime = builder
        .worker_threads(1)
        .on_thread_start(move || _ = counted.fetch_add(1, SeqCst))
        .build()
        .unwrap();
    let blocked = [(); BLOCKED].map(|()| hold_in("in place", &runtime));
    runtime.shutdown_timeout(Duration::from_millis(100));
    for (held, task) in blocked {
        drop(held);
        finishes(|| task.join().unwrap());
    }
    assert!(started.load(SeqCst) <= 1 + BLOCKED);
}
