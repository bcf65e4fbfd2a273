//! A guard or a lock's future that may have gone to another task is in no certain deadlock. One that cannot have
//! gone anywhere still is.

use std::future::pending;
use std::sync::Arc;

use filch::runtime::Dump;
use filch::sync::{Barrier, Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};
use filch::task::{self, block_in_place, yield_now};
use filch::{block_on, spawn};
use futures::FutureExt;

use super::{assert_possible, dump_of, dump_when, leak, mutexes, nest, settle, settled};
use crate::support::{in_child_process, runtime};

const HANDED_ON: &str = "may have gone";

type Parcel = Box<dyn Send + Sync>;

/// The ways to give something away. What they return keeps it alive.
const WAYS_OUT: [fn(Parcel) -> Box<dyn Send>; 9] = [
    |parcel| Box::new(spawn(keep(parcel))),
    |parcel| Box::new(task::spawn_local(keep(parcel))),
    |parcel| Box::new(spawn(async { drop(spawn(keep(parcel))) })),
    |parcel| {
        (0..100).for_each(|_| drop(spawn(async {})));
        Box::new(spawn(keep(parcel)))
    },
    |parcel| {
        let (sender, receiver) = oneshot::channel();
        Box::new((sender.send(parcel), receiver))
    },
    |parcel| {
        let (sender, receiver) = mpsc::channel(1);
        Box::new((sender.try_send(parcel), receiver))
    },
    |parcel| {
        let (sender, receiver) = mpsc::unbounded_channel();
        Box::new((sender.send(parcel), receiver))
    },
    |parcel| {
        let (sender, receiver) = broadcast::channel(1);
        Box::new((sender.send(Arc::new(parcel)), receiver))
    },
    |parcel| {
        let (sender, receiver) = watch::channel(None);
        Box::new((sender.send(Some(parcel)), receiver))
    },
];

async fn keep(parcel: impl Sized) {
    nest(async { parcel }, pending::<()>()).await;
}

#[test]
fn a_borrowed_guard_that_was_given_away_makes_a_cycle_only_possible() {
    for give in WAYS_OUT {
        let ([a, b, c], rwlock) = (mutexes(), leak(RwLock::new(())));
        let (dump, ()) = dump_of(|| {
            spawn(async move {
                let _kept = give(Box::new(a.lock().await));
                drop(a.lock().await);
            });
            spawn(async move {
                let guard = rwlock.read().await;
                yield_now().await;
                let _kept = give(Box::new(guard));
                drop(rwlock.write().await);
            });
            spawn(nest(
                async move { give(Box::new(b.lock().await)) },
                c.lock(),
            ));
            spawn(nest(c.lock(), b.lock()));
        });
        assert_possible(&dump, HANDED_ON);
        assert_eq!(dump.possible_deadlocks().len(), 3, "{dump}");
    }
}

#[test]
fn a_future_that_was_given_away_and_then_granted_its_lock_makes_a_cycle_only_possible() {
    for give in WAYS_OUT {
        let mutex = Arc::new(Mutex::new(()));
        let held = mutex.clone().try_lock_owned().unwrap();
        let (runtime, _) = settled(|| {
            spawn(async move {
                let mut future = Box::pin(mutex.clone().lock_owned());
                assert!(futures::poll!(&mut future).is_pending());
                let _kept = give(Box::new(future));
                drop(mutex.lock().await);
            })
        });
        drop(held);
        assert_possible(&settle(&runtime), HANDED_ON);
    }
}

#[test]
fn a_task_no_longer_waits_for_a_future_that_another_has_polled_or_dropped() {
    for is_polled in [true, false] {
        let [a, b] = mutexes();
        // Another library's channels, which leave no notes and are no hand-offs that can be seen.
        let (sender, receiver) = futures::channel::oneshot::channel();
        let (_never, other_library) = futures::channel::oneshot::channel::<()>();
        let (dump, giver) = dump_of(|| {
            spawn(nest(b.lock(), a.lock()));
            let giver = spawn(nest(a.lock(), async move {
                let mut future = b.lock().boxed();
                assert!(futures::poll!(&mut future).is_pending());
                _ = sender.send(future);
                other_library.await
            }));
            spawn(async move {
                let future = receiver.await.unwrap();
                if is_polled {
                    drop(future.await);
                }
            });
            giver.id()
        });
        assert!(super::find(&dump, giver).waits().is_empty(), "{dump}");
        assert!(!dump.to_string().contains("deadlock"), "{dump}");
    }
}

