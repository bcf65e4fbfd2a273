//! A dump finds cycles through locks and joins, and none that are not there.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use filch::sync::{Mutex, MutexGuard, Notify, OnceCell, RwLock};
use filch::task::{JoinSet, yield_now};
use filch::time::{sleep, timeout};
use filch::{select, spawn};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::{assert_has, assert_possible, dump_of, leak, mutexes, nest, settle, settled};
use crate::support::{eventually, finishes, in_child_process, runtime};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_ring_of_locks_is_printed_first_as_a_chain_without_its_bystanders() {
    let [a, b, c] = mutexes();
    let (dump, (ring, line)) = dump_of(|| {
        let line = line!();
        let ring = [
            spawn(nest(a.lock(), b.lock())),
            spawn(nest(b.lock(), c.lock())),
            spawn(nest(c.lock(), a.lock())),
        ];
        spawn(async { drop(a.lock().await) });
        (ring.map(|task| task.id()), line)
    });
    assert_eq!(dump.deadlocks(), [ring]);
    let (text, at) = (dump.to_string(), |offset| {
        format!("{}:{}:", file!(), line + offset)
    });
    let lines = Vec::from_iter(text.lines());
    assert_eq!(lines[0], "deadlock:");
    assert_has(lines[1], &format!("task {}, spawned at {}", ring[0], at(2)));
    assert_has(lines[2], &format!("a Mutex lock at {}", at(2)));
    assert_has(
        lines[2],
        &format!("held by task {} (taken at {}", ring[1], at(3)),
    );
}

#[test]
fn every_kind_of_cycle_is_found_once() {
    let [relocked, joined, set, mapped, other, a, b] = mutexes();
    let [x, y, reread, downgraded] = [(); 4].map(|()| leak(RwLock::new(())));
    let cell = leak(OnceCell::<()>::new());
    let (dump, members) = dump_of(|| {
        let narrowed = async { MutexGuard::map(mapped.lock().await, |unit| unit) };
        // Each of the two waits for a member of the cycle.
        let either = async {
            select! { biased; _ = a.lock() => {} _ = b.lock() => {} }
        };
        let child = || async { drop(set.lock().await) };
        let cycles = [
            (1, spawn(nest(relocked.lock(), relocked.lock()))),
            (
                2,
                spawn(nest(joined.lock(), async {
                    spawn(async { drop(joined.lock().await) }).await
                })),
            ),
            (
                2,
                spawn(nest(set.lock(), async move {
                    JoinSet::from_iter([child(), child()]).join_all().await
                })),
            ),
            (2, spawn(nest(narrowed, other.lock()))),
            (2, spawn(nest(a.lock(), b.lock()))),
            (2, spawn(nest(x.read(), y.write()))),
            (2, spawn(nest(reread.read(), reread.read()))),
            (
                1,
                spawn(nest(
                    async { downgraded.write().await.downgrade() },
                    downgraded.write(),
                )),
            ),
            (
                1,
                spawn(async {
                    *cell
                        .get_or_init(|| async { *cell.get_or_init(pending).await })
                        .await
                }),
            ),
        ];
        spawn(nest(other.lock(), mapped.lock()));
        spawn(nest(b.lock(), either));
        spawn(nest(y.write(), x.write()));
        spawn(async { drop(reread.write().await) });
        cycles.map(|(len, task)| (task.id(), len))
    });
    let found = Vec::from_iter(dump.deadlocks().iter().map(|cycle| (cycle[0], cycle.len())));
    assert_eq!(found, members, "{dump}");
    assert_has(&dump.to_string(), "and 4 more cycles");
}

#[test]
fn a_timer_or_an_owned_guard_makes_a_cycle_only_possible() {
    let [a, b] = mutexes();
    let (dump, _) = dump_of(|| {
        spawn(nest(a.lock(), b.lock()));
        spawn(nest(b.lock(), timeout(HOUR, a.lock())))
    });
    assert_possible(&dump, "timer");

    let mutex = Arc::new(Mutex::new(()));
    let (dump, _) = dump_of(|| {
        spawn(async move {
            let held = mutex.clone().lock_owned().await;
            spawn(nest(async { held }, pending::<()>()));
            drop(mutex.lock().await);
        })
    });
    assert_possible(&dump, "owned guard");
}

