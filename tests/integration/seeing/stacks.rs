//! Stacks name the functions that a task is suspended in.

use std::sync::mpsc;
use std::time::Duration;

use filch::runtime::{Builder, Handle, LocalRuntime, TaskState};
use futures::channel::oneshot;

use super::{assert_has, find};
use crate::support::{PATIENCE, eventually, finishes, in_child_process, runtime};

const IN_HANDLER: u32 = line!() + 4;
const IN_QUERY: u32 = IN_HANDLER + 4;

async fn handler(reply: oneshot::Receiver<u32>) -> u32 {
    query(reply).await + 1
}

async fn query(reply: oneshot::Receiver<u32>) -> u32 {
    reply.await.unwrap()
}

#[test]
fn suspended_tasks_show_their_chain_once_and_keep_their_results() {
    let runtime = runtime(2);
    let (replies, tasks): (Vec<_>, Vec<_>) = (0..100)
        .map(|_| oneshot::channel())
        .map(|(reply, receiver)| (reply, runtime.spawn(handler(receiver))))
        .unzip();
    eventually(|| {
        runtime
            .dump()
            .tasks()
            .iter()
            .filter(|task| task.state() == TaskState::Waiting)
            .count()
            == 100
    });
    assert_eq!(runtime.dump().tasks()[0].stack(), None);

    let dump = runtime.dump_with_stacks(PATIENCE);
    assert!(dump.tasks().iter().all(|task| task.stack().is_some()));
    let stack = find(&dump, tasks[0].id()).stack().unwrap();
    let ours = Vec::from_iter(
        stack
            .lines()
            .filter(|frame| frame.contains("seeing/stacks.rs")),
    );
    assert!(
        matches!(ours[..], [inner, outer] if inner.ends_with(&format!(":{IN_QUERY}")) && outer.ends_with(&format!(":{IN_HANDLER}"))),
        "{stack}"
    );
    assert!(
        !stack.contains("crates/core") && !stack.contains("core/src/"),
        "{stack}"
    );
    assert_eq!(dump.to_string().matches(ours[0]).count(), 1, "{dump}");

    replies.into_iter().for_each(|reply| reply.send(1).unwrap());
    assert!(tasks.into_iter().all(|task| task.join().unwrap() == 2));
}

#[test]
fn it_returns_within_its_limit_while_the_worker_is_stuck() {
    finishes(|| {
        let runtime = runtime(1);
        let (_reply, receiver) = oneshot::channel();
        let waiting = runtime.spawn(handler(receiver));
        let (_release, held) = mpsc::channel::<()>();
        runtime.spawn(async move { held.recv() });
        eventually(
            || matches!(runtime.dump().tasks(), [_, stuck] if stuck.state() == TaskState::Running),
        );
        let dump = runtime.dump_with_stacks(Duration::from_millis(20));
        assert_eq!(find(&dump, waiting.id()).stack(), None);
    });
}

#[test]
fn a_task_that_waits_in_two_places_has_two_chains_and_keeps_its_waits() {
    let runtime = runtime(1);
    let (_reply, receiver) = oneshot::channel();
    let task = runtime.spawn(async { filch::time::timeout(PATIENCE * 2, handler(receiver)).await });
    let waits = || {
        runtime
            .dump()
            .tasks()
            .first()
            .map_or(0, |task| task.waits().len())
    };
    eventually(|| waits() == 1);
    let dump = runtime.dump_with_stacks(PATIENCE);
    let stack = find(&dump, task.id()).stack().unwrap();
    let chains = Vec::from_iter(stack.split("\nand\n").map(|chain| chain.lines().count()));
    assert!(matches!(chains[..], [query, 1] if query >= 3), "{stack}");
    assert_has(&format!("{dump:#}"), &stack.replace('\n', "\n      "));
    eventually(|| waits() == 1);
}

#[test]
fn a_task_takes_the_others_stacks_on_a_pool_of_one_and_none_on_its_only_thread() {
    async fn has_stack() -> bool {
        let (_reply, receiver) = oneshot::channel();
        let other = filch::task::AbortOnDrop::new(filch::spawn(handler(receiver)));
        filch::task::yield_now().await;
        let dump = Handle::current().dump_with_stacks(Duration::MAX);
        find(&dump, other.id()).stack().is_some()
    }
    finishes(|| {
        assert!(runtime(1).spawn(has_stack()).join().unwrap());
        assert!(!LocalRuntime::new().unwrap().block_on(has_stack()));
    });
}

#[test]
fn the_dump_signal_prints_stacks() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;
    let mut command = crate::support::as_child_process(|| {
        let runtime = runtime(1);
        let (_reply, receiver) = oneshot::channel();
        runtime.spawn(handler(receiver));
        runtime.spawn(async {}).join().unwrap();
        // SAFETY: the runtime has a handler for it.
        unsafe { libc::raise(libc::SIGUSR1) };
        _ = std::io::stdin().read_line(&mut String::new());
    });
    command
        .env("FILCH_DUMP_SIGNAL", " sigusr1 ")
        .stdin(Stdio::piped());
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with(&format!("stacks.rs:{IN_QUERY}"))));
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_bad_dump_signal_is_refused() {
    in_child_process(&[("FILCH_DUMP_SIGNAL", "KILL")], || {
        let error = Builder::new().build().unwrap_err().to_string();
        assert_has(&error, "FILCH_DUMP_SIGNAL must be one of USR1");
    });
}

#[test]
fn the_future_of_a_block_on_shows_its_chain_and_keeps_its_result() {
    for runtime in [runtime(1), Builder::new_current_thread().build().unwrap()] {
        let (reply, receiver) = oneshot::channel();
        std::thread::scope(|scope| {
            let caller = scope.spawn(|| runtime.block_on(handler(receiver)));
            eventually(
                || matches!(runtime.dump().tasks(), [call] if call.state() == TaskState::Waiting),
            );
            let dump = runtime.dump_with_stacks(PATIENCE);
            reply.send(1).unwrap();
            let stack = dump.tasks()[0].stack().unwrap();
            assert_has(stack, &format!("stacks.rs:{IN_QUERY}\n"));
            assert!(
                stack.ends_with(&format!("stacks.rs:{IN_HANDLER}")),
                "{stack}"
            );
            assert_eq!(caller.join().unwrap(), 2);
        });
    }
}

#[test]
fn a_task_that_only_yields_shows_where() {
    const LINE: u32 = line!() + 3;
    async fn spin() {
        loop {
            filch::task::yield_now().await;
        }
    }
    let runtime = runtime(1);
    // One of the two is always queued, and so is not seen on its thread.
    let _tasks = [runtime.spawn(spin()), runtime.spawn(spin())];
    eventually(|| {
        let dump = runtime.dump_with_stacks(PATIENCE);
        let mut ready = dump
            .tasks()
            .iter()
            .filter(|task| task.state() == TaskState::Ready);
        ready.any(|task| {
            task.stack()
                .is_some_and(|stack| stack.contains(&format!("stacks.rs:{LINE}")))
        })
    });
}

#[test]
fn the_stack_of_the_task_that_takes_the_dump_starts_at_that_call() {
    let runtime = runtime(1);
    let task = runtime.spawn(async { (Handle::current().dump_with_stacks(PATIENCE), line!()) });
    let (dump, line) = task.join().unwrap();
    let stack = dump.tasks()[0].stack().unwrap();
    assert!(
        stack
            .lines()
            .next()
            .unwrap()
            .ends_with(&format!("stacks.rs:{line}")),
        "{stack}"
    );
}
