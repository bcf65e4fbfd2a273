//! A cycle is certain only if nothing but its own members can end it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use filch::io::AsyncReadExt;
use filch::net::{TcpListener, TcpStream};
use filch::sync::{Notify, RwLock, Semaphore, mpsc, oneshot};
use filch::task::yield_now;
use filch::{join, select, spawn};
use futures::StreamExt;
use futures::future::{self, BoxFuture, FutureExt};
use futures::stream::FuturesUnordered;

use super::{assert_possible, dump_when, leak, mutexes, nest, settle, settled};
use crate::support::{eventually, finishes, on_drop, runtime};

type Waiting = BoxFuture<'static, ()>;

/// Waits that something outside any cycle can end.
fn outside_waits() -> [Waiting; 5] {
    let [elsewhere] = mutexes();
    let socket = async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        _ = stream.read_u8().await;
    };
    let other_library = async {
        let (_sender, receiver) = futures::channel::oneshot::channel::<()>();
        _ = receiver.await;
    };
    let held = elsewhere.try_lock().unwrap();
    [
        socket.boxed(),
        other_library.boxed(),
        async { Notify::new().notified().await }.boxed(),
        async { _ = spawn(future::pending::<()>()).await }.boxed(),
        async move { drop((elsewhere.lock().await, held)) }.boxed(),
    ]
}

/// Ways to wait for two things in one task.
const COMBINATORS: [fn(Waiting, Waiting) -> Waiting; 4] = [
    |a, b| async { _ = join!(a, b) }.boxed(),
    |a, b| {
        async {
            select! { biased; _ = a => {} _ = b => {} }
        }
        .boxed()
    },
    |a, b| future::join(a, b).map(drop).boxed(),
    |a, b| future::select(a, b).map(drop).boxed(),
];

#[test]
fn a_cycle_whose_member_has_another_wait_is_only_possible_and_is_shown_once_it_lasts() {
    let (runtime, cases) = settled(|| {
        let mut cases = Vec::new();
        for combine in COMBINATORS {
            for outside in outside_waits() {
                let [a] = mutexes();
                let (first, second) = (
                    nest(a.lock(), outside).boxed(),
                    async { drop(a.lock().await) }.boxed(),
                );
                cases.push(vec![spawn(combine(first, second)).id()]);
            }
            for outside in outside_waits() {
                let [a, b] = mutexes();
                let wants_b = combine(async { drop(b.lock().await) }.boxed(), outside);
                cases.push(vec![
                    spawn(nest(a.lock(), wants_b)).id(),
                    spawn(nest(b.lock(), a.lock())).id(),
                ]);
            }
        }
        cases
    });
    let mut dump = settle(&runtime);
    eventually(|| {
        dump = settle(&runtime);
        assert!(dump.deadlocks().is_empty(), "{dump}");
        dump.possible_deadlocks().len() == cases.len()
    });
    assert!(dump.tasks()[0].age() >= Duration::from_secs(1), "{dump}");
    let mut found = dump.possible_deadlocks().to_vec();
    found.sort();
    assert_eq!(found, cases);
}

#[test]
fn a_wait_that_a_futures_unordered_has_passed_over_still_counts() {
    let ([a, b], go) = (mutexes(), leak(Notify::new()));
    let (_reply, receiver) = oneshot::channel::<()>();
    let (runtime, _) = settled(|| {
        spawn(nest(b.lock(), a.lock()));
        let futures = [
            nest(a.lock(), receiver).boxed(),
            nest(go.notified(), b.lock()).boxed(),
        ];
        spawn(FuturesUnordered::from_iter(futures).count())
    });
    go.notify_one();
    settle(&runtime);
    let dump = dump_when(runtime.handle(), |dump| {
        dump.to_string().contains("deadlock")
    });
    assert_possible(&dump, "not listed");
}

#[test]
fn a_busy_program_that_shares_locks_under_join_and_select_shows_no_deadlock_in_10_000_dumps() {
    finishes(|| {
        let (runtime, [a, b], stop) = (runtime(2), mutexes(), leak(AtomicBool::new(false)));
        let (rwlock, pool) = (leak(RwLock::new(())), leak(Semaphore::new(2)));
        let (mailbox, mut requests) = mpsc::channel::<oneshot::Sender<()>>(1);
        let mailbox = leak(mailbox);
        runtime.spawn(async move {
            while let Some(reply) = requests.recv().await {
                _ = reply.send(());
            }
        });
        let work = move || async move {
            let ask = || async {
                let (reply, answer) = oneshot::channel();
                mailbox.send(reply).await.unwrap();
                answer.await.unwrap();
            };
            while !stop.load(SeqCst) {
                let elsewhere = || {
                    let (done, waited) = futures::channel::oneshot::channel();
                    spawn(async { done.send(()) });
                    waited
                };
                join!(nest(a.lock(), ask()), nest(a.lock(), elsewhere()));
                future::join(nest(b.lock(), elsewhere()), nest(b.lock(), yield_now())).await;
                // The two orders would deadlock, but for the way out.
                nest(a.lock(), async {
                    select! { _ = b.lock() => {} _ = elsewhere() => {} }
                })
                .await;
                nest(b.lock(), async {
                    select! { _ = a.lock() => {} _ = ask() => {} }
                })
                .await;
                join!(
                    nest(rwlock.read(), ask()),
                    nest(rwlock.write(), elsewhere())
                );
                nest(pool.acquire(), nest(a.lock(), ask())).await;
            }
        };
        let tasks = [(); 4].map(|()| runtime.spawn(work()));
        std::thread::scope(|scope| {
            scope.spawn(|| runtime.block_on(work()));
            let _stopped = on_drop(|| stop.store(true, SeqCst));
            let mut with_holders = 0;
            while with_holders < 10_000 {
                let dump = runtime.dump();
                assert!(dump.deadlocks().is_empty(), "{dump}");
                with_holders += usize::from(dump.to_string().contains("held by"));
            }
        });
        tasks.into_iter().for_each(|task| task.join().unwrap());
    });
}
