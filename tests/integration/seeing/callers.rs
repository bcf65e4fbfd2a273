//! A dump lists blocking jobs and calls of `block_on` beside the tasks, each with its age.

use std::future::pending;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use filch::runtime::{Builder, Dump, Handle, Runtime, Stall, TaskKind, TaskState, WaitKind};
use filch::sync::oneshot;
use filch::task::{self, block_in_place};
use filch::{select, spawn};

use super::{assert_has, dump_when, find, leak, mutexes, nest};
use crate::support::{finishes, in_child_process, runtime};

fn both_flavours() -> [Runtime; 2] {
    [
        runtime(1),
        Builder::new_current_thread().enable_all().build().unwrap(),
    ]
}

fn all_wait(dump: &Dump, count: usize) -> bool {
    dump.tasks().len() == count
        && dump
            .tasks()
            .iter()
            .all(|task| task.state() == TaskState::Waiting)
}

#[test]
fn a_hang_in_block_on_has_its_line_and_its_wait_until_it_returns() {
    for runtime in both_flavours() {
        let (reply, receiver) = oneshot::channel::<()>();
        thread::scope(|scope| {
            let _caller = scope.spawn(|| runtime.block_on(async { _ = receiver.await }));
            let line = line!() - 1;
            let dump = dump_when(runtime.handle(), |dump| all_wait(dump, 1));
            drop(reply);
            let (call, text) = (&dump.tasks()[0], dump.to_string());
            let wait = call.waiting_for().unwrap();
            assert_eq!(
                (call.kind(), call.location().line()),
                (TaskKind::BlockOn, line)
            );
            assert_eq!(
                (wait.kind(), wait.location().unwrap().line()),
                (WaitKind::Channel, line)
            );
            assert!(
                text.starts_with("0 tasks, 1 block_on (1 waiting), and 0"),
                "{text}"
            );
        });
        assert!(runtime.dump().tasks().is_empty());
    }
}

#[test]
fn the_future_of_a_block_on_is_still_no_task_and_a_panic_ends_its_entry() {
    for runtime in both_flavours() {
        runtime.block_on(async {
            assert_eq!(task::try_id(), None);
            let dump = Handle::current().dump();
            let rows = Vec::from_iter(dump.tasks().iter().map(|task| (task.kind(), task.state())));
            assert_eq!(rows, [(TaskKind::BlockOn, TaskState::Running)]);
            // With the feature `taskdump` this is a new dump, during which the call may be waiting.
            let kinds = Vec::from_iter(dump.await.tasks().iter().map(|task| task.kind()));
            assert_eq!(kinds, [TaskKind::BlockOn]);
        });
        let throw = || runtime.block_on(async { std::panic::resume_unwind(Box::new(())) });
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(throw)).is_err());
        assert!(runtime.dump().tasks().is_empty());
    }
}

#[test]
fn a_block_on_inside_a_task_keeps_that_tasks_id() {
    let runtime = runtime(1);
    let task = runtime.spawn(async { [filch::block_on(async { task::id() }), task::id()] });
    assert_eq!([task.id(); 2], task.join().unwrap());
}

#[test]
fn a_block_on_outside_any_runtime_is_listed_by_the_default_one() {
    in_child_process(&[], || {
        let other = runtime(1);
        filch::block_on(async {
            let default = spawn(async { Handle::current() }).await.unwrap();
            assert_eq!(
                default.dump().tasks().last().unwrap().kind(),
                TaskKind::BlockOn
            );
            assert!(other.dump().tasks().is_empty());
        });
    });
}

#[test]
fn a_cycle_through_block_on_is_certain_unless_something_else_can_wake_it() {
    // The threads of a certain deadlock never end.
    in_child_process(&[], || {
        for (runtime, has_way_out) in both_flavours()
            .into_iter()
            .map(|it| (it, false))
            .chain([(runtime(1), true)])
        {
            let (runtime, [a]) = (leak(runtime), mutexes());
            let (_never, other_library) = futures::channel::oneshot::channel::<()>();
            thread::spawn(move || {
                runtime.block_on(nest(a.lock(), async {
                    select! { _ = spawn(async { drop(a.lock().await) }) => {} _ = other_library, if has_way_out => {} }
                }))
            });
            let dump = dump_when(runtime.handle(), |dump| {
                dump.to_string().contains("deadlock")
            });
            let cycles = if has_way_out {
                dump.possible_deadlocks()
            } else {
                dump.deadlocks()
            };
            let [child, call] = dump.tasks() else {
                panic!("{dump}")
            };
            assert_eq!(cycles, [[child.id(), call.id()]], "{dump}");
            assert_has(
                &dump.to_string(),
                &format!("held by block_on {}", call.id()),
            );
        }
    });
}

