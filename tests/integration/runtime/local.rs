//! A `LocalRuntime` is strictly first in, first out, and keeps its tasks on its thread.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::mpsc;
use std::task::Poll;
use std::thread;

use filch::runtime::LocalRuntime;
use filch::sync::oneshot;
use filch::task::{self, JoinSet, Priority, spawn_local, yield_now};

use super::waiting_in_tasks::WAITS;
use super::{assert_panics, on_pool, receive, throw};
use crate::support::{finishes, on_drop};

fn on_local(test: impl FnOnce(LocalRuntime) + Send + 'static) {
    finishes(|| test(LocalRuntime::new().unwrap()));
}

#[test]
fn tasks_run_in_tokios_order_whatever_their_priority() {
    on_local(|runtime| {
        let (note, log) = mpsc::channel();
        let mut wakes = Vec::new();
        let tasks = [Priority::Low, Priority::Normal, Priority::High]
            .into_iter()
            .enumerate();
        let tasks = Vec::from_iter(tasks.map(|(n, priority)| {
            let (note, (wake, woken)) = (note.clone(), oneshot::channel::<()>());
            wakes.push(Some(wake));
            let future = async move {
                note.send(n).unwrap();
                yield_now().await;
                note.send(n).unwrap();
                let _ = woken.await;
                note.send(n).unwrap();
            };
            task::Builder::new()
                .priority(priority)
                .spawn_on(future, runtime.handle())
        }));
        assert!(log.try_recv().is_err(), "nothing runs outside block_on");
        runtime.block_on(async {
            for _ in 0..3 {
                yield_now().await;
            }
            wakes[1].take();
            let from_afar = wakes[2].take();
            thread::spawn(|| drop(from_afar)).join().unwrap();
            wakes[0].take();
            futures::future::try_join_all(tasks).await.unwrap();
        });
        // As on Tokio, the last to yield is woken first, and a wake from another thread waits for the others.
        assert_eq!(Vec::from_iter(log.try_iter()), [0, 1, 2, 2, 1, 0, 1, 0, 2]);
    });
}

#[test]
fn other_threads_wake_and_abort_but_never_poll_or_drop() {
    for meddling in [
        "wake",
        "abort",
        "drop the waker",
        "after shutdown",
        "during shutdown",
    ] {
        on_local(move |runtime| {
            let (touched, touches) = mpsc::channel();
            let touch = move || touched.send(thread::current().id()).unwrap();
            let (polled, wakers) = mpsc::channel();
            let local_only = Rc::new(on_drop(touch.clone()));
            let task = runtime.spawn_local(poll_fn(move |cx| {
                let _ = (&local_only, polled.send(cx.waker().clone()));
                touch();
                Poll::<()>::Pending
            }));
            runtime.block_on(yield_now());
            let (waker, abort) = (receive(&wakers), task.abort_handle());
            let mut runtime = Some(runtime);
            runtime.take_if(|_| meddling == "after shutdown");
            let meddler = thread::spawn(move || match meddling {
                "wake" => waker.wake(),
                "drop the waker" => drop((waker, abort, task)),
                _ => (abort.abort(), waker.wake()).0,
            });
            runtime.take_if(|_| meddling == "during shutdown");
            meddler.join().unwrap();
            runtime.inspect(|runtime| runtime.block_on(yield_now()));
            let expected = vec![thread::current().id(); 2 + usize::from(meddling == "wake")];
            assert_eq!(Vec::from_iter(touches.try_iter()), expected, "{meddling}");
        });
    }
}

#[test]
fn an_output_that_is_not_send_is_dropped_on_its_thread() {
    on_local(|runtime| {
        let shared = Rc::new(());
        let task = runtime.spawn_local(std::future::ready(shared.clone()));
        let abort = task.abort_handle();
        runtime.block_on(yield_now());
        drop(task);
        assert_eq!(
            Rc::strong_count(&shared),
            1,
            "the abort handle could take it away"
        );
        assert!(thread::spawn(move || abort.is_finished()).join().unwrap());
    });
}

#[test]
fn a_sleeping_runtime_runs_what_other_threads_spawn() {
    on_local(|runtime| {
        let handle = runtime.handle().clone();
        let job = runtime.spawn_blocking(move || {
            assert_panics("spawn_local", || spawn_local(async {}));
            let ran_on = |_| {
                handle
                    .spawn(async { thread::current().id() })
                    .join()
                    .unwrap()
            };
            Vec::from_iter((0..2000).map(ran_on))
        });
        assert_eq!(
            runtime.block_on(job).unwrap(),
            [thread::current().id(); 2000]
        );
    });
}

#[test]
fn tasks_outlive_a_block_on_even_one_that_panics() {
    on_local(|runtime| {
        let log = Rc::new(RefCell::new(Vec::new()));
        let mut set = JoinSet::new();
        assert_panics("planted", || {
            runtime.block_on(async {
                let log = log.clone();
                set.spawn_local(async move { log.borrow_mut().push("ran") });
                throw("planted")
            })
        });
        runtime.block_on(set.join_all());
        assert_eq!(*log.borrow(), ["ran"]);
    });
}

#[test]
fn blocking_its_only_thread_is_refused() {
    on_local(|runtime| {
        let refusals = || async {
            for wait in WAITS {
                assert_panics("LocalRuntime", || wait(filch::spawn(pending())));
            }
            assert_panics("LocalRuntime", || task::block_in_place(|| ()));
            let handle = filch::runtime::Handle::current();
            assert_panics("LocalRuntime", || handle.scope(|_| ()));
        };
        runtime.block_on(refusals());
        runtime.block_on(runtime.spawn_local(refusals())).unwrap();
        runtime.block_on(async { assert_panics("LocalRuntime", || runtime.block_on(async {})) });
    });
}

#[test]
fn spawn_local_needs_a_local_runtime() {
    assert_panics("LocalRuntime", || spawn_local(async {}));
    on_pool(1, async {
        assert_panics("LocalRuntime", || spawn_local(async {}))
    });
}

#[test]
fn every_shutdown_drops_the_tasks_before_it_returns() {
    let ways: [fn(LocalRuntime); 3] = [drop, LocalRuntime::shutdown_background, |runtime| {
        runtime.shutdown_timeout(std::time::Duration::MAX)
    }];
    for shut_down in ways {
        on_local(move |runtime| {
            let (shared, handle) = (Rc::new(()), runtime.handle().clone());
            let waiter =
                |shared| runtime.spawn_local(async move { (pending::<()>().await, shared) });
            let suspended = waiter(shared.clone());
            runtime.block_on(yield_now());
            let unstarted = waiter(shared.clone());
            shut_down(runtime);
            assert_eq!(Rc::strong_count(&shared), 1);
            for task in [suspended, unstarted] {
                assert!(task.join().unwrap_err().is_cancelled());
            }
            assert!(handle.spawn(async {}).join().unwrap_err().is_cancelled());
        });
    }
}

#[test]
fn timers_fire_under_many_short_calls_of_block_on() {
    finishes(|| {
        let runtime = LocalRuntime::new().unwrap();
        let task = runtime.spawn_local(filch::time::sleep(std::time::Duration::from_millis(20)));
        runtime.block_on(yield_now());
        thread::sleep(std::time::Duration::from_millis(30));
        // The first fires the timer, and the second runs its task.
        runtime.block_on(yield_now());
        runtime.block_on(yield_now());
        assert!(task.is_finished());
    });
}
