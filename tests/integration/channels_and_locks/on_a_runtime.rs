//! What involves the scheduler: the budget, the `blocking_*` methods and time-outs.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use filch::runtime::LocalRuntime;
use filch::sync::mpsc::error::SendTimeoutError;
use filch::sync::{Barrier, Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};
use filch::task::coop::consume_budget;
use filch::time::{Instant, sleep, timeout};
use futures::{FutureExt, StreamExt, stream};

use crate::support::{finishes, runtime};

/// Whether 1,000 calls of `ready`, none of which has to wait, are interrupted by a yield.
async fn yields(mut ready: impl AsyncFnMut()) -> bool {
    filch::task::yield_now().await;
    let mut calls = pin!(async {
        for _ in 0..1000 {
            ready().await;
        }
    });
    let yielded = poll_fn(|cx| Poll::Ready(calls.as_mut().poll(cx).is_pending())).await;
    if yielded {
        calls.await;
    }
    yielded
}

#[test]
fn operations_that_are_always_ready_yield() {
    finishes(|| {
        filch::block_on(async {
            let (mutex, lock) = (Arc::new(Mutex::new(())), Arc::new(RwLock::new(())));
            assert!(yields(async || drop(mutex.lock().await)).await);
            assert!(yields(async || drop(mutex.clone().lock_owned().await)).await);
            assert!(yields(async || drop(lock.read().await)).await);
            assert!(yields(async || drop(lock.write().await)).await);
            let semaphore = Semaphore::new(1);
            assert!(yields(async || drop(semaphore.acquire().await)).await);
            semaphore.close();
            assert!(yields(async || drop(semaphore.acquire().await)).await);

            let (tx, mut rx) = mpsc::channel(1000);
            assert!(yields(async || drop(tx.reserve().await)).await);
            assert!(yields(async || tx.send(()).await.unwrap()).await);
            assert!(yields(async || rx.recv().await.unwrap()).await);
            rx.close();
            assert!(yields(async || assert!(tx.send(()).await.is_err())).await);
            assert!(yields(async || assert!(rx.recv().await.is_none())).await);
            assert!(yields(async || _ = rx.recv_many(&mut Vec::new(), 0).await).await);

            let abandoned = || oneshot::channel::<()>().1;
            assert!(yields(async || _ = abandoned().await).await);
            let (mut tx, _) = oneshot::channel::<()>();
            assert!(yields(async || tx.closed().await).await);
            let (_, mut rx) = broadcast::channel::<()>(1);
            assert!(yields(async || _ = rx.recv().await).await);
            let (_, mut rx) = watch::channel(());
            assert!(yields(async || _ = rx.changed().await).await);
            assert!(yields(async || _ = rx.wait_for(|()| true).await).await);
            let tx = watch::Sender::new(());
            assert!(yields(async || tx.closed().await).await);

            let (notify, barrier) = (Notify::new(), Barrier::new(1));
            let notified = async || {
                notify.notify_one();
                notify.notified().await;
            };
            assert!(!yields(notified).await, "it is free in Tokio");
            assert!(
                !yields(async || _ = barrier.wait().await).await,
                "so is the leader's"
            );
        });
    });
}

#[test]
fn waiting_costs_no_budget() {
    filch::block_on(async {
        let (_tx, mut rx) = mpsc::channel::<()>(1);
        (0..1000).for_each(|_| assert!(rx.recv().now_or_never().is_none()));
        let mutex = Mutex::new(());
        let allowed = (0..1000).take_while(|_| mutex.lock().now_or_never().is_some());
        assert_eq!(allowed.count(), 128);
    });
}

#[test]
fn a_time_out_and_an_abort_end_a_loop_that_is_always_ready() {
    async fn spin() {
        let (tx, mut rx) = mpsc::unbounded_channel();
        loop {
            tx.send(()).unwrap();
            rx.recv().await;
        }
    }
    finishes(|| {
        let runtime = runtime(1);
        let limited = runtime.spawn(async { timeout(Duration::from_millis(5), spin()).await });
        let endless = runtime.spawn(spin());
        assert!(limited.join().unwrap().is_err());
        endless.abort();
        assert!(endless.join().unwrap_err().is_cancelled());
    });
}

fn spend_the_budget() {
    while consume_budget().now_or_never().is_some() {}
}

#[test]
fn a_task_that_has_to_yield_takes_nothing_that_is_free() {
    filch::block_on(async {
        let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(2));
        let (tx, _rx) = mpsc::channel(2);
        let mut refused = [
            mutex.lock().map(drop).boxed_local(),
            lock.read().map(drop).boxed_local(),
            lock.write().map(drop).boxed_local(),
            semaphore.acquire_many(2).map(drop).boxed_local(),
            tx.reserve_many(2).map(drop).boxed_local(),
            tx.send(()).map(drop).boxed_local(),
        ];
        spend_the_budget();
        for future in &mut refused {
            assert!(future.now_or_never().is_none());
        }
        assert!(mutex.try_lock().is_ok() && lock.try_write().is_ok());
        assert_eq!((semaphore.available_permits(), tx.capacity()), (2, 2));
        for future in refused {
            future.await;
        }
        assert_eq!((semaphore.available_permits(), tx.capacity()), (2, 1));
    });
}

