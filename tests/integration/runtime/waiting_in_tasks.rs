//! `block_in_place`, `block_on` and `join` inside a task leave the pool running.

use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use filch::runtime::{Builder, Handle, LocalRuntime};
use filch::task::{self, JoinHandle, block_in_place, spawn_blocking, yield_now};

use super::{assert_contains, assert_panics, hold, on_pool, receive, throw};
use crate::support::{Drops, finishes, runtime};

type Wait = fn(JoinHandle<u32>) -> u32;

/// The ways that refuse to go ahead without a stand-in.
pub(super) const WAITS: [Wait; 3] = [
    |task| task.join().unwrap(),
    |task| filch::block_on(task).unwrap(),
    |task| Handle::current().block_on(task).unwrap(),
];

#[test]
fn waits_nest_deeply_on_one_worker() {
    fn descend(depth: u32, wait: Wait) -> JoinHandle<u32> {
        filch::spawn(async move {
            let id = task::id();
            filch::time::sleep(Duration::from_micros(1)).await;
            let below = depth.checked_sub(1).map(|depth| wait(descend(depth, wait)));
            assert_eq!(task::id(), id);
            yield_now().await;
            below.map_or(0, |below| below + 1)
        })
    }
    let others: [Wait; 2] = [
        |task| block_in_place(|| block_in_place(|| futures::executor::block_on(task))).unwrap(),
        |task| filch::block_on(async { task.join() }).unwrap(),
    ];
    for wait in WAITS.into_iter().chain(others) {
        assert_eq!(
            on_pool(1, async move { descend(30, wait).await }).unwrap(),
            30
        );
    }
}

#[test]
fn more_tasks_than_workers_block_in_place_at_once() {
    on_pool(2, async {
        for _ in 0..30 {
            let meet = |meeting: Arc<Barrier>| async move {
                usize::from(block_in_place(|| meeting.wait()).is_leader())
            };
            let meetings = std::iter::repeat_n(Arc::new(Barrier::new(12)), 12);
            let set: task::JoinSet<_> = meetings.map(meet).collect();
            assert_eq!(set.join_all().await.iter().sum::<usize>(), 1);
        }
    });
}

#[test]
fn a_wake_of_the_task_itself_survives_a_nested_wait() {
    on_pool(1, async {
        for wakes_inside in [false, true] {
            let mut is_first = true;
            std::future::poll_fn(|cx| {
                if !std::mem::take(&mut is_first) {
                    return std::task::Poll::Ready(());
                }
                let wake_if = |condition: bool| condition.then(|| cx.waker().wake_by_ref());
                wake_if(!wakes_inside);
                LocalRuntime::new().unwrap().block_on(async {
                    let waker = cx.waker().clone();
                    let inner = filch::spawn(async move { wakes_inside.then(|| waker.wake()) });
                    inner.await.unwrap();
                });
                filch::block_on(yield_now());
                std::task::Poll::Pending
            })
            .await;
        }
    });
}

#[test]
fn a_panic_in_a_wait_leaves_the_task_and_its_worker_as_they_were() {
    on_pool(1, async {
        let id = task::id();
        assert_panics("planted", || block_in_place(|| throw("planted")));
        assert_panics("planted", || filch::block_on(async { throw("planted") }));
        assert_eq!(task::id(), id);
        assert_eq!(filch::spawn(async { 7 }).join().unwrap(), 7);
    });
}

#[test]
fn past_the_cap_block_in_place_goes_ahead_and_the_other_waits_panic() {
    finishes(|| {
        let mut builder = Builder::new();
        let runtime = builder.worker_threads(1).max_blocking_threads(2).build();
        let runtime = runtime.unwrap();
        let block = || hold(|block| runtime.spawn(async { block_in_place(block) }));
        let blocked = [block(), block()];
        // Blocking jobs have a cap of their own.
        let _jobs = [(); 2].map(|()| hold(|block| runtime.spawn_blocking(block)));

        let in_place = runtime.spawn(async { block_in_place(|| 7) });
        assert_eq!(in_place.join().unwrap(), 7);
        let waiting = |wait: Wait| runtime.spawn(async move { wait(filch::spawn(async { 7 })) });
        for wait in WAITS {
            assert_contains(waiting(wait).join().unwrap_err(), "max_blocking_threads");
        }
        for (held, task) in blocked {
            drop(held);
            task.join().unwrap();
        }
        assert_eq!(WAITS.map(|wait| waiting(wait).join().unwrap()), [7; 3]);
    });
}

#[test]
fn waits_work_in_blocking_jobs_and_outside_tasks() {
    for wait in WAITS {
        let body = move || block_in_place(|| wait(filch::spawn(async { 7 })));
        assert_eq!(
            on_pool(1, async move { spawn_blocking(body).await }).unwrap(),
            7
        );
        assert_eq!(finishes(move || runtime(1).block_on(async { body() })), 7);
    }
}

#[test]
fn a_task_that_is_aborted_while_it_blocks_in_place_ends_at_its_next_await() {
    let runtime = runtime(1);
    let drops = Drops::default();
    let token = drops.token();
    let (returned, has_returned) = mpsc::channel();
    let (held, task) = hold(|block| {
        runtime.spawn(async move {
            block_in_place(block);
            returned.send(()).unwrap();
            (yield_now().await, token)
        })
    });
    task.abort();
    runtime.spawn(async {}).join().unwrap();
    assert_eq!(drops.count(), 0);
    drop(held);
    receive(&has_returned);
    assert!(task.join().is_err_and(|error| error.is_cancelled()));
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_task_that_blocks_again_and_again_keeps_one_stand_in_until_its_poll_ends() {
    use filch::task::{block_in_place, yield_now};

    super::on_pool(1, async {
        let worker = std::thread::current().id();
        let where_it_runs = || filch::spawn(async { std::thread::current().id() });
        for _ in 0..3 {
            (0..100).for_each(|_| block_in_place(|| ()));
            let child = where_it_runs();
            // The stand-in runs it, though this task does not say that it blocks.
            crate::support::eventually(|| child.is_finished());
            assert_ne!(child.await.unwrap(), worker);
            yield_now().await;
            while std::thread::current().id() != worker {
                yield_now().await;
            }
        }
    });
}

#[test]
fn a_stand_in_that_is_kept_between_two_calls_leaves_the_whole_cap_to_other_tasks() {
    for cap in [1, 8, 16] {
        finishes(move || {
            let mut builder = Builder::new();
            let runtime = builder.worker_threads(2).max_blocking_threads(cap).build();
            let runtime = runtime.unwrap();
            let _computing = hold(|compute| {
                runtime.spawn(async {
                    (0..3).for_each(|_| block_in_place(|| ()));
                    compute();
                })
            });
            let wait =
                |_| hold(|block| runtime.spawn(async { filch::block_on(async { block() }) }));
            for (held, task) in Vec::from_iter((0..cap).map(wait)) {
                drop(held);
                task.join().unwrap();
            }
        });
    }
}
