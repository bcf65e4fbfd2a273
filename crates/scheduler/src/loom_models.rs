//! Loom models of whole runtimes, one race each. No wait in them ever times out, so a lost wake-up is
//! a deadlock. `pool/loom_models.rs` takes single steps of the sleep protocol, with more threads.

use std::pin::pin;
use std::sync::atomic::AtomicUsize as PlainCount;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use filch_core::sync::{AtomicBool, thread};
use filch_core::{JoinHandle, Label, Meta, Priority, TaskFailure, new_task};

use crate::parker::Parker;
use crate::test_support::config;
use crate::{Flavor, Latch, Runtime, block_in_place, block_on, blocking_job, context};

/// More preemptions than any model has steps.
pub(crate) const UNBOUNDED: usize = u8::MAX as usize;

const ONE_WORKER: Flavor = Flavor::Pool { workers: 1 };

/// Explores every schedule with at most this many preemptions.
pub(crate) fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
    builder.max_branches = 10_000;
    builder.check(body);
}

fn start(flavor: Flavor) -> Arc<Runtime> {
    Runtime::start(config(flavor)).unwrap()
}

pub(crate) fn spawn<T: Send + 'static>(
    runtime: &Runtime,
    future: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    let (task, handle) = new_task(future, Meta::plain());
    runtime.spawn(task);
    handle
}

fn outcome<T>(mut handle: JoinHandle<T>) -> impl Future<Output = Result<T, TaskFailure>> {
    std::future::poll_fn(move |cx| handle.poll_outcome(cx.waker()))
}

pub(crate) fn join<T>(handle: JoinHandle<T>) -> Result<T, TaskFailure> {
    block_on(pin!(Some(outcome(handle))))
}

/// Shuts down in one schedule only, for a model that is about something else.
pub(crate) fn end(runtime: &Runtime) {
    loom::skip_branch();
    runtime.shut_down(None);
}

/// Something to wait for synchronously, once.
#[derive(Default)]
struct Gate(Parker);

impl Gate {
    fn open(&self) {
        self.0.unpark();
    }

    fn wait(&self) {
        self.0.park(None);
    }
}

/// A future that never ends, hands out its waker, and counts being dropped inside a runtime.
fn endless(
    waker: Arc<OnceLock<Waker>>,
    polled: Arc<Gate>,
    drops: Arc<PlainCount>,
) -> impl Future<Output = ()> + Send {
    let on_drop = scopeguard::guard((), move |()| {
        drops.fetch_add(
            context::with_current(|current| usize::from(current.is_some())),
            Relaxed,
        );
    });
    std::future::poll_fn(move |cx| {
        let _ = &on_drop;
        waker.get_or_init(|| cx.waker().clone());
        polled.open();
        Poll::Pending
    })
}

#[test]
fn spawn_against_shutdown() {
    for flavor in [ONE_WORKER, Flavor::CurrentThread] {
        model(2, move || {
            let (runtime, drops) = (start(flavor), Arc::new(PlainCount::new(0)));
            let (theirs, future) = (
                runtime.clone(),
                endless(Arc::default(), Arc::default(), drops.clone()),
            );
            let spawner = thread::spawn(move || spawn(&theirs, future));
            runtime.shut_down(None);
            let mut handle = spawner.join().unwrap();
            assert!(matches!(
                handle.poll_outcome(Waker::noop()),
                Poll::Ready(Err(TaskFailure::Cancelled))
            ));
            assert_eq!((drops.load(Relaxed), runtime.alive_tasks()), (1, 0));
        });
    }
}

#[test]
fn wake_against_shutdown() {
    for flavor in [ONE_WORKER, Flavor::CurrentThread] {
        model(2, move || {
            let runtime = start(flavor);
            let (waker, polled, drops) =
                <(Arc<OnceLock<Waker>>, Arc<Gate>, Arc<PlainCount>)>::default();
            drop(spawn(
                &runtime,
                endless(waker.clone(), polled.clone(), drops.clone()),
            ));
            if runtime.is_local() {
                assert!(
                    runtime
                        .drive(pin!(Some(outcome(spawn(&runtime, async {})))))
                        .is_ok()
                );
            }
            polled.wait();
            let waker = thread::spawn(move || waker.get().unwrap().wake_by_ref());
            runtime.shut_down(None);
            assert_eq!(
                drops.load(Relaxed),
                1,
                "shutdown returned before the future was dropped"
            );
            waker.join().unwrap();
        });
    }
}

