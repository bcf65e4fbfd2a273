//! Higher classes run first wherever a task became ready, and lower ones keep a share.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use filch::runtime::Handle;
use filch::sync::Semaphore;
use filch::task::Priority::{self, High, Low, Normal};
use filch::task::{Builder, yield_now};

use super::{hold, hold_worker, receive};
use crate::support::{eventually, runtime};

/// Of each class.
const TASKS: usize = 100;

/// A poll that is preempted earns the lower classes a burst of turns, so only the first is certain here. The
/// scheduler's unit tests check the whole order, on a clock of their own.
#[test]
fn a_high_task_runs_first_across_spawn_wake_steal_and_inject() {
    for (source, wakes) in
        itertools::iproduct!(["outside", "worker", "stuck worker"], [false, true])
    {
        assert_eq!(
            first_to_run(source, wakes),
            High,
            "{source}, woken: {wakes}"
        );
    }
}

fn first_to_run(source: &str, wakes: bool) -> Priority {
    let runtime = runtime(1 + usize::from(source == "stuck worker"));
    let (ran, order) = mpsc::channel();
    let gate = Arc::new(Semaphore::new(0));
    let (handle, theirs) = (runtime.handle().clone(), gate.clone());
    let mut spawn_all = Some(move || {
        for priority in [Low, Normal, High].repeat(TASKS) {
            let (ran, gate) = (ran.clone(), theirs.clone());
            let future = async move {
                let _ = gate.acquire().await;
                ran.send(priority).unwrap();
            };
            Builder::new().priority(priority).spawn_on(future, &handle);
        }
    });
    if wakes {
        spawn_all.take().unwrap()();
        eventually(|| runtime.dump().tasks().len() == 3 * TASKS);
        // Their first polls can earn a lower class turns, which a worker owes it until it runs dry.
        crate::support::await_parked_workers(&runtime.metrics());
    }
    let make_ready = move || (gate.close(), spawn_all.map(|spawn_all| spawn_all()));

    let mut held = Vec::from_iter((source != "worker").then(|| hold_worker(runtime.handle())));
    if source == "outside" {
        make_ready();
    } else {
        held.push(hold(|block| runtime.spawn(async { (make_ready(), block()) })).0);
    }
    held.remove(0);

    Vec::from_iter((0..3 * TASKS).map(|_| receive(&order)))[0]
}

/// Its size is one of time, which the scheduler's unit tests check on a clock of their own.
#[test]
fn a_lower_class_keeps_a_share_beside_a_higher_one_that_is_always_ready() {
    const POLL: Duration = Duration::from_micros(20);
    for (upper, lower) in [(High, Normal), (High, Low), (Normal, Low)] {
        let runtime = runtime(1);
        let held = hold_worker(runtime.handle());
        let times = [upper, lower].map(|class| saturate(runtime.handle(), class, POLL));
        drop(held);
        eventually(|| times[1].load(SeqCst) > 100 * POLL.as_nanos() as u64);
        assert!(times[0].load(SeqCst) > 0);
    }
}

#[test]
fn nothing_starves_when_all_three_classes_are_busy() {
    let runtime = runtime(2);
    let times = [High, Normal, Low].map(|class| saturate(runtime.handle(), class, Duration::ZERO));
    for _ in 0..5 {
        for (class, time) in [High, Normal, Low].into_iter().zip(&times) {
            let so_far = time.load(SeqCst);
            let nap = filch::time::sleep(Duration::from_millis(1));
            let task = Builder::new()
                .priority(class)
                .spawn_on(nap, runtime.handle());
            eventually(|| task.is_finished() && time.load(SeqCst) > so_far);
        }
    }
}

#[test]
fn a_priority_is_not_inherited() {
    let runtime = runtime(1);
    let child = || async { Handle::current().dump().tasks()[1].priority() };
    let parent = async move { filch::spawn(child()).await.unwrap() };
    let parent = Builder::new()
        .priority(High)
        .spawn_on(parent, runtime.handle());
    assert_eq!(parent.join().unwrap(), Normal);
}

/// Keeps tasks of `class` ready for ever. Returns the nanoseconds that they have run for.
fn saturate(runtime: &Handle, class: Priority, poll: Duration) -> Arc<AtomicU64> {
    let time = Arc::new(AtomicU64::new(0));
    for time in vec![time.clone(); 8] {
        let future = async move {
            loop {
                let start = Instant::now();
                while start.elapsed() <= poll {}
                time.fetch_add(start.elapsed().as_nanos() as u64, SeqCst);
                yield_now().await;
            }
        };
        Builder::new().priority(class).spawn_on(future, runtime);
    }
    time
}
