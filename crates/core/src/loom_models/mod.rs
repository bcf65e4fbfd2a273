//! Loom models of the task, one race each. Loom itself reports a racing access to a cell, a leaked
//! task and one that is freed twice.

mod references;

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool as PlainFlag, AtomicUsize as PlainCount};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Wake, Waker};

use loom::{model, thread};

use crate::sync::{AtomicBool, UnsafeCell};
use crate::{
    JoinHandle, Meta, NextSlot, OwnedTasks, Polled, Runnable, Schedule, TaskFailure, TaskRef,
    new_task,
};

/// A scheduler for one task.
#[derive(Clone)]
struct Bench {
    queue: Arc<Queue>,
    owner: Arc<OwnedTasks>,
}

/// Whoever holds the task's one `Runnable` may fill it, so it is never filled twice at once.
#[derive(Default)]
struct Queue(NextSlot);

impl Schedule for Queue {
    fn schedule(&self, task: Runnable) {
        assert!(self.0.put(task).is_none(), "a task has two Runnables");
    }
}

impl Bench {
    fn spawn<T: Send + 'static>(
        future: impl Future<Output = T> + Send + 'static,
    ) -> (Self, JoinHandle<T>) {
        let queue = Arc::new(Queue::default());
        let (task, handle) = new_task(future, Meta::plain());
        queue.schedule(task);
        (
            Self {
                owner: OwnedTasks::new(queue.clone()),
                queue,
            },
            handle,
        )
    }

    /// Polls the task for as long as it is ready.
    fn run(&self) {
        while let Some(task) = self.queue.0.take() {
            if let Polled::Woken(task) = task.run(&self.owner) {
                self.queue.schedule(task);
            }
        }
    }

    fn run_on_thread(&self) -> thread::JoinHandle<()> {
        let bench = self.clone();
        thread::spawn(move || bench.run())
    }
}

/// Counts in a way that loom does not see, and so adds no ordering.
#[derive(Default)]
struct Count(PlainCount);

impl Wake for Count {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Counts its drop, which must also happen after its making.
struct Token(Arc<Count>, UnsafeCell<()>);

impl Token {
    fn new(drops: &Arc<Count>) -> Self {
        Self(drops.clone(), UnsafeCell::new(()))
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.1.with_mut(|_| {});
        self.0.0.fetch_add(1, Relaxed);
    }
}

/// A task that has been polled once, and ends when it sees `flag`.
fn waiting_for(flag: &Arc<AtomicBool>) -> (Bench, JoinHandle<()>, Waker) {
    let (flag, (send, wakers)) = (flag.clone(), mpsc::channel());
    let mut send = Some(send);
    let (bench, handle) = Bench::spawn(poll_fn(move |cx| {
        if let Some(send) = send.take() {
            send.send(cx.waker().clone()).unwrap();
        }
        if flag.load(Relaxed) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }));
    bench.run();
    (bench, handle, wakers.try_recv().unwrap())
}

#[test]
fn completion_against_is_finished() {
    model(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let written = flag.clone();
        let (bench, handle) = Bench::spawn(async move { written.store(true, Relaxed) });
        let observer = thread::spawn(move || !handle.is_finished() || flag.load(Relaxed));
        bench.run();
        assert!(
            observer.join().unwrap(),
            "a finished task's write is unseen"
        );
    });
}

#[test]
fn wake_against_poll() {
    model(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let (bench, handle, waker) = waiting_for(&flag);
        waker.wake_by_ref();
        let poller = bench.run_on_thread();
        flag.store(true, Relaxed);
        waker.wake();
        bench.run();
        poller.join().unwrap();
        assert!(
            handle.is_finished(),
            "no poll saw what was written before the wake"
        );
    });
}

#[test]
fn merged_wake_against_poll() {
    model(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let (bench, handle, waker) = waiting_for(&flag);
        waker.wake_by_ref();
        waker.wake_by_ref();
        let poller = bench.run_on_thread();
        flag.store(true, Relaxed);
        waker.wake();
        poller.join().unwrap();
        bench.run();
        assert!(
            handle.is_finished(),
            "no poll saw what was written before the wake"
        );
    });
}

#[test]
fn completion_against_join() {
    model(|| {
        let (drops, first, second) = <(Arc<Count>, Arc<Count>, Arc<Count>)>::default();
        let theirs = drops.clone();
        let (bench, mut handle) = Bench::spawn(async move { Token::new(&theirs) });
        let poller = bench.run_on_thread();
        let early = [&first, &second]
            .into_iter()
            .any(|wakes| handle.poll_outcome(&wakes.clone().into()).is_ready());
        poller.join().unwrap();
        if !early {
            assert_eq!(
                (first.0.load(Relaxed), second.0.load(Relaxed)),
                (0, 1),
                "only the last waker is woken"
            );
            assert!(matches!(
                handle.poll_outcome(Waker::noop()),
                Poll::Ready(Ok(_))
            ));
        }
        drop(handle);
        assert_eq!(drops.0.load(Relaxed), 1);
        assert_eq!(
            (Arc::strong_count(&first), Arc::strong_count(&second)),
            (1, 1),
            "a waker was leaked"
        );
    });
}

#[test]
fn completion_against_handle_drop() {
    for was_polled in [false, true] {
        model(move || {
            let (drops, wakes) = <(Arc<Count>, Arc<Count>)>::default();
            let theirs = drops.clone();
            let (bench, mut handle) = Bench::spawn(async move { Token::new(&theirs) });
            if was_polled {
                assert!(handle.poll_finished(&wakes.clone().into()).is_pending());
            }
            let poller = bench.run_on_thread();
            drop(handle);
            poller.join().unwrap();
            assert_eq!(drops.0.load(Relaxed), 1);
            assert_eq!(Arc::strong_count(&wakes), 1, "the waker was leaked");
        });
    }
}

