//! Tasks and the runtimes that run them, and the fixtures that these tests share.

mod blocking_pool;
mod budget;
mod default_runtime;
mod differential;
mod dumps;
mod examples;
mod fairness;
mod hooks;
mod instruments;
mod join_set;
mod large_futures;
mod lifecycle;
mod local;
mod local_set;
pub(crate) mod memory;
mod metrics;
mod one_thread;
mod order;
mod priorities;
mod reentrancy;
mod scope;
mod settings;
mod shutdown;
mod stalls;
mod timer_homes;
mod under_load;
mod waiting_in_tasks;
mod wakes;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};

use filch::runtime::{Handle, LocalRuntime};

use crate::support::{PATIENCE, finishes, runtime};

/// Runs a new future as a task on one worker, on three, and on a `LocalRuntime`.
fn on_each_runtime<F: Future<Output = ()> + Send + 'static>(make: fn() -> F) {
    for workers in [1, 3] {
        on_pool(workers, make());
    }
    finishes(move || {
        let local = LocalRuntime::new().unwrap();
        local.block_on(local.spawn_local(make())).unwrap();
    });
}

/// Runs `future` as a task of a new pool, and fails if it hangs.
fn on_pool<T: Send + 'static>(
    workers: usize,
    future: impl Future<Output = T> + Send + 'static,
) -> T {
    finishes(move || runtime(workers).spawn(future).join().unwrap())
}

/// Keeps a thread blocked until it is dropped.
struct Hold(#[expect(dead_code, reason = "only its drop matters")] mpsc::Sender<()>);

/// Hands `start` a function that blocks, and returns once some thread is inside it.
fn hold<T>(start: impl FnOnce(Box<dyn FnOnce() + Send>) -> T) -> (Hold, T) {
    let (entered, has_entered) = mpsc::channel();
    let (release, released) = mpsc::channel();
    let started = start(Box::new(move || {
        entered.send(()).unwrap();
        let _ = released.recv();
    }));
    receive(&has_entered);
    (Hold(release), started)
}

/// Keeps one more worker stuck in a poll.
fn hold_worker(runtime: &Handle) -> Hold {
    hold(|block| runtime.spawn(async { block() })).0
}

#[track_caller]
fn receive<T>(receiver: &mpsc::Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).expect("nothing was sent")
}

/// A waker that calls `action`, and drops it with its last clone.
fn waker_from(action: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Calls<F>(F);
    impl<F: Fn()> Wake for Calls<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    Arc::new(Calls(action)).into()
}

/// Panics without printing.
fn throw(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}

#[track_caller]
pub(crate) fn assert_panics<T>(expected: &str, body: impl FnOnce() -> T) {
    let Err(payload) = catch_unwind(AssertUnwindSafe(body)) else {
        panic!("no panic about {expected:?}");
    };
    assert_contains(message(&*payload), expected);
}

#[track_caller]
pub(crate) fn assert_contains(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "no {expected:?} in: {text}");
}

fn message(payload: &(dyn Any + Send)) -> &str {
    match payload.downcast_ref::<String>() {
        Some(text) => text,
        None => payload.downcast_ref::<&str>().expect("a payload of text"),
    }
}

/// How many threads this process has. Only a child process keeps that steady.
#[cfg(target_os = "linux")]
fn thread_count() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

/// How often each thread with one of these names goes to sleep, in a spell of this length.
#[cfg(target_os = "linux")]
fn sleeps_during(spell: std::time::Duration, names: &[&str]) -> Vec<u64> {
    let counts = || -> std::collections::BTreeMap<_, u64> {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let count = |thread: std::fs::DirEntry| {
            let status = std::fs::read_to_string(thread.path().join("status")).ok()?;
            let field = |name| {
                Some(
                    status
                        .lines()
                        .find_map(|line| line.strip_prefix(name))?
                        .trim(),
                )
            };
            let sleeps = field("voluntary_ctxt_switches:")?.parse().unwrap();
            names
                .contains(&field("Name:")?)
                .then(|| (thread.file_name(), sleeps))
        };
        threads.filter_map(count).collect()
    };
    let before = counts();
    std::thread::sleep(spell);
    Vec::from_iter(
        counts()
            .iter()
            .map(|(thread, sleeps)| sleeps - before.get(thread).unwrap_or(&0)),
    )
}
