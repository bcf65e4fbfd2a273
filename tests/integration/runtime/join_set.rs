//! A `JoinSet` gives each result once, in the order in which the tasks end.

use std::future::pending;

use filch::sync::oneshot;
use filch::task::{JoinSet, yield_now};
use futures::FutureExt;

use super::memory::live_bytes;
use super::{assert_panics, on_each_runtime, throw};
use crate::support::{Drops, eventually, in_child_process, runtime};

#[test]
fn results_come_in_the_order_of_ending() {
    let runtime = runtime(2);
    let mut set = JoinSet::new();
    let mut tasks = Vec::from_iter((0..20).map(|n| {
        let (end, ended) = oneshot::channel::<()>();
        (
            n,
            end,
            set.spawn_on(ended.map(move |_| n), runtime.handle()),
        )
    }));
    fastrand::Rng::with_seed(1).shuffle(&mut tasks);
    for (n, end, task) in tasks {
        assert!(set.try_join_next().is_none());
        assert!(set.join_next().now_or_never().is_none());
        drop(end);
        let next = runtime.block_on(set.join_next_with_id());
        assert_eq!(next.unwrap().unwrap(), (task.id(), n));
    }
    assert!(set.is_empty() && runtime.block_on(set.join_next()).is_none());
}

#[test]
fn outputs_panics_and_aborts_are_each_reported_once() {
    on_each_runtime(|| async {
        let mut set = JoinSet::new();
        for _ in 0..300 {
            set.spawn(yield_now());
            set.spawn_blocking(|| ());
            set.spawn(async { throw("planted") });
            set.spawn(pending()).abort();
        }
        assert_eq!(set.len(), 1200);
        let mut counts = [0; 3];
        while let Some(result) = set.join_next().await {
            counts[result.map_or_else(|error| 1 + usize::from(error.is_panic()), |()| 0)] += 1;
        }
        assert_eq!(counts, [600, 300, 300]);
    });
}

#[test]
fn dropping_aborting_and_shutting_down_cancel_every_task() {
    let runtime = runtime(2);
    let _entered = runtime.enter();
    for way in ["drop", "abort_all", "shutdown"] {
        let drops = Drops::default();
        let waiter = |_| {
            let token = drops.token();
            async move { (pending::<()>().await, token) }
        };
        let mut set: JoinSet<_> = (0..100).map(waiter).collect();
        match way {
            "drop" => drop(set),
            "abort_all" => {
                set.abort_all();
                assert_eq!(set.len(), 100);
                while let Some(result) = runtime.block_on(set.join_next()) {
                    assert!(result.is_err_and(|error| error.is_cancelled()));
                }
            }
            _ => {
                runtime.block_on(set.shutdown());
                assert_eq!((set.len(), drops.count()), (0, 100));
            }
        }
        eventually(|| drops.count() == 100);
    }
}

#[test]
fn detached_tasks_run_on_and_are_not_mistaken_for_new_ones() {
    on_each_runtime(|| async {
        let mut set = JoinSet::new();
        let ((go, may_go), (ran, has_run)) = (oneshot::channel::<()>(), oneshot::channel());
        set.spawn(may_go.map(|_| ran.send(()).map_or("failed", |()| "old")));
        set.detach_all();
        set.spawn(has_run.map(|sent| sent.map_or("the old one was aborted", |()| "new")));
        drop(go);
        assert_eq!(set.join_all().await, ["new"]);
    });
}

#[test]
fn join_all_passes_on_a_panic() {
    let runtime = runtime(2);
    let mut set = JoinSet::<()>::new();
    set.spawn_on(pending(), runtime.handle());
    set.spawn_on(async { throw("planted") }, runtime.handle());
    assert_panics("planted", || runtime.block_on(set.join_all()));
    eventually(|| runtime.metrics().num_alive_tasks() == 0);
}

#[test]
fn tasks_are_aborted_in_the_order_in_which_they_were_added() {
    let runtime = filch::runtime::LocalRuntime::new().unwrap();
    runtime.block_on(async {
        let (mut set, mut waiting) = (JoinSet::new(), Vec::new());
        // Tasks that are joined leave gaps, which later ones must not fill.
        for _ in 0..50 {
            (0..3).for_each(|_| _ = set.spawn(async {}));
            waiting.push(set.spawn(pending()).id());
            for _ in 0..3 {
                set.join_next().await.unwrap().unwrap();
            }
        }
        yield_now().await;
        set.abort_all();
        for id in waiting {
            assert_eq!(set.join_next().await.unwrap().unwrap_err().id(), id);
        }
    });
}

#[test]
fn a_set_gives_back_the_memory_of_tasks_that_were_joined() {
    const TASKS: usize = 200_000;
    in_child_process(&[], || {
        let runtime = filch::runtime::LocalRuntime::new().unwrap();
        for survivors in [0, 1] {
            let mut set = JoinSet::new();
            runtime.block_on(async {
                (0..TASKS).for_each(|_| _ = set.spawn(async {}));
                let last = set.spawn(async move {
                    if survivors == 1 {
                        pending::<()>().await;
                    }
                });
                while survivors == 0 && !last.is_finished() {
                    yield_now().await;
                }
                while set.len() > survivors {
                    set.join_next().await.unwrap().unwrap();
                }
            });
            let with_set = live_bytes();
            drop(set);
            let kept = with_set.saturating_sub(live_bytes());
            assert!(kept < 64 * 1024, "{kept} bytes");
        }
    });
}