#[test]
fn a_task_that_has_to_yield_keeps_its_place_behind_a_holder() {
    filch::block_on(async {
        let (mutex, (tx, _rx)) = (Mutex::new(()), mpsc::channel::<()>(1));
        let held = (mutex.lock().await, tx.reserve().await);
        spend_the_budget();
        let (mut lock, mut reserve) = (pin!(mutex.lock()), pin!(tx.reserve()));
        assert!(lock.as_mut().now_or_never().is_none());
        assert!(reserve.as_mut().now_or_never().is_none());
        drop(held);
        assert!(mutex.try_lock().is_err() && tx.try_reserve().is_err());
        drop((lock.await, reserve.await));
        assert!(mutex.try_lock().is_ok() && tx.try_reserve().is_ok());
    });
}

/// Runs jobs under `buffer_unordered`, each of which calls `take`, as their consumer does.
async fn share_with_jobs(take: impl AsyncFn()) {
    for (width, takes) in [(2, 1), (7, 3), (50, 1), (300, 2)] {
        let job = async |number| {
            for _ in 0..number % 3 * takes {
                take().await;
            }
        };
        let mut jobs = pin!(stream::iter(0..1000).map(&job).buffer_unordered(width));
        let mut ended = 0;
        while let Some(()) = jobs.next().await {
            take().await;
            ended += 1;
        }
        assert_eq!(ended, 1000);
    }
}

#[test]
fn buffered_jobs_and_their_consumer_share_what_nobody_holds_across_an_await() {
    finishes(|| {
        filch::block_on(async {
            let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(1));
            let (tx, _rx) = mpsc::channel::<()>(1);
            share_with_jobs(async || drop(mutex.lock().await)).await;
            share_with_jobs(async || drop(lock.write().await)).await;
            share_with_jobs(async || drop(semaphore.acquire().await)).await;
            share_with_jobs(async || drop(tx.reserve().await)).await;
        });
    });
}

#[test]
fn a_barrier_lets_a_task_pass_that_has_no_budget() {
    filch::block_on(async {
        let barrier = Barrier::new(2);
        spend_the_budget();
        let mut first = pin!(barrier.wait());
        assert!(first.as_mut().now_or_never().is_none());
        assert!(barrier.wait().now_or_never().unwrap().is_leader());
        assert!(first.now_or_never().is_some());
    });
}

#[test]
fn a_blocking_call_in_a_task_lets_the_only_worker_go_on() {
    finishes(|| {
        let task = async {
            let (tx, mut rx) = mpsc::channel(1);
            let (reply, replied) = oneshot::channel();
            filch::spawn(async move {
                let mut sum = 0;
                while let Some(number) = rx.recv().await {
                    sum += number;
                }
                reply.send(sum).unwrap();
            });
            (1..=10).for_each(|number| tx.blocking_send(number).unwrap());
            drop(tx);
            replied.blocking_recv()
        };
        assert_eq!(runtime(1).spawn(task).join().unwrap(), Ok(55));
    });
}

#[test]
#[should_panic = "blocking_lock"]
fn a_blocking_call_on_a_local_runtime_panics() {
    let runtime = LocalRuntime::new().unwrap();
    runtime.block_on(async { *Mutex::new(()).blocking_lock() });
}

#[test]
fn send_timeout_waits_for_room_and_no_longer() {
    const LIMIT: Duration = Duration::from_secs(10);
    let run = filch::sim::run(0, async {
        let (tx, mut rx) = mpsc::channel(1);
        let start = Instant::now();
        assert_eq!(tx.send_timeout(1, Duration::ZERO).await, Ok(()));
        assert_eq!(
            tx.send_timeout(2, LIMIT).await,
            Err(SendTimeoutError::Timeout(2))
        );
        assert_eq!(start.elapsed().as_secs(), 10);
        filch::spawn(async move {
            sleep(LIMIT / 2).await;
            assert_eq!(rx.recv().await, Some(1));
            sleep(LIMIT / 2).await;
            assert_eq!(rx.len(), 1);
        });
        assert_eq!(tx.send_timeout(3, LIMIT).await, Ok(()));
        assert_eq!(
            tx.send_timeout(4, LIMIT).await,
            Err(SendTimeoutError::Closed(4))
        );
        assert_eq!(start.elapsed().as_secs(), 20);
    });
    run.unwrap();
}

/// The compiler proves `Send` for such a task with every lifetime left open, which trait bounds on an
/// inner type can defeat.
#[test]
fn a_task_can_hold_futures_of_messages_with_lifetimes() {
    type Job = Box<dyn Fn(&str) -> &str + Send + Sync>;
    let task = async {
        let (tx, mut rx) = mpsc::channel::<(Job, &'static str)>(1);
        assert!(tx.send((Box::new(str::trim), " a ")).await.is_ok());
        let mutex = Mutex::new(rx.recv().await.unwrap());
        let (tx, mut rx) = watch::channel(mutex.lock().await.1);
        tx.send(" b ").unwrap();
        rx.changed().await.unwrap();
        let text = *rx.wait_for(|text| text.len() == 3).await.unwrap();
        mutex.lock().await.0(text).to_owned()
    };
    assert_eq!(filch::spawn(task).join().unwrap(), "b");
}
