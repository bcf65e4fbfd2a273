//! A task's result reaches its handle, and its future and output are each dropped once.

use std::collections::HashSet;
use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll};

use filch::runtime::Handle;
use filch::task::{self, AbortHandle, JoinError, JoinHandle};
use futures::FutureExt;
use itertools::iproduct;

use super::{
    assert_contains, hold, hold_worker, message, on_each_runtime, receive, throw, waker_from,
};
use crate::support::{Drops, eventually, finishes, on_drop, runtime};

/// The moments in the life of a task that is polled twice.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Moment {
    Queued,
    Waiting,
    InLastPoll,
    Ended,
    Never,
}
use Moment::*;

#[test]
fn every_mix_of_abort_detach_and_panic_drops_everything_once() {
    finishes(|| {
        let runtime = runtime(1);
        let moments = [Queued, Waiting, InLastPoll, Ended, Never];
        let flags = [false, true];
        for case in iproduct!(moments, moments, flags, flags, flags) {
            println!("{case:?}");
            live_one_life(runtime.handle(), case);
        }
    });
}

fn live_one_life(runtime: &Handle, case: (Moment, Moment, bool, bool, bool)) {
    let (abort_at, detach_at, poll_panics, future_drop_panics, output_drop_panics) = case;
    let log = Arc::new(Mutex::new(Vec::new()));
    let note = {
        let log = log.clone();
        move |event| log.lock().unwrap().push(event)
    };
    let token = |event, panics: bool| {
        let note = note.clone();
        on_drop(move || {
            note(event);
            if Handle::try_current().is_err() && event == "future" {
                note("outside the runtime");
            }
            if panics && !std::thread::panicking() {
                throw(event);
            }
        })
    };
    let (polled, polls) = mpsc::channel();
    let (proceed, may_proceed) = mpsc::channel::<()>();
    let in_future = token("future", future_drop_panics);
    let (mut is_first, note) = (true, note.clone());
    let future = poll_fn(move |cx| {
        let _ = &in_future;
        note("poll");
        polled.send(cx.waker().clone()).unwrap();
        if std::mem::take(&mut is_first) {
            return Poll::Pending;
        }
        receive(&may_proceed);
        if poll_panics {
            throw("poll");
        }
        let note = note.clone();
        Poll::Ready(on_drop(move || {
            note("output");
            if output_drop_panics && !std::thread::panicking() {
                throw("output");
            }
        }))
    });

    let held = hold_worker(runtime);
    let mut handle = Some(runtime.spawn(future));
    let abort = handle.as_ref().unwrap().abort_handle();
    let mut reach = |moment| {
        if abort_at == moment {
            abort.abort();
        }
        handle.take_if(|_| detach_at == moment);
    };
    reach(Queued);
    drop(held);
    let held = hold_worker(runtime);
    reach(Waiting);
    drop(held);
    if abort_at > Waiting {
        receive(&polls).wake();
        receive(&polls);
        assert!(!abort.is_finished());
    }
    reach(InLastPoll);
    let _ = proceed.send(());
    eventually(|| abort.is_finished());
    reach(Ended);

    let polls = match abort_at {
        Queued => 0,
        Waiting => 1,
        _ => 2,
    };
    let expected = match () {
        () if polls == 2 && poll_panics => "poll",
        () if future_drop_panics => "future",
        () if polls == 2 => "an output",
        () => "cancelled",
    };
    if let Some(handle) = handle {
        match handle.join().map_err(JoinError::try_into_panic) {
            Ok(output) => {
                assert_eq!("an output", expected);
                let dropped = std::panic::catch_unwind(move || drop(output));
                assert_eq!(dropped.is_err(), output_drop_panics);
            }
            Err(Ok(payload)) => assert_eq!(message(&*payload), expected),
            Err(Err(_)) => assert_eq!("cancelled", expected),
        }
    }
    // The worker has survived, and is done with the task. An abort handle keeps nothing alive.
    runtime.spawn(async {}).join().unwrap();
    let mut events = vec!["poll"; polls];
    events.push("future");
    events.extend((polls == 2 && !poll_panics).then_some("output"));
    log.lock().unwrap().sort_by_key(|&event| event == "output");
    assert_eq!(*log.lock().unwrap(), events);
}