#[test]
fn jobs_are_listed_while_they_run_wait_or_queue() {
    let runtime = Builder::new()
        .worker_threads(1)
        .max_blocking_threads(2)
        .build()
        .unwrap();
    let ((release, held), [a]) = (mpsc::sync_channel(0), mutexes());
    let holder = runtime.spawn_blocking(move || _ = (a.blocking_lock(), held.iter().count()));
    let line = line!() - 1;
    // This returns once the job has its guard. The lock is taken sooner, while the job may still be in its wait.
    release.send(()).unwrap();
    let waiter = runtime.spawn_blocking(|| drop(a.blocking_lock()));
    let queued = Vec::from_iter((0..2000).map(|_| runtime.spawn_blocking(|| {}).id()));
    let dump = dump_when(runtime.handle(), |dump| {
        dump.tasks().iter().any(|job| !job.waits().is_empty())
    });
    drop(release);

    assert!(
        dump.tasks()
            .iter()
            .all(|job| job.kind() == TaskKind::Blocking)
    );
    let states = Vec::from_iter(dump.tasks().iter().map(|job| (job.id(), job.state())));
    assert_eq!(
        states[..2],
        [
            (holder.id(), TaskState::Running),
            (waiter.id(), TaskState::Waiting)
        ]
    );
    assert!(
        states[2..]
            .iter()
            .copied()
            .eq(queued.into_iter().map(|id| (id, TaskState::Ready)))
    );
    assert_eq!(
        (dump.tasks()[0].location().line(), dump.not_started()),
        (line, 0)
    );
    let wait = dump.tasks()[1].waits()[0].to_string();
    assert_has(
        &wait,
        &format!("held by task {} (taken at {}:{line}:", holder.id(), file!()),
    );
}

#[test]
fn an_age_counts_from_the_spawn_on_any_kind_of_thread() {
    const PAUSE: Duration = Duration::from_millis(100);
    const STEP: Duration = Duration::from_millis(2);
    let runtime = runtime(2);
    let endless = || (Instant::now(), spawn(pending::<()>()).id(), Instant::now());
    // A thread's own reading of the clock would be a pause old.
    let after_pause = move || {
        thread::sleep(PAUSE);
        endless()
    };
    let _entered = runtime.enter();
    let in_task = async move {
        filch::time::sleep(PAUSE).await;
        endless()
    };
    let before_task = Instant::now() + PAUSE;
    let (_, by_task, after_task) = spawn(in_task).join().unwrap();
    let spawned = [
        (before_task, by_task, after_task),
        after_pause(),
        runtime.block_on(async { after_pause() }),
        runtime.spawn_blocking(after_pause).join().unwrap(),
        spawn(async move { block_in_place(after_pause) })
            .join()
            .unwrap(),
    ];
    dump_when(runtime.handle(), |dump| all_wait(dump, spawned.len()));
    let (start, dump, end) = (Instant::now(), runtime.dump(), Instant::now());
    for (before, id, after) in spawned {
        let age = find(&dump, id).age();
        assert!(
            start - after <= age + STEP && age <= end - before + STEP,
            "{id}: {age:?} in {dump}"
        );
    }
}

#[test]
fn a_block_on_that_blocks_is_a_stall_unless_it_says_so() {
    const THRESHOLD: Duration = Duration::from_millis(100);
    finishes(|| {
        let (report, reports) = mpsc::channel();
        let mut builder = Builder::new();
        builder.on_stall(THRESHOLD, move |stall| _ = report.send(stall.clone()));
        let (runtime, (reply, receiver)) = (builder.build().unwrap(), oneshot::channel::<()>());
        let blocks_and_waits = async {
            block_in_place(|| thread::sleep(3 * THRESHOLD));
            _ = receiver.await;
        };
        let start = Instant::now();
        thread::scope(|scope| {
            scope.spawn(|| runtime.block_on(blocks_and_waits));
            dump_when(runtime.handle(), |dump| all_wait(dump, 1));
            thread::sleep(3 * THRESHOLD);
            drop(reply);
        });
        // For so long at most that call was preempted in a poll, which is a true stall.
        let rest = start.elapsed() - 6 * THRESHOLD;
        let line = line!() + 2;
        let counts = |it: &Stall| it.task().location().line() == line || it.elapsed() > rest;
        let stall = runtime.block_on(async { reports.iter().find(counts).unwrap() });
        assert_eq!(
            (stall.task().kind(), stall.task().location().line()),
            (TaskKind::BlockOn, line)
        );
        assert_has(&stall.to_string(), "has held its thread for");
    });
}

#[test]
fn a_dump_is_a_future_that_block_on_and_spawn_take() {
    for runtime in both_flavours() {
        let stuck = runtime.spawn(pending::<()>());
        runtime.block_on(async {
            while runtime.dump().not_started() > 0 {
                task::yield_now().await;
            }
        });
        dump_when(runtime.handle(), |dump| all_wait(dump, 1));
        find(&runtime.block_on(runtime.handle().dump()), stuck.id());
        let spawned = runtime.spawn(runtime.handle().dump());
        find(&runtime.block_on(spawned).unwrap(), stuck.id());
    }
}
