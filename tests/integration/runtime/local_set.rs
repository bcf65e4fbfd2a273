//! A `LocalSet` keeps its tasks on its thread, beside any runtime.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use filch::runtime::{Builder, Handle, LocalOptions, LocalRuntime};
use filch::task::{JoinSet, LocalSet, spawn_local, yield_now};

use super::{assert_panics, receive};
use crate::support::{finishes, on_drop, runtime};

#[test]
fn tasks_run_in_order_and_only_while_the_set_is_polled() {
    finishes(|| {
        let (runtime, set, log) = (
            runtime(1),
            LocalSet::new(),
            Rc::new(RefCell::new(Vec::new())),
        );
        let note = |n| {
            let log = log.clone();
            async move {
                yield_now().await;
                log.borrow_mut().push(n);
            }
        };
        let mut joined = JoinSet::new();
        set.spawn_local(note(0));
        joined.spawn_local_on(note(1), &set);
        drop((set.enter(), spawn_local(note(2))));
        assert_panics("LocalSet", || spawn_local(async {}));
        runtime.block_on(yield_now());
        assert!(log.borrow().is_empty());
        set.block_on(&runtime, joined.join_all());
        let last = note(3);
        set.spawn_local(async {
            filch::time::sleep(Duration::from_millis(1)).await;
            spawn_local(last);
        });
        runtime.block_on(set);
        assert_eq!(*log.borrow(), [0, 1, 2, 3]);
    });
}

#[test]
fn a_busy_task_lets_the_main_future_and_timers_run() {
    finishes(|| {
        let set = LocalSet::new();
        set.spawn_local(async {
            loop {
                yield_now().await;
            }
        });
        LocalRuntime::new()
            .unwrap()
            .block_on(set.run_until(filch::time::sleep(Duration::from_millis(2))));
    });
}

#[test]
fn dropping_the_set_drops_its_tasks_here_whatever_other_threads_do() {
    finishes(|| {
        for _ in 0..200 {
            let (set, (dropped, drops)) = (LocalSet::new(), mpsc::channel());
            let waiter = || {
                let dropped = dropped.clone();
                let local_only = Rc::new(on_drop(move || {
                    dropped.send(thread::current().id()).unwrap()
                }));
                set.spawn_local(async { (pending::<()>().await, local_only).0 })
            };
            let suspended = waiter();
            filch::block_on(set.run_until(yield_now()));
            let (unstarted, abort) = (waiter(), suspended.abort_handle());
            let meddler = thread::spawn(move || abort.abort());
            drop(set);
            assert_eq!(
                Vec::from_iter(drops.try_iter()),
                [thread::current().id(); 2]
            );
            assert!(
                [suspended, unstarted]
                    .into_iter()
                    .all(|task| task.join().unwrap_err().is_cancelled())
            );
            meddler.join().unwrap();
        }
    });
}

#[test]
fn dumps_and_stall_reports_name_the_sets_tasks() {
    finishes(|| {
        let (report, reports) = mpsc::channel();
        let mut builder = Builder::new();
        builder.on_stall(Duration::from_millis(20), move |stall| {
            _ = report.send(stall.task().id())
        });
        let set = LocalSet::new();
        let waiting = set.spawn_local(pending::<()>());
        let blocker = set.spawn_local(async move {
            while receive(&reports) != filch::task::id() {}
            Vec::from_iter(
                Handle::current()
                    .dump()
                    .tasks()
                    .iter()
                    .filter(|task| task.kind() == filch::runtime::TaskKind::Task)
                    .map(|task| task.id()),
            )
        });
        let expected = [waiting.id(), blocker.id()];
        let runtime = builder.build_local(LocalOptions::default()).unwrap();
        assert_eq!(runtime.block_on(set.run_until(blocker)).unwrap(), expected);
    });
}
