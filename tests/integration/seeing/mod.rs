//! Seeing why a program hangs.

mod callers;
mod channels;
mod deadlocks;
mod false_alarms;
mod json;
mod moved_guards;
#[cfg(target_os = "linux")]
mod stacks;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod stall_stacks;
mod timeline;
mod waits;

use filch::runtime::{Dump, Handle, LocalRuntime, TaskInfo};
use filch::sync::Mutex;
use filch::task::{Id, yield_now};

/// Runs `start`, and then its tasks until they all wait.
fn settled<T>(start: impl FnOnce() -> T) -> (LocalRuntime, T) {
    let runtime = LocalRuntime::new().unwrap();
    let started = runtime.block_on(async { start() });
    settle(&runtime);
    (runtime, started)
}

fn settle(runtime: &LocalRuntime) -> Dump {
    runtime.block_on(async {
        for _ in 0..20 {
            yield_now().await;
        }
        // A yield lets only so many tasks run.
        let metrics = runtime.metrics();
        while metrics.global_queue_depth() + metrics.worker_local_queue_depth(0) > 0 {
            yield_now().await;
        }
    });
    runtime.handle().dump()
}

fn dump_of<T>(start: impl FnOnce() -> T) -> (Dump, T) {
    let (runtime, started) = settled(start);
    (settle(&runtime), started)
}

/// The first dump that is `wanted`.
#[track_caller]
fn dump_when(runtime: &Handle, wanted: impl Fn(&Dump) -> bool) -> Dump {
    let mut found = None;
    crate::support::eventually(|| wanted(found.insert(runtime.dump())));
    found.unwrap()
}

fn mutexes<const N: usize>() -> [&'static Mutex<()>; N] {
    [(); N].map(|()| leak(Mutex::new(())))
}

/// Holds the first, and then waits for the second.
async fn nest<G>(first: impl Future<Output = G>, second: impl Future) {
    let _held = first.await;
    yield_now().await;
    second.await;
}

#[track_caller]
fn assert_possible(dump: &Dump, doubt: &str) {
    let text = dump.to_string();
    assert!(
        dump.deadlocks().is_empty() && text.starts_with("possible deadlock"),
        "{text}"
    );
    assert_has(text.lines().next().unwrap(), doubt);
}

#[track_caller]
fn find(dump: &Dump, id: Id) -> &TaskInfo {
    let found = dump.tasks().iter().find(|task| task.id() == id);
    found.unwrap_or_else(|| panic!("no task {id} in {dump}"))
}

fn leak<T>(value: T) -> &'static T {
    let value = &*Box::leak(Box::new(value));
    crate::support::forget(value);
    value
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
