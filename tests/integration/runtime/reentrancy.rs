//! Wakers and destructors may call back into the runtime, at any moment of a thread's life.

use std::any::Any;
use std::cell::RefCell;
use std::future::pending;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;

use filch::runtime::{Handle, LocalRuntime};
use filch::sync::oneshot;
use filch::task::JoinSet;
use futures::FutureExt;

use super::{hold_worker, receive, waker_from};
use crate::support::{Drops, eventually, finishes, in_child_process, on_drop, runtime};

/// Takes whatever locks the runtime has.
fn use_everything(runtime: &Handle) {
    runtime.spawn(pending::<()>()).abort();
    runtime.spawn_blocking(|| ());
    let metrics = runtime.metrics();
    let _ = (
        runtime.dump(),
        metrics.num_alive_tasks(),
        metrics.blocking_queue_depth(),
    );
}

#[test]
fn a_waker_may_poll_and_drop_the_handle_or_set_that_holds_it() {
    for (in_set, ending) in itertools::iproduct!([false, true], ["output", "abort", "shutdown"]) {
        finishes(move || {
            let runtime = runtime(1);
            let (end, ended) = oneshot::channel::<()>();
            let (abort, waiter) = if in_set {
                let mut set = JoinSet::new();
                let abort = set.spawn_on(ended, runtime.handle());
                (abort, async move { set.join_next().await.unwrap() }.boxed())
            } else {
                let task = runtime.spawn(ended);
                (task.abort_handle(), task.boxed())
            };
            let waiter = Arc::new(Mutex::new(Some(waiter)));
            let (report, reports) = mpsc::channel();
            let (theirs, handle) = (waiter.clone(), runtime.handle().clone());
            let waker = waker_from(move || {
                use_everything(&handle);
                let waiter = theirs.lock().unwrap().take().unwrap();
                report
                    .send(waiter.now_or_never().map(|result| result.is_ok()))
                    .unwrap();
            });
            let mut cx = Context::from_waker(&waker);
            assert!(
                waiter
                    .lock()
                    .unwrap()
                    .as_mut()
                    .unwrap()
                    .poll_unpin(&mut cx)
                    .is_pending()
            );
            drop(waker);
            match ending {
                "output" => drop(end),
                "abort" => abort.abort(),
                _ => drop(runtime),
            }
            assert_eq!(receive(&reports), Some(ending == "output"));
        });
    }
}