#[test]
fn abort_and_detach_racing_with_completion_drop_everything_once() {
    const TASKS: usize = 30_000;
    let runtime = runtime(2);
    let drops = Drops::default();
    for n in 0..TASKS {
        let token = drops.token();
        let task = runtime.spawn(async move {
            for _ in 0..n % 3 {
                task::yield_now().await;
            }
            token
        });
        (0..n % 97).for_each(|_| std::hint::spin_loop());
        if n % 2 == 0 {
            task.abort();
        }
        if n % 5 == 0 {
            assert!(task.join().is_ok() || n % 2 == 0);
        }
    }
    eventually(|| drops.count() == TASKS && runtime.metrics().num_alive_tasks() == 0);
    drop(runtime);
    assert_eq!(drops.count(), TASKS);
}

#[test]
fn a_panic_comes_back_with_its_payload_and_the_tasks_id() {
    on_each_runtime(|| async {
        let task = filch::spawn(async { std::panic::panic_any(42_u8) });
        let (id, error) = (task.id(), task.await.unwrap_err());
        assert_eq!((error.id(), error.is_cancelled()), (id, false));
        assert_eq!(error.into_panic().downcast_ref(), Some(&42_u8));

        let error = task::spawn_blocking(|| throw("boom")).await.unwrap_err();
        assert_contains(std::io::Error::from(error), "boom");
    });
}

#[test]
fn a_payload_or_waker_that_panics_takes_no_worker_down() {
    finishes(|| {
        let runtime = runtime(1);
        let drops = Drops::default();
        let held = hold_worker(runtime.handle());
        let payload = (on_drop(|| throw("payload")), drops.token());
        drop(runtime.spawn(async { std::panic::resume_unwind(Box::new(payload)) }));
        let mut watched = runtime.spawn(async { 7 });
        let waker = waker_from(|| throw("waker"));
        assert!(
            watched
                .poll_unpin(&mut Context::from_waker(&waker))
                .is_pending()
        );
        drop(held);
        runtime.spawn(async {}).join().unwrap();
        assert_eq!((watched.join().unwrap(), drops.count()), (7, 1));
    });
}