#[test]
fn a_timer_counts_though_the_last_poll_passed_over_it() {
    let ([a, b], go) = (mutexes(), leak(Notify::new()));
    let (runtime, _) = settled(|| {
        spawn(nest(b.lock(), a.lock()));
        spawn(async {
            let mut futures = FuturesUnordered::new();
            futures.push(futures::future::Either::Left(nest(a.lock(), sleep(HOUR))));
            futures.push(futures::future::Either::Right(nest(
                go.notified(),
                b.lock(),
            )));
            futures.next().await;
        })
    });
    go.notify_one();
    assert_possible(&settle(&runtime), "timer");
}

#[test]
fn a_cycle_through_a_futures_unordered_is_only_possible_since_the_holder_may_be_another_future() {
    let [a, b] = mutexes();
    let (runtime, ring) = settled(|| {
        let one = spawn(nest(b.lock(), a.lock()));
        let futures = FuturesUnordered::from_iter([nest(a.lock(), b.lock())]);
        [one.id(), spawn(futures.count()).id()]
    });
    eventually(|| {
        let dump = runtime.handle().dump();
        assert!(dump.deadlocks().is_empty(), "{dump}");
        dump.possible_deadlocks() == [ring]
    });
}

#[test]
fn futures_of_one_task_that_share_a_lock_are_no_certain_deadlock() {
    let [a] = mutexes();
    let (dump, _) = dump_of(|| {
        let futures = FuturesUnordered::from_iter([(); 2].map(|()| async {
            let _held = a.lock().await;
            pending::<()>().await;
        }));
        spawn(futures.count())
    });
    assert_possible(&dump, "same task");
}

#[test]
fn a_guard_that_another_thread_dropped_is_held_no_more() {
    let [a] = mutexes();
    let (dump, _) = dump_of(|| {
        spawn(async move {
            let held = a.lock().await;
            let retake = move || {
                drop(held);
                a.try_lock().unwrap()
            };
            let _held = std::thread::spawn(retake).join().unwrap();
            drop(a.lock().await);
        })
    });
    assert!(dump.to_string().starts_with("1 task"), "{dump}");
}

#[test]
fn a_ring_of_100_000_tasks_is_found_and_fits_a_screen() {
    // Every later dump in the process reads the slots that these locks took.
    in_child_process(&[], || {
        let locks = leak(Vec::from_iter((0..100_000).map(|_| Mutex::new(()))));
        let (dump, ()) = dump_of(|| {
            for (n, lock) in locks.iter().enumerate() {
                spawn(nest(lock.lock(), locks[(n + 1) % locks.len()].lock()));
            }
        });
        assert_eq!(
            Vec::from_iter(dump.deadlocks().iter().map(Vec::len)),
            [locks.len()]
        );
        assert!(dump.to_string().lines().count() < 50);
    });
}

#[test]
fn locks_that_are_taken_in_both_orders_under_a_third_never_show_one() {
    finishes(|| {
        let (runtime, [gate, a, b]) = (runtime(2), mutexes());
        let stop = leak(AtomicBool::new(false));
        let tasks = Vec::from_iter((0..8).map(|n| {
            let (first, second) = if n % 2 == 0 { (a, b) } else { (b, a) };
            runtime.spawn(async move {
                while !stop.load(SeqCst) {
                    nest(gate.lock(), nest(first.lock(), second.lock())).await;
                    nest(first.lock(), async { spawn(yield_now()).await }).await;
                }
            })
        }));
        let mut with_holders = 0;
        while with_holders < 500 {
            let text = runtime.dump().to_string();
            assert!(text.starts_with(char::is_numeric), "{text}");
            with_holders += usize::from(text.contains("held by task"));
        }
        stop.store(true, SeqCst);
        tasks.into_iter().for_each(|task| task.join().unwrap());
    });
}

/// The second line of the text is the first member's spawn, and the third its wait.
#[track_caller]
fn assert_abandoned(dump: &filch::runtime::Dump, [first, second]: [u32; 2]) {
    let text = dump.to_string();
    assert_eq!(dump.deadlocks().len(), 1, "{text}");
    let wait = text
        .lines()
        .find(|line| line.contains("granted"))
        .expect(&text);
    let (wanted, held) = wait.split_once("held by").unwrap();
    assert_has(wanted, &format!("{}:{second}:", file!()));
    assert_has(held, &format!("future from {}:{first}:", file!()));
}

