//! Seeing why a program hangs.

mod deadlocks;
#[cfg(target_os = "linux")]
mod stacks;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod stall_stacks;
mod timeline;
mod waits;

use filch::runtime::{Dump, LocalRuntime, TaskInfo};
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
    });
    runtime.handle().dump()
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