#[test]
fn abort_against_completion_and_join_or_handle_drop() {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(3));
    for joins in [false, true] {
        builder.check(move || {
            let (futures, outputs) = <(Arc<Count>, Arc<Count>)>::default();
            let (token, theirs) = (Token::new(&futures), outputs.clone());
            let returned = Arc::new(PlainFlag::new(false));
            let has_returned = returned.clone();
            let (bench, mut handle) = Bench::spawn(async move {
                let _token = token;
                has_returned.store(true, Relaxed);
                Token::new(&theirs)
            });
            let task = handle.task();
            let threads = [bench.run_on_thread(), thread::spawn(move || task.abort())];
            let early = joins.then(|| handle.poll_outcome(Waker::noop()));
            let handle = joins.then_some(handle);
            threads
                .into_iter()
                .for_each(|thread| thread.join().unwrap());

            if let (Some(early), Some(mut handle)) = (early, handle) {
                let Poll::Ready(outcome) = (if early.is_ready() {
                    early
                } else {
                    handle.poll_outcome(Waker::noop())
                }) else {
                    panic!("the task has not ended");
                };
                assert_eq!(
                    matches!(outcome, Err(TaskFailure::Cancelled)),
                    !returned.load(Relaxed)
                );
            }
            assert_eq!(futures.0.load(Relaxed), 1);
            assert_eq!(outputs.0.load(Relaxed), usize::from(returned.load(Relaxed)));
        });
    }
}

#[test]
fn abort_or_close_against_first_suspension() {
    for closes in [false, true] {
        model(move || {
            let (bench, mut handle) = Bench::spawn(std::future::pending::<()>());
            let poller = bench.run_on_thread();
            if closes {
                bench.owner.close()
            } else {
                handle.task().abort()
            }
            bench.run();
            poller.join().unwrap();
            assert!(matches!(
                handle.poll_outcome(Waker::noop()),
                Poll::Ready(Err(TaskFailure::Cancelled))
            ));
            assert!(bench.owner.is_empty());
        });
    }
}

#[test]
fn dump_against_completion() {
    model(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let (bench, handle, waker) = waiting_for(&flag);
        let id = handle.meta().id;
        drop(handle);
        flag.store(true, Relaxed);
        waker.wake();
        let poller = bench.run_on_thread();
        assert!(bench.owner.tasks().iter().all(|task| task.meta().id == id));
        poller.join().unwrap();
        assert!(bench.owner.tasks().is_empty());
    });
}

#[test]
fn thief_against_owner_at_the_next_slot() {
    model(|| {
        let (bench, first) = Bench::spawn(async {});
        let thief = bench.run_on_thread();
        let (task, second) = new_task(async {}, Meta::plain());
        if let Some(displaced) = bench.queue.0.put(task) {
            drop(displaced.run(&bench.owner));
        }
        bench.run();
        thief.join().unwrap();
        assert!(first.is_finished() && second.is_finished());
    });
}

#[test]
fn freeze_against_wake_and_poll() {
    use crate::waits::{self, Age, Kind};

    model(|| {
        let (send, wakers) = mpsc::channel();
        let mut polls = 0;
        let (bench, handle) = Bench::spawn(poll_fn(move |cx| {
            polls += 1;
            if polls == 1 {
                send.send(cx.waker().clone()).unwrap();
            }
            waits::note(Kind::Lock, crate::Site::NONE, polls, Age::New, cx.waker());
            Poll::<()>::Pending
        }));
        bench.run();
        let (waker, task) = (wakers.try_recv().unwrap(), handle.task());
        let subject = |task: &crate::TaskRef| Some(task.freeze()?.waits(|notes| notes[0].subject));
        let reader = thread::spawn(move || subject(&task));
        waker.wake();
        bench.run();
        assert!(matches!(reader.join().unwrap(), None | Some(1 | 2)));
        bench.run();
        assert_eq!(subject(&handle.task()), Some(2), "the wake was lost");
        handle.task().abort();
        bench.run();
    });
}

#[test]
fn freeze_against_abort() {
    model(|| {
        let (bench, handle, waker) = waiting_for(&Arc::new(AtomicBool::new(false)));
        let task = handle.task();
        let reader =
            thread::spawn(move || _ = task.freeze().map(|mut task| task.waits(<[_]>::len)));
        drop(waker);
        handle.task().abort();
        drop(handle);
        bench.run();
        reader.join().unwrap();
        bench.run();
        assert!(bench.owner.is_empty(), "the abort was lost");
    });
}

#[test]
fn probe_against_poll() {
    struct Clones(PlainCount);
    static CLONES: Clones = Clones(PlainCount::new(0));

    impl crate::Prober for Clones {
        fn around_poll(&self, _: crate::Id, poll: &mut dyn FnMut()) {
            poll();
        }

        fn cloned(&self, _: crate::Id) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    model(|| {
        let (bench, handle) = Bench::spawn(poll_fn(|cx| {
            drop(cx.waker().clone());
            Poll::<()>::Pending
        }));
        let runner = bench.run_on_thread();
        handle.task().probe(&CLONES);
        runner.join().unwrap();
        bench.run();
        assert_eq!(CLONES.0.swap(0, Relaxed), 1);
        handle.task().abort();
        bench.run();
    });
}
