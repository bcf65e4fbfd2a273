//! A dump says what each task is doing and where it came from, whatever state the pool is in.

use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::Poll;

use filch::runtime::{Handle, LocalRuntime, TaskState};
use filch::task::{self, JoinSet, Priority, block_in_place, yield_now};

use super::{assert_contains, hold, hold_worker, receive};
use crate::support::{eventually, finishes, runtime};

#[test]
fn every_way_of_spawning_records_its_line() {
    let local = LocalRuntime::new().unwrap();
    let (handle, idle) = (local.handle(), pending::<()>);
    let entered = local.enter();
    let mut set = JoinSet::new();
    let named = task::Builder::new().name("named");
    let spawned = [
        (filch::spawn(idle()).id(), line!()),
        (task::spawn_local(idle()).id(), line!()),
        (local.spawn_local(idle()).id(), line!()),
        (handle.spawn(idle()).id(), line!()),
        (named.clone().spawn(idle()).id(), line!()),
        (named.spawn_on(idle(), handle).id(), line!()),
        (set.spawn(idle()).id(), line!()),
        (set.spawn_on(idle(), handle).id(), line!()),
        (set.spawn_local(idle()).id(), line!()),
    ];
    let (_collected, collected) = (JoinSet::from_iter([idle()]), line!());
    drop(entered);
    local.block_on(yield_now());
    let dump = handle.dump();
    let listed = Vec::from_iter(
        dump.tasks()
            .iter()
            .map(|task| (task.id(), task.location().line())),
    );
    assert_eq!(listed[..9], spawned);
    assert_eq!(listed[9].1, collected);
    assert!(
        dump.tasks()[..10]
            .iter()
            .all(|task| task.location().file() == file!()),
        "{dump}"
    );

    let pool = runtime(1);
    let own_line = || async { Handle::current().dump().tasks()[0].location().line() };
    let (task, line) = (pool.spawn(own_line()), line!());
    assert_eq!(task.join().unwrap(), line);
    pool.scope(|scope| {
        let (task, line) = (scope.spawn(own_line()), line!());
        assert_eq!(task.join().unwrap(), line);
    });
}

#[test]
fn it_shows_each_state_while_every_worker_is_stuck_and_polls_nothing() {
    finishes(|| {
        let runtime = runtime(1);
        let named = |name| task::Builder::new().name(name);
        let (polled, polls) = mpsc::channel();
        for (name, priority) in [("ready", Priority::High), ("waiting", Priority::Low)] {
            let polled = polled.clone();
            let future = poll_fn(move |cx| {
                let _ = polled.send((name, cx.waker().clone()));
                Poll::<()>::Pending
            });
            named(name)
                .priority(priority)
                .spawn_on(future, runtime.handle());
        }
        let wakers = [receive(&polls), receive(&polls)];
        let _finished = runtime.spawn(yield_now());
        eventually(|| _finished.is_finished());
        let _in_place = hold(|block| {
            named("in place").spawn_on(async { block_in_place(block) }, runtime.handle())
        });
        let _stuck = hold(|block| {
            let future = async {
                let _queued = [(); 3].map(|()| filch::spawn(async {}));
                block()
            };
            named("stuck").spawn_on(future, runtime.handle())
        });
        runtime.spawn(async {});
        wakers
            .iter()
            .filter(|(name, _)| *name == "ready")
            .for_each(|(_, waker)| waker.wake_by_ref());

        let dump = runtime.dump();
        let rows = dump
            .tasks()
            .iter()
            .map(|task| (task.name().unwrap(), task.state(), task.priority()));
        let expected = [
            ("ready", TaskState::Ready, Priority::High),
            ("waiting", TaskState::Waiting, Priority::Low),
            ("in place", TaskState::Running, Priority::Normal),
            ("stuck", TaskState::Running, Priority::Normal),
        ];
        assert_eq!(Vec::from_iter(rows), expected);
        assert_eq!(dump.not_started(), 4);
        assert!(polls.try_recv().is_err());
    });
}

#[test]
fn the_text_of_100_000_tasks_fits_a_screen_and_has_no_control_characters() {
    let runtime = runtime(2);
    for n in 0..100_000 {
        let task = task::Builder::new().name(format!("client {n}\n\u{1b}[2J\u{9b}"));
        task.spawn_on(pending::<()>(), runtime.handle());
    }
    let _held = hold_worker(runtime.handle());
    eventually(|| runtime.dump().tasks().len() == 100_001);
    let text = runtime.dump().to_string();
    assert_eq!(text.lines().count(), 3, "{text}");
    assert!(
        text.len() < 1000 && !text.replace('\n', "").contains(char::is_control),
        "{text}"
    );
    assert_contains(&text, "100000 tasks");
    assert_contains(&text, file!());
    assert_contains(&text, r"\n\u{1b}[2J");
}

#[test]
fn dumps_that_race_with_tasks_ending_list_each_task_at_most_once() {
    finishes(|| {
        let runtime = runtime(2);
        let resident = runtime.spawn(async {
            loop {
                yield_now().await;
            }
        });
        let is_listed = || {
            runtime
                .dump()
                .tasks()
                .iter()
                .any(|task| task.id() == resident.id())
        };
        eventually(is_listed);
        let (stop, rounds) = (
            Arc::new(AtomicBool::new(false)),
            Arc::new(AtomicUsize::new(0)),
        );
        let (stopped, counted) = (stop.clone(), rounds.clone());
        let churn = runtime.spawn(async move {
            while !stopped.load(SeqCst) {
                let named = || task::Builder::new().name(String::from("brief"));
                let tasks = [named().spawn(async {}), named().spawn(yield_now())];
                futures::future::try_join_all(tasks).await.unwrap();
                counted.fetch_add(1, SeqCst);
            }
        });
        let mut dumps = 0;
        while dumps < 5000 || rounds.load(SeqCst) < 5000 {
            let dump = runtime.dump();
            let ids = Vec::from_iter(dump.tasks().iter().map(|task| task.id()));
            assert!(itertools::Itertools::all_unique(&mut ids.iter()), "{dump}");
            assert!(ids.contains(&resident.id()), "{dump}");
            assert!(
                dump.tasks()
                    .iter()
                    .all(|task| task.name().is_none_or(|name| name == "brief"))
            );
            dumps += 1;
        }
        stop.store(true, SeqCst);
        churn.join().unwrap();
        let handle = runtime.handle().clone();
        drop(runtime);
        assert_eq!(
            (handle.dump().tasks().len(), handle.dump().not_started()),
            (0, 0)
        );
    });
}

#[test]
fn a_running_task_is_not_taken_for_an_earlier_one_with_the_same_id() {
    // Ids repeat only between simulations.
    fn in_simulation<T>(spawn: impl FnOnce() -> T) -> T {
        filch::sim::run(0, async { spawn() }).unwrap()
    }
    let runtime = runtime(1);
    let named = task::Builder::new().name("earlier");
    let earlier = in_simulation(|| named.spawn_on(async {}, runtime.handle()));
    let id = earlier.id();
    earlier.join().unwrap();
    let _held = hold(|block| in_simulation(|| runtime.spawn(async { block() })));
    let dump = runtime.dump();
    assert_eq!((dump.tasks()[0].id(), dump.tasks()[0].name()), (id, None));
}