#[test]
fn the_future_is_gone_by_the_time_that_its_handle_is_ready() {
    on_each_runtime(|| async {
        for n in 0..2000 {
            let shared = Arc::new(());
            let theirs = shared.clone();
            let task = filch::spawn(poll_fn(move |_| {
                let _ = &theirs;
                if n % 2 == 0 {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            }));
            if n % 2 == 1 {
                task.abort();
            }
            assert_eq!(task.await.is_ok(), n % 2 == 0);
            assert_eq!(Arc::strong_count(&shared), 1);
        }
    });
}

#[test]
fn a_task_can_abort_itself() {
    on_each_runtime(|| async {
        let (send, own_handle) = filch::sync::oneshot::channel::<AbortHandle>();
        let task = filch::spawn(async {
            own_handle.await.unwrap().abort();
            task::yield_now().await;
        });
        send.send(task.abort_handle()).unwrap();
        assert!(task.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn abort_on_drop_gives_the_output_or_else_cancels() {
    on_each_runtime(|| async {
        assert_eq!(
            filch::task::AbortOnDrop::new(filch::spawn(async { 7 }))
                .await
                .unwrap(),
            7
        );
        let (alive, ended) = filch::sync::oneshot::channel::<()>();
        let task = filch::spawn(async move {
            pending::<()>().await;
            alive.send(())
        });
        task::yield_now().await;
        drop(filch::task::AbortOnDrop::new(task));
        assert!(ended.await.is_err());
    });
}

#[test]
fn a_handle_wakes_only_its_latest_poller() {
    let runtime = runtime(1);
    let (held, mut task) = hold(|block| runtime.spawn(async { block() }));
    let (woke, wakes) = mpsc::channel();
    for (n, woke) in vec![woke; 3].into_iter().enumerate() {
        let waker = waker_from(move || woke.send(n).unwrap());
        assert!(
            task.poll_unpin(&mut Context::from_waker(&waker))
                .is_pending()
        );
    }
    drop(held);
    assert_eq!(receive(&wakes), 2);
    drop((task, runtime));
    assert_eq!(wakes.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn ids_are_unique_and_current_in_polls_jobs_and_destructors() {
    assert_eq!(task::try_id(), None);
    assert_eq!(filch::block_on(async { task::try_id() }), None);
    on_each_runtime(|| async {
        let mut seen = HashSet::from([task::id()]);
        for n in 0..3000 {
            let task = match n % 10 {
                0 => task::spawn_blocking(task::id),
                _ => filch::spawn(async { task::id() }),
            };
            let id = task.id();
            assert_eq!((task.abort_handle().id(), task.await.unwrap()), (id, id));
            assert!(seen.insert(id), "{id} was used twice");
        }

        let (send, in_destructor) = filch::sync::oneshot::channel();
        let guard = on_drop(|| send.send(task::try_id()).unwrap());
        let task = filch::spawn(async move { (pending::<()>().await, guard) });
        task.abort();
        assert_eq!(in_destructor.await.unwrap(), Some(task.id()));
    });
}

/// Checked by the compiler.
const _: () = {
    use std::panic::{RefUnwindSafe, UnwindSafe};
    const fn is_shareable<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    const fn is_an_error<T: std::error::Error + Send + Sync + 'static>() {}
    is_shareable::<JoinHandle<std::cell::Cell<u8>>>();
    is_shareable::<AbortHandle>();
    is_shareable::<Handle>();
    is_shareable::<filch::runtime::Runtime>();
    is_an_error::<JoinError>();
};

#[test]
fn a_join_waker_that_panics_when_woken_and_when_dropped_takes_nothing_down() {
    crate::support::in_child_process(&[], || {
        let runtime = runtime(1);
        for in_set in [false, true] {
            let held = super::hold_worker(runtime.handle());
            let bomb = on_drop(|| super::throw("dropped"));
            let waker = super::waker_from(move || {
                let _ = &bomb;
                super::throw("woken")
            });
            let (mut task, mut set) = (runtime.spawn(async {}), task::JoinSet::new());
            set.spawn_on(async {}, runtime.handle());
            let cx = &mut Context::from_waker(&waker);
            assert!(if in_set {
                set.poll_join_next(cx).is_pending()
            } else {
                task.poll_unpin(cx).is_pending()
            });
            drop((waker, held));
            runtime.spawn(async {}).join().unwrap();
        }
    });
}

#[test]
fn a_future_that_panics_is_dropped_while_its_thread_is_panicking() {
    let (saw, seen) = mpsc::channel();
    let guard = on_drop(move || saw.send(std::thread::panicking()).unwrap());
    let future = poll_fn(move |_| -> Poll<()> {
        let _ = &guard;
        super::throw("planted")
    });
    assert!(runtime(1).spawn(future).join().unwrap_err().is_panic());
    assert!(super::receive(&seen));
}

#[test]
fn an_output_that_nobody_takes_is_dropped_under_its_tasks_id() {
    for detaches_first in [false, true] {
        let (runtime, (saw, seen)) = (runtime(1), mpsc::channel());
        let held = super::hold_worker(runtime.handle());
        let output = on_drop(move || saw.send(task::try_id()).unwrap());
        let task = runtime.spawn(async { output });
        let (id, mut task) = (task.id(), Some(task));
        task.take_if(|_| detaches_first);
        drop(held);
        eventually(|| task.as_ref().is_none_or(JoinHandle::is_finished));
        drop(task);
        assert_eq!(super::receive(&seen), Some(id));
    }
}
