//! Scoped tasks borrow, and the scope ends only when nothing of theirs is left.

use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use filch::runtime::{Handle, Scope};
use filch::task::yield_now;
use filch::time::sleep;

use super::{assert_panics, on_pool, receive, throw};
use crate::support::{Drops, eventually, finishes, on_drop, runtime};

#[test]
fn tasks_borrow_and_run_in_parallel() {
    finishes(|| {
        let mut numbers = [1, 2, 3, 4, 5, 6];
        let meeting = &Barrier::new(3);
        let firsts = runtime(3).scope(|scope| {
            let tasks = Vec::from_iter(numbers.chunks_mut(2).map(|part| {
                scope.spawn(async move {
                    meeting.wait();
                    part.reverse();
                    &mut part[0]
                })
            }));
            Vec::from_iter(tasks.into_iter().map(|task| task.join().unwrap()))
        });
        firsts.into_iter().for_each(|first| *first *= 10);
        assert_eq!(numbers, [20, 1, 40, 3, 60, 5]);
    });
}

#[test]
fn scopes_nest_in_tasks_on_one_worker() {
    fn sum(numbers: &[u64]) -> u64 {
        if let [only] = numbers {
            return *only;
        }
        let (left, right) = numbers.split_at(numbers.len() / 2);
        Handle::current().scope(|scope| {
            let left = scope.spawn(async { sum(left) });
            let both = scope.spawn(async { sum(right) + left.await.unwrap() });
            both.join().unwrap()
        })
    }
    assert_eq!(on_pool(1, async { sum(&Vec::from_iter(1..=32)) }), 528);
}

#[test]
fn the_scope_waits_for_tasks_that_its_tasks_spawn() {
    fn fan_out<'scope>(scope: &'scope Scope<'scope, '_>, depth: u32, leaves: &'scope AtomicUsize) {
        scope.spawn(async move {
            yield_now().await;
            match depth {
                0 => _ = leaves.fetch_add(1, SeqCst),
                _ => (0..2).for_each(|_| fan_out(scope, depth - 1, leaves)),
            }
        });
    }
    finishes(|| {
        let runtime = runtime(2);
        for depth in (0..6).cycle().take(1000) {
            let leaves = AtomicUsize::new(0);
            runtime.scope(|scope| fan_out(scope, depth, &leaves));
            assert_eq!(leaves.into_inner(), 1 << depth);
        }
    });
}

#[test]
fn futures_and_outputs_are_gone_and_unjoined_panics_passed_on() {
    let fates = ["join", "drop", "drop late", "forget"];
    let panics = ["none", "body", "poll", "output"];
    for (fate, panic_in) in itertools::iproduct!(fates, panics) {
        println!("{fate}, {panic_in}");
        finishes(move || {
            let runtime = runtime(2);
            let drops = &Drops::default();
            // Slow, so that a scope which did not wait would be caught.
            let token = move || {
                (
                    on_drop(|| thread::sleep(Duration::from_millis(2))),
                    drops.token(),
                )
            };
            let panic_if = move |place| (place == panic_in).then(|| throw(place)).is_some();
            let run = || {
                runtime.scope(|scope| {
                    let in_future = token();
                    let task = scope.spawn(async move {
                        let _in_future = in_future;
                        sleep(Duration::from_millis(2)).await;
                        let output = token();
                        panic_if("poll");
                        (output, on_drop(move || _ = panic_if("output")))
                    });
                    match fate {
                        "join" => assert_eq!(task.join().is_err(), panic_in == "poll"),
                        "drop" => drop(task),
                        "drop late" => eventually(|| task.is_finished()),
                        _ => crate::support::forget(task),
                    }
                    panic_if("body");
                })
            };
            match (fate, panic_in) {
                (_, "none") | ("join", "poll") => run(),
                _ => assert_panics(panic_in, run),
            }
            assert_eq!(drops.count(), 2);
        });
    }
}

#[test]
fn shutdown_ends_a_scope_only_once_its_futures_are_dropped() {
    for in_task in [false, true] {
        finishes(move || {
            let runtime = runtime(2);
            let handle = runtime.handle().clone();
            let (spawned, has_spawned) = mpsc::channel();
            let body = move || {
                let drops = Drops::default();
                for _ in ["during shutdown", "after it"] {
                    handle.scope(|scope| {
                        let tasks = [drops.token(), drops.token()].map(|token| {
                            let slow = on_drop(|| thread::sleep(Duration::from_millis(2)));
                            let held = (slow, token);
                            scope.spawn(async { (pending::<()>().await, held).0 })
                        });
                        let _ = spawned.send(());
                        let [joined, _detached] = tasks;
                        assert!(joined.join().unwrap_err().is_cancelled());
                    });
                    assert_eq!(drops.count() % 2, 0);
                }
                drops.count()
            };
            let waiter = if in_task {
                let task = runtime.spawn(async move { body() });
                thread::spawn(|| task.join().unwrap())
            } else {
                thread::spawn(body)
            };
            receive(&has_spawned);
            drop(runtime);
            assert_eq!(waiter.join().unwrap(), 4);
        });
    }
}

#[test]
fn a_waker_that_outlives_the_scope_does_no_harm() {
    let runtime = runtime(1);
    let polls = AtomicUsize::new(0);
    let own_waker = std::future::poll_fn(|cx| {
        polls.fetch_add(1, SeqCst);
        std::task::Poll::Ready(cx.waker().clone())
    });
    runtime
        .scope(|scope| scope.spawn(own_waker).join())
        .unwrap()
        .wake();
    drop(runtime);
    assert_eq!(polls.into_inner(), 1);
}

#[test]
fn tasks_whose_ids_repeat_keep_their_own_results() {
    finishes(|| {
        let drops = AtomicUsize::new(0);
        let count = || {
            drops.fetch_add(1, SeqCst);
        };
        runtime(2).scope(|scope| {
            let [forgotten, dropped, joined] = [(); 3].map(|()| {
                let spawn = async { Some(scope.spawn(async { on_drop(&count) })) };
                filch::sim::run(0, spawn).unwrap().unwrap()
            });
            assert_eq!([forgotten.id(), dropped.id()], [joined.id(); 2]);
            crate::support::forget(forgotten);
            drop(dropped);
            assert!(joined.join().is_ok());
        });
        assert_eq!(drops.into_inner(), 3);
    });
}
