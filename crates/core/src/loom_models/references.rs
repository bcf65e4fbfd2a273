//! The references of wakers, which are counted in the same steps that suspend and wake a task.

use super::*;
use crate::current::Entered;
use crate::waker;

/// A task with no handle gives its only waker away, and the other thread is done with that at any moment.
#[test]
fn deferred_waker_given_up_against_the_end_of_its_poll() {
    for (wakes, first_poll) in [
        (true, Poll::Pending),
        (false, Poll::Pending),
        (true, Poll::Ready(())),
        (false, Poll::Ready(())),
    ] {
        model(move || {
            let (drops, (send, threads)) = (Arc::<Count>::default(), mpsc::channel());
            let (token, mut send) = (Token::new(&drops), Some(send));
            let (bench, handle) = Bench::spawn(poll_fn(move |cx| {
                let (_token, Some(send)) = (&token, send.take()) else {
                    return Poll::Ready(());
                };
                let waker = cx.waker().clone();
                let give_up = move || if wakes { waker.wake() } else { drop(waker) };
                send.send(thread::spawn(give_up)).unwrap();
                first_poll
            }));
            drop(handle);
            bench.run();
            threads.try_recv().unwrap().join().unwrap();
            bench.run();
            assert_eq!(bench.owner.is_empty(), wakes || first_poll.is_ready());
            bench.owner.close();
            bench.run();
            assert_eq!(drops.0.load(Relaxed), 1);
        });
    }
}

/// A task's block keeps its owner, whose count shows when it is freed.
#[test]
fn deferred_waker_keeps_its_task_however_the_poll_ends() {
    for ending in ["ready", "suspended", "woke itself", "aborted meanwhile"] {
        model(move || {
            let ((send, wakers), (lend, own)) = (mpsc::channel(), mpsc::channel::<TaskRef>());
            let mut polls = 0;
            let (bench, handle) = Bench::spawn(poll_fn(move |cx| {
                polls += 1;
                match polls {
                    1 => cx.waker().wake_by_ref(),
                    2 => send.send(cx.waker().clone()).unwrap(),
                    _ => return Poll::Ready(()),
                }
                match (polls, ending) {
                    (2, "ready") => return Poll::Ready(()),
                    (2, "woke itself") => cx.waker().wake_by_ref(),
                    (2, "aborted meanwhile") => own.try_recv().unwrap().abort(),
                    _ => {}
                }
                Poll::Pending
            }));
            lend.send(handle.task()).unwrap();
            drop((handle, lend));
            bench.run();
            bench.owner.close();
            bench.run();
            assert_eq!(Arc::strong_count(&bench.owner), 2, "{ending}: freed early");
            drop(wakers.try_recv().unwrap());
            assert_eq!(Arc::strong_count(&bench.owner), 1, "{ending}: leaked");
        });
    }
}

/// As when a coroutine is suspended inside a nested poll. Each of the two tasks clones its waker.
#[test]
fn tasks_that_exit_out_of_order_leave_no_reference_uncounted() {
    model(|| {
        let owner = OwnedTasks::new(Arc::new(Queue::default()));
        let tasks = [(); 2].map(|()| owned_task(&owner, || {}));
        // SAFETY: we hold both `Runnable`s throughout, and check that nothing is deferred.
        let entered = tasks.each_ref().map(|task| unsafe {
            let task = task.task().0;
            (
                Entered::for_poll(task),
                Waker::clone(&waker::borrowed(task)),
            )
        });
        let wakers = entered.map(|(entered, waker)| {
            assert!(!entered.exit().has_deferred_reference);
            waker
        });
        drop(tasks);
        assert_eq!(Arc::strong_count(&owner), 3, "freed early");
        drop(wakers);
        assert_eq!(Arc::strong_count(&owner), 1, "leaked");
    });
}

/// One task uses up the last waker of another, which may be suspended, running or over.
#[test]
fn wake_by_a_task_against_poll_and_completion() {
    for (shares_scheduler, is_ready) in [(true, false), (true, true), (false, false), (false, true)]
    {
        model(move || {
            let flag = Arc::new(AtomicBool::new(false));
            let (bench, handle, waker) = waiting_for(&flag);
            drop(handle);
            if is_ready {
                waker.wake_by_ref();
            }
            let home = OwnedTasks::new(match shares_scheduler {
                true => bench.queue.clone(),
                false => Arc::new(Queue::default()),
            });
            let waking = owned_task(&home, move || {
                flag.store(true, Relaxed);
                waker.wake();
            });
            let poller = bench.run_on_thread();
            drop(waking.run(&home));
            poller.join().unwrap();
            bench.run();
            assert!(bench.owner.is_empty(), "the wake was lost");
        });
    }
}

/// The woken task has the only reference to its scheduler, and ends before `schedule` returns.
#[test]
fn wake_by_a_task_keeps_another_scheduler_alive() {
    struct EndsAtOnce(std::sync::Weak<Self>);

    impl Schedule for EndsAtOnce {
        fn schedule(&self, task: Runnable) {
            let this = self.0.clone();
            drop(task);
            assert_eq!(this.strong_count(), 1, "it was freed during its own call");
        }
    }

    model(|| {
        let scheduler = Arc::new_cyclic(|this| EndsAtOnce(this.clone()));
        let (watcher, (send, wakers)) = (Arc::downgrade(&scheduler), mpsc::channel());
        let wait = poll_fn(move |cx| {
            send.send(cx.waker().clone()).unwrap();
            Poll::<()>::Pending
        });
        drop((new_task(wait, Meta::plain()).0).run(&OwnedTasks::new(scheduler)));
        let (waker, home) = (
            wakers.try_recv().unwrap(),
            OwnedTasks::new(Arc::new(Queue::default())),
        );
        let Polled::Finished(mut waking) = owned_task(&home, || waker.wake()).run(&home) else {
            panic!("it has nothing to wait for");
        };
        assert!(waking.failure().is_none());
        assert_eq!(watcher.strong_count(), 0);
    });
}

/// A task that has joined `owner`, and calls `then` in its next poll.
fn owned_task(owner: &Arc<OwnedTasks>, then: impl FnOnce() + Send + 'static) -> Runnable {
    let (mut then, mut has_yielded) = (Some(then), false);
    let future = poll_fn(move |cx| {
        if std::mem::replace(&mut has_yielded, true) {
            then.take().unwrap()();
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    });
    match new_task(future, Meta::plain()).0.run(owner) {
        Polled::Woken(task) => task,
        other => panic!("it has yielded, but is {other:?}"),
    }
}