#[test]
fn a_replaced_wakers_destructor_may_end_the_task_that_it_waited_for() {
    finishes(|| {
        let runtime = runtime(1);
        let mut set = JoinSet::new();
        let mut task = runtime.spawn(pending::<()>());
        let waker_ending = |abort: filch::task::AbortHandle| {
            let handle = runtime.handle().clone();
            let guard = on_drop(move || {
                abort.abort();
                eventually(|| abort.is_finished());
                handle.spawn(async {}).join().unwrap();
            });
            waker_from(move || _ = &guard)
        };
        let for_task = waker_ending(task.abort_handle());
        let for_set = waker_ending(set.spawn_on(pending::<()>(), runtime.handle()));
        assert!(
            task.poll_unpin(&mut Context::from_waker(&for_task))
                .is_pending()
        );
        assert!(
            set.poll_join_next(&mut Context::from_waker(&for_set))
                .is_pending()
        );
        drop((for_task, for_set));

        assert!(runtime.block_on(task).unwrap_err().is_cancelled());
        let next = match set.poll_join_next(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(next) => next,
            Poll::Pending => runtime.block_on(set.join_next()),
        };
        assert!(next.unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn destructors_of_futures_outputs_and_jobs_may_use_the_runtime() {
    finishes(|| {
        let runtime = runtime(1);
        let drops = Drops::default();
        let guard = || {
            let handle = runtime.handle().clone();
            (on_drop(move || use_everything(&handle)), drops.token())
        };
        let [output, aborted, job, waiting, queued] = [(); 5].map(|()| guard());
        runtime.spawn(async { output });
        runtime
            .spawn(async { (pending::<()>().await, aborted) })
            .abort();
        runtime.spawn_blocking(|| job).abort();
        runtime.spawn(async { (pending::<()>().await, waiting) });
        let held = hold_worker(runtime.handle());
        runtime.spawn(async { queued });
        runtime.shutdown_background();
        drop(held);
        eventually(|| drops.count() == 5);
    });
}

thread_local! {
    static KEPT: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

fn keep(value: impl Any) {
    KEPT.with_borrow_mut(|kept| kept.push(Box::new(value)));
}

/// A panic in a thread-local's destructor aborts the process, hence the child.
#[test]
fn a_thread_locals_destructor_may_drop_senders_handles_and_runtimes() {
    in_child_process(&[], || {
        // Destructors run in an order that depends on which thread-local was used first.
        for ours_first in [false, true] {
            let outer = runtime(1);
            let drops = Drops::default();
            let (sender, receiver) = oneshot::channel::<()>();
            let woken = outer.spawn(receiver);
            let (handle, counted) = (outer.handle().clone(), drops.clone());
            let thread = thread::spawn(move || {
                if ours_first {
                    keep(());
                }
                let (pool, local) = (runtime(2), LocalRuntime::new().unwrap());
                let [a, b, c, d] = [(); 4].map(|()| counted.token());
                let waiting = pool.spawn(async { (pending::<()>().await, a) });
                local.spawn_local(async { (pending::<()>().await, b) });
                local.block_on(filch::task::yield_now());
                let finished = handle.spawn(async { c });
                keep((sender, waiting, finished, pool, local));
                keep(on_drop(move || {
                    drop(handle.block_on(handle.spawn(async { d })).unwrap());
                    filch::spawn(async {}).join().unwrap();
                    LocalRuntime::new()
                        .unwrap()
                        .block_on(filch::task::yield_now());
                }));
            });
            thread.join().unwrap();
            assert!(woken.join().unwrap().is_err());
            eventually(|| drops.count() == 4);
        }
    });
}

#[test]
fn a_workers_thread_local_may_own_its_runtime_and_tasks() {
    in_child_process(&[], || {
        let (outer, inner) = (runtime(1), runtime(1));
        let (report, reports) = mpsc::channel();
        let bystander = inner.spawn(pending::<()>());
        let handle = outer.handle().clone();
        let keeper = outer.spawn(async move {
            keep((filch::spawn(pending::<()>()), inner));
            keep(on_drop(move || {
                report.send(handle.spawn(async {}).join()).unwrap()
            }));
        });
        keeper.join().unwrap();
        drop(outer);
        assert!(receive(&reports).unwrap_err().is_cancelled());
        assert!(bystander.join().unwrap_err().is_cancelled());
    });
}

/// Under a sanitizer, switching stacks needs annotations that this would test instead.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64", not(filch_sanitize)))]
fn a_coroutine_that_is_suspended_inside_the_runtime_may_be_resumed_after_its_worker_has_gone() {
    use corosensei::Coroutine;

    thread_local!(static PARKED: RefCell<Option<Coroutine<(), (), ()>>> = const { RefCell::new(None) });
    in_child_process(&[], || {
        let (resumed, has_resumed) = mpsc::channel();
        let finish = move || {
            if let Some(mut coroutine) = PARKED.take() {
                coroutine.resume(());
                let late = filch::spawn(async {});
                resumed
                    .send((late.is_finished(), filch::task::try_id()))
                    .unwrap();
            }
        };
        let runtime = filch::runtime::Builder::new()
            .worker_threads(1)
            .on_thread_stop(finish)
            .build()
            .unwrap();
        let suspend_in_place = async {
            let mut coroutine =
                Coroutine::new(|yielder, ()| filch::task::block_in_place(|| yielder.suspend(())));
            coroutine.resume(());
            PARKED.set(Some(coroutine));
        };
        runtime.spawn(suspend_in_place).join().unwrap();
        drop(runtime);
        assert_eq!(receive(&has_resumed), (true, None));
    });
}