#[test]
fn owned_guards_and_permits_that_went_to_a_thread_are_in_no_certain_deadlock() {
    let (mutex, rwlock) = (Arc::new(Mutex::new(())), Arc::new(RwLock::new(())));
    let pool = Arc::new(Semaphore::new(1));
    let (to_thread, _parcels) = std::sync::mpsc::channel::<Parcel>();
    let give = move |parcel| to_thread.send(parcel).unwrap();
    let (dump, ()) = dump_of(|| {
        let (first, second) = (give.clone(), give.clone());
        spawn(async move {
            first(Box::new(mutex.clone().lock_owned().await));
            drop(mutex.lock().await);
        });
        spawn(async move {
            second(Box::new(rwlock.clone().write_owned().await.downgrade()));
            drop(rwlock.write().await);
        });
        spawn(async move {
            give(Box::new(pool.clone().acquire_owned().await));
            drop(pool.acquire().await);
        });
    });
    assert_possible(&dump, "owned guard");
}

#[test]
fn a_guard_that_a_job_or_a_block_on_gave_away_or_was_given_makes_a_cycle_only_possible() {
    // Their threads wait for good.
    in_child_process(&[], || {
        let (runtime, [a, b, c, d, e]) = (leak(runtime(2)), mutexes());
        runtime.spawn(async move {
            let guard = a.lock().await;
            task::spawn_blocking(move || block_on(keep(guard)));
            drop(a.lock().await);
        });
        runtime.spawn_blocking(move || {
            spawn(keep(b.blocking_lock()));
            drop(b.blocking_lock());
        });
        runtime.spawn(async move {
            let guard = c.lock().await;
            block_in_place(|| block_on(async { drop(spawn(keep(guard))) }));
            drop(c.lock().await);
        });
        std::thread::spawn(move || {
            runtime.block_on(async {
                let guard = d.lock().await;
                yield_now().await;
                spawn(keep(guard));
                drop(d.lock().await);
            });
        });
        let stuck = runtime.spawn_blocking(move || drop((e.blocking_lock(), e.blocking_lock())));
        let cycles = |dump: &Dump| dump.deadlocks().len() + dump.possible_deadlocks().len();
        let dump = dump_when(runtime.handle(), |dump| cycles(dump) == 5);
        assert_eq!(dump.deadlocks(), [[stuck.id()]], "{dump}");
    });
}

#[test]
fn a_child_that_may_have_the_guard_counts_only_if_it_is_stuck_too_and_has_given_nothing_away() {
    let [a, b] = mutexes();
    let (dump, ()) = dump_of(|| {
        spawn(async move {
            let guard = a.lock().await;
            let child = async move {
                spawn(keep(guard));
                drop(a.lock().await);
            };
            spawn(child).await
        });
    });
    assert_possible(&dump, HANDED_ON);

    let (dump, _) = dump_of(|| {
        spawn(async move {
            let guard = b.lock().await;
            spawn(nest(async { guard }, b.lock()));
            drop(b.lock().await);
        })
    });
    assert_eq!(dump.deadlocks().len(), 1, "{dump}");
}

#[test]
fn a_deadlock_is_certain_after_earlier_hand_offs_and_beside_what_can_carry_no_guard() {
    let ([a, b], barrier, notify) = (mutexes(), leak(Barrier::new(2)), leak(Notify::new()));
    let (runtime, (numbers, _receiver)) = (runtime(2), mpsc::unbounded_channel());
    let work = |first: &'static Mutex<()>, second: &'static Mutex<()>| {
        let numbers = numbers.clone();
        runtime.spawn(async move {
            let (texts, _receiver) = mpsc::unbounded_channel();
            // More than a stamp can count.
            for round in 0..5000 {
                let _held = first.lock().await;
                match round % 100 {
                    0 => texts.send(String::new()).unwrap(),
                    _ => drop(spawn(async {})),
                }
            }
            let _held = first.lock().await;
            numbers.send(1_u64).unwrap();
            notify.notify_one();
            filch::fs::canonicalize(".").await.unwrap();
            barrier.wait().await;
            drop(second.lock().await);
        })
    };
    let mut tasks = [work(a, b), work(b, a)];
    tasks.sort_by_key(|task| task.id());
    let dump = dump_when(runtime.handle(), |dump| {
        dump.to_string().contains("deadlock")
    });
    assert_eq!(dump.deadlocks(), [tasks.map(|task| task.id())], "{dump}");
}