#[test]
#[rustfmt::skip]
fn a_lock_that_was_granted_to_a_future_which_is_no_longer_polled_is_a_deadlock_with_both_lines() {
    let (mutex, rwlock) = (leak(Mutex::new(())), leak(RwLock::new(())));
    macro_rules! case {
        ($held:expr, $first:expr, $second:expr) => {
            for is_granted_first in [true, false] {
                let (held, go) = ($held.unwrap(), leak(Notify::new()));
                let (runtime, _) = settled(|| spawn(async move {
                    let mut abandoned = std::pin::pin!($first);
                    assert!(futures::poll!(&mut abandoned).is_pending());
                    if is_granted_first {
                        go.notified().await;
                    }
                    drop($second.await);
                }));
                assert!(settle(&runtime).deadlocks().is_empty());
                drop(held);
                go.notify_one();
                assert_abandoned(&settle(&runtime), [line!(); 2]);
            }
        };
    }
    case!(mutex.try_lock(), mutex.lock(), mutex.lock());
    case!(rwlock.try_write(), rwlock.read(), rwlock.write());
    case!(rwlock.try_read(), rwlock.write(), rwlock.read());
}

#[test]
fn an_abandoned_future_is_told_from_a_later_one_of_the_same_line_and_from_a_third_task() {
    const LINE: u32 = line!() + 2;
    async fn visit(mutex: &Mutex<()>) {
        drop(mutex.lock().await);
    }
    let [a] = mutexes();
    let held = a.try_lock().unwrap();
    let (runtime, (culprit, bystander)) = settled(|| {
        let culprit = spawn(async move {
            let mut first = Box::pin(visit(a));
            select! { biased; _ = &mut first => {} _ = async {} => visit(a).await }
        });
        (culprit, spawn(visit(a)))
    });
    drop(held);
    let dump = settle(&runtime);
    assert_abandoned(&dump, [LINE; 2]);
    assert_eq!(dump.deadlocks(), [[culprit.id()]]);
    let wait = super::find(&dump, bystander.id()).waiting_for().unwrap();
    assert_has(
        &wait.to_string(),
        &format!("held by task {} (granted", culprit.id()),
    );

    // Dropping the future passes the lock on, and leaves no holder behind.
    culprit.abort();
    assert!(settle(&runtime).tasks().is_empty());
    let _held = a.try_lock().unwrap();
    runtime.block_on(async { drop(spawn(visit(a))) });
    assert!(!settle(&runtime).to_string().contains("granted"));
}

#[test]
fn a_deadlock_stays_certain_while_and_after_another_dump_takes_stacks() {
    let [a, b, c] = mutexes();
    let go = leak(Notify::new());
    let (runtime, (ring, late)) = settled(|| {
        let ring = [
            spawn(nest(a.lock(), b.lock())),
            spawn(nest(b.lock(), a.lock())),
        ];
        let late = spawn(nest(go.notified(), nest(c.lock(), c.lock())));
        (ring.map(|task| task.id()), late.id())
    });
    // Nobody runs the tasks, so they stay ready after this has woken them.
    let handle = runtime.handle();
    std::thread::scope(|scope| {
        scope.spawn(|| handle.dump_with_stacks(Duration::from_millis(200)));
    });
    assert_eq!(handle.dump().deadlocks(), [ring]);
    assert_eq!(settle(&runtime).deadlocks(), [ring]);

    // The stacks are not complete until this task has been polled, which its set never is again.
    let set = filch::task::LocalSet::new();
    let unpolled = set.spawn_local(pending::<()>());
    runtime.block_on(set.run_until(async {
        yield_now().await;
        yield_now().await;
    }));
    std::thread::scope(|scope| {
        let probing = scope.spawn(|| handle.dump_with_stacks(crate::support::PATIENCE));
        eventually(|| {
            let dump = handle.dump();
            assert_eq!(dump.deadlocks(), [ring], "{dump}");
            super::find(&dump, unpolled.id()).state() == filch::runtime::TaskState::Ready
        });
        go.notify_one();
        let mut found = settle(&runtime).deadlocks().to_vec();
        found.sort();
        assert_eq!(found, [ring.to_vec(), vec![late]]);
        drop(set);
        probing.join().unwrap();
    });
}
