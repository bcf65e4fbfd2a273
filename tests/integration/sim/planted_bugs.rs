//! Six kinds of bug are each found and replayed, and their corrected versions pass.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::sim;
use filch::sync::{Mutex, Notify, mpsc, oneshot};
use filch::task::{JoinSet, yield_now};
use filch::time::{Duration, sleep, timeout};

use crate::runtime::assert_contains;

const TICK: Duration = Duration::from_millis(10);

pub(super) fn check<F: Future>(program: fn(is_fixed: bool) -> F, symptom: &str) {
    let failure = sim::explore(0..1000, || program(false)).expect_err("the bug was not found");
    assert_contains(&failure, symptom);
    assert!(!failure.to_string().contains("not repeatable"), "{failure}");
    // Only a search shrinks, so these are of the whole seed.
    let replays = [(); 3].map(|()| {
        let replayed = sim::run(failure.seed(), program(false)).map(drop);
        replayed.unwrap_err().to_string()
    });
    assert_contains(&replays[0], symptom);
    for replay in &replays {
        assert_eq!(*replay, replays[0]);
    }
    let passes = |seed| sim::run(seed, program(false)).is_ok();
    assert!(
        (0..1000).any(passes),
        "it fails under every seed, so it is no race"
    );
    sim::explore(0..1000, || program(true)).unwrap();
}

#[test]
fn a_lost_update() {
    async fn program(is_fixed: bool) {
        let balance = Arc::new(Mutex::new(0));
        let deposit = |balance: Arc<Mutex<u32>>| async move {
            let guard = balance.lock().await;
            let (seen, guard) = (*guard, is_fixed.then_some(guard));
            yield_now().await;
            *match guard {
                Some(guard) => guard,
                None => balance.lock().await,
            } = seen + 1;
        };
        JoinSet::from_iter([balance.clone(), balance.clone()].map(deposit))
            .join_all()
            .await;
        assert_eq!(*balance.lock().await, 2, "a deposit was lost");
    }
    check(program, "a deposit was lost");
}

#[test]
fn a_lock_order_deadlock() {
    async fn program(is_fixed: bool) {
        let locks = Arc::new([Mutex::new(()), Mutex::new(())]);
        let take_both = |first: usize| {
            let locks = locks.clone();
            async move {
                let _first = locks[first].lock().await;
                yield_now().await;
                let _second = locks[1 - first].lock().await;
            }
        };
        JoinSet::from_iter([0, usize::from(!is_fixed)].map(take_both))
            .join_all()
            .await;
    }
    check(program, "2 waiting");
}

#[test]
fn a_missed_notification() {
    async fn program(is_fixed: bool) {
        let shared = Arc::new((AtomicBool::new(false), Notify::new()));
        let theirs = shared.clone();
        filch::spawn(async move {
            theirs.0.store(true, SeqCst);
            theirs.1.notify_waiters();
        });
        let (is_ready, notify) = &*shared;
        let subscribed = is_fixed.then(|| notify.notified());
        if !is_ready.load(SeqCst) {
            yield_now().await;
            subscribed.unwrap_or_else(|| notify.notified()).await;
        }
    }
    check(program, "deadlock");
}

#[test]
fn data_lost_by_cancellation_in_select() {
    async fn program(is_fixed: bool) {
        let (mut writer, mut reader) = filch::io::duplex(16);
        let (tick, mut ticks) = mpsc::channel(1);
        filch::spawn(async move { tick.send(()).await });
        filch::spawn(async move {
            writer.write_all(b"ab").await?;
            yield_now().await;
            writer.write_all(b"cd").await
        });
        let mut frame = [0; 4];
        let mut filled = 0;
        while filled < 4 {
            let rest = &mut frame[filled..];
            let read = async {
                if is_fixed {
                    reader.read(rest).await
                } else {
                    reader.read_exact(rest).await
                }
            };
            filch::select! {
                read = read => filled += read.expect("half a frame was lost"),
                Some(()) = ticks.recv() => {}
            }
        }
        assert_eq!(&frame, b"abcd");
    }
    check(program, "half a frame was lost");
}

#[test]
fn a_time_out_racing_a_reply() {
    async fn program(is_fixed: bool) {
        let charges = Arc::new(AtomicU32::new(0));
        let request = || {
            let (charges, (reply, replied)) = (charges.clone(), oneshot::channel());
            filch::spawn(async move {
                sleep(TICK).await;
                if !(is_fixed && charges.load(SeqCst) > 0) {
                    charges.fetch_add(1, SeqCst);
                }
                reply.send(())
            });
            replied
        };
        if timeout(TICK, request()).await.is_err() {
            request().await.unwrap();
        }
        assert_eq!(charges.load(SeqCst), 1, "the retry charged again");
    }
    check(program, "the retry charged again");
}

#[test]
fn an_assumed_start_order() {
    async fn program(is_fixed: bool) {
        let is_listening = Arc::new(AtomicBool::new(false));
        let theirs = is_listening.clone();
        let server = filch::spawn(async move { theirs.store(true, SeqCst) });
        if is_fixed {
            server.await.unwrap();
        }
        let client = filch::spawn(async move {
            // A head start that uniform choice would almost never make up for.
            for _ in 0..50 {
                yield_now().await;
            }
            assert!(is_listening.load(SeqCst), "connection refused");
        });
        client.await.unwrap();
    }
    check(program, "connection refused");
}
