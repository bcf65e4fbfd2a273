//! The blocking pool grows on demand, keeps to its cap, and shrinks when idle.

use std::collections::HashSet;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use filch::runtime::{Builder, Runtime};

use super::{hold, throw};
use crate::support::{Drops, eventually, finishes};

fn pool(cap: usize, keep_alive: Duration) -> Runtime {
    let mut builder = Builder::new();
    builder.worker_threads(1).max_blocking_threads(cap);
    builder.thread_keep_alive(keep_alive).build().unwrap()
}

#[test]
fn jobs_that_must_meet_always_run_at_once() {
    // The short keep-alives make threads end just as they are called.
    let keep_alives = [Duration::MAX, Duration::from_micros(50), Duration::ZERO];
    for (jobs, keep_alive) in itertools::iproduct!([2, 5], keep_alives) {
        finishes(move || {
            for _ in 0..30 {
                let runtime = pool(jobs, keep_alive);
                runtime.spawn_blocking(|| ()).join().unwrap();
                for _ in 0..10 {
                    let meet =
                        |meeting: Arc<Barrier>| runtime.spawn_blocking(move || meeting.wait());
                    let meetings = std::iter::repeat_n(Arc::new(Barrier::new(jobs)), jobs);
                    for job in Vec::from_iter(meetings.map(meet)) {
                        job.join().unwrap();
                    }
                }
            }
        });
    }
}

#[test]
fn jobs_past_the_cap_wait_their_turn_and_can_be_aborted_meanwhile() {
    let runtime = pool(1, Duration::MAX);
    let (held, running) = hold(|block| runtime.spawn_blocking(block));
    let (ran, order) = mpsc::channel();
    let drops = Drops::default();
    let jobs = [0, 1, 2, 3].map(|n| {
        let (ran, token) = (ran.clone(), drops.token());
        runtime.spawn_blocking(move || ran.send((n, token)).unwrap())
    });
    let metrics = runtime.metrics();
    assert_eq!(
        (
            metrics.num_blocking_threads(),
            metrics.blocking_queue_depth()
        ),
        (1, 4)
    );
    running.abort();
    jobs[2].abort();
    drop(held);
    assert!(running.join().is_ok(), "a job that has started runs on");
    assert_eq!(
        jobs.map(|job| job.join().is_ok()),
        [true, true, false, true]
    );
    assert_eq!(Vec::from_iter(order.try_iter().map(|(n, _)| n)), [0, 1, 3]);
    assert_eq!(drops.count(), 4);
}

#[test]
fn an_idle_thread_is_reused_even_after_a_panic() {
    let runtime = pool(8, Duration::MAX);
    let metrics = runtime.metrics();
    assert_eq!(metrics.num_blocking_threads(), 0);
    let mut threads = HashSet::new();
    for _ in 0..10 {
        assert!(runtime.spawn_blocking(|| throw("planted")).join().is_err());
        eventually(|| metrics.num_idle_blocking_threads() == 1);
        threads.insert(
            runtime
                .spawn_blocking(|| thread::current().id())
                .join()
                .unwrap(),
        );
        eventually(|| metrics.num_idle_blocking_threads() == 1);
    }
    assert_eq!(threads.len(), 1);
}

#[test]
fn the_pool_shrinks_when_idle_and_grows_again() {
    let runtime = pool(8, Duration::from_millis(5));
    for _ in 0..3 {
        let held = [(); 6].map(|()| hold(|block| runtime.spawn_blocking(block)));
        assert_eq!(runtime.metrics().num_blocking_threads(), 6);
        drop(held);
        eventually(|| runtime.metrics().num_blocking_threads() == 0);
    }
}

#[test]
fn a_job_spawns_onto_its_own_runtime() {
    let runtime = pool(1, Duration::MAX);
    let worker = runtime.spawn(async { thread::current().id() }).join();
    let job = runtime.spawn_blocking(|| filch::spawn(async { thread::current().id() }).join());
    assert_eq!(job.join().unwrap().unwrap(), worker.unwrap());
}