/// Whichever caller holds the run lock may leave first, and the other's task must still be run.
#[test]
fn two_callers_of_a_current_thread_runtime() {
    model(3, || {
        let runtime = start(Flavor::CurrentThread);
        let call = |runtime: Arc<Runtime>| {
            let main = pin!(Some(outcome(spawn(&runtime, async {}))));
            assert!(runtime.drive(main).is_ok());
        };
        let theirs = runtime.clone();
        let other = thread::spawn(move || call(theirs));
        call(runtime.clone());
        other.join().unwrap();
        end(&runtime);
    });
}

/// The second wake may find the main future woken already. The poll that follows must still see what came before it.
#[test]
fn merged_wakes_of_a_main_future_against_its_poll() {
    model(3, || {
        let (runtime, flags) = (
            start(Flavor::CurrentThread),
            Arc::<[AtomicBool; 2]>::default(),
        );
        let mut wakers = Vec::new();
        runtime.drive(pin!(Some(std::future::poll_fn(|cx| {
            for index in wakers.len()..2 {
                let (flags, waker) = (flags.clone(), cx.waker().clone());
                wakers.push(thread::spawn(move || {
                    flags[index].store(true, Relaxed);
                    waker.wake();
                }));
            }
            match flags.iter().all(|flag| flag.load(Relaxed)) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        }))));
        wakers.into_iter().for_each(|waker| waker.join().unwrap());
        end(&runtime);
    });
}

#[test]
fn stand_in_against_the_end_of_block_in_place() {
    model(2, || {
        let runtime = start(ONE_WORKER);
        let (theirs, gate) = (runtime.clone(), Arc::new(Gate::default()));
        let blocker = spawn(&runtime, async move {
            let opener = gate.clone();
            drop(spawn(&theirs, async move { opener.open() }));
            block_in_place(|| gate.wait());
        });
        assert!(join(blocker).is_ok());
        end(&runtime);
    });
}

#[test]
fn blocking_jobs_that_must_meet_against_shutdown() {
    model(2, || {
        let (runtime, gate) = (start(Flavor::CurrentThread), Arc::new(Gate::default()));
        let handles = [Gate::wait, Gate::open].map(|action| {
            let gate = gate.clone();
            let (job, handle) = new_task(blocking_job(move || action(&gate)), Meta::plain());
            runtime.spawn_blocking(job);
            handle
        });
        runtime.shut_down(None);
        assert!(handles.into_iter().all(|handle| join(handle).is_ok()));
    });
}

#[test]
fn dump_against_the_next_poll() {
    model(UNBOUNDED, || {
        let runtime = start(Flavor::CurrentThread);
        let (name, priority) = (None, Priority::High);
        let tasks = [Meta::with_label(Label { name, priority }), Meta::plain()];
        let (stats, theirs) = (runtime.observers.workers[0].clone(), tasks.clone());
        let runner = thread::spawn(move || {
            for task in &theirs {
                stats.begin_poll(task);
                stats.end_poll();
            }
        });
        for (_, seen) in runtime.census().tasks {
            let seen = seen.meta();
            let task = tasks.iter().find(|task| task.id == seen.id).unwrap();
            assert_eq!(
                (seen.location(), seen.priority()),
                (task.location(), task.priority()),
                "two polls were mixed"
            );
        }
        runner.join().unwrap();
    });
}

#[test]
fn end_of_scope_against_its_last_task() {
    model(UNBOUNDED, || {
        Latch::with(|latch| {
            let (guard, borrowed) = (latch.guard(), Arc::new(AtomicBool::new(false)));
            let (their_latch, theirs) = (latch.clone(), borrowed.clone());
            let parent = thread::spawn(move || {
                let guard_of_child = their_latch.guard();
                let child = thread::spawn(move || {
                    theirs.store(true, Relaxed);
                    drop(guard_of_child);
                });
                drop(guard);
                child.join().unwrap();
            });
            latch.wait();
            assert!(borrowed.load(Relaxed), "the scope ended before its task");
            parent.join().unwrap();
        });
    });
}
