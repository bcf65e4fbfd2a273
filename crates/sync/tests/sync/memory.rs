//! What is allocated, and what is given back.

use std::collections::VecDeque;
use std::future::pending;
use std::pin::pin;
use std::task::Waker;
use std::time::Duration;

use allocation_counter::measure;
use filch_sync::internal::{channel_with_timer, smallbox};
use filch_sync::{Barrier, Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, watch};

use crate::{now, poll_with};

/// Once warm, `step` allocates nothing.
#[track_caller]
fn assert_steady(mut step: impl FnMut()) {
    (0..5000).for_each(|_| step());
    assert_eq!(measure(|| (0..5000).for_each(|_| step())).count_total, 0);
}

/// Has `future` wait until `release` is called.
fn wait_through(future: impl Future, release: impl FnOnce()) {
    let mut future = pin!(future);
    assert!(poll_with(future.as_mut(), Waker::noop()).is_pending());
    release();
    now(future);
}

#[test]
fn waiting_allocates_nothing() {
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(1));
    let (notify, barrier) = (Notify::new(), Barrier::new(2));
    assert_steady(|| {
        let held = (mutex.try_lock(), lock.try_read(), semaphore.try_acquire());
        wait_through(mutex.lock(), || drop(held.0));
        wait_through(lock.write(), || drop(held.1));
        wait_through(semaphore.acquire(), || drop(held.2));
        wait_through(notify.notified(), || notify.notify_one());
        wait_through(notify.notified(), || notify.notify_waiters());
        wait_through(barrier.wait(), || _ = now(barrier.wait()));
    });
}

#[test]
fn messages_allocate_nothing() {
    let (tx, mut rx) = mpsc::channel(1);
    assert_steady(|| {
        wait_through(rx.recv(), || tx.try_send(1).unwrap());
        tx.try_send(2).unwrap();
        wait_through(tx.send(3), || _ = rx.try_recv());
        rx.try_recv().unwrap();
    });
    let (tx, mut rx) = broadcast::channel(4);
    assert_steady(|| wait_through(rx.recv(), || _ = tx.send(1)));
    let (tx, mut rx) = watch::channel(0);
    assert_steady(|| wait_through(rx.changed(), || _ = tx.send(1)));
}

#[test]
fn waiting_with_a_time_out_allocates_nothing() {
    let (tx, mut rx) = channel_with_timer(1, |_| smallbox!(pending()));
    tx.try_send(0).unwrap();
    assert_steady(|| wait_through(tx.send_timeout(1, Duration::MAX), || _ = rx.try_recv()));
}

#[test]
fn blocking_allocates_nothing() {
    let ((ping, mut pinged), (pong, mut ponged)) = (mpsc::channel(1), mpsc::channel(1));
    let echo = std::thread::spawn(move || {
        while let Some(()) = pinged.blocking_recv() {
            pong.blocking_send(()).unwrap();
        }
    });
    assert_steady(|| {
        ping.blocking_send(()).unwrap();
        ponged.blocking_recv().unwrap();
    });
    drop(ping);
    echo.join().unwrap();
}

#[test]
fn a_steady_backlog_allocates_nothing() {
    for backlog in [0, 1000, 1023, 1024, 1025, 2048, 100_000] {
        let (tx, mut rx) = mpsc::unbounded_channel();
        (0..backlog).for_each(|_| tx.send(0_u64).unwrap());
        assert_steady(|| {
            tx.send(0).unwrap();
            rx.try_recv().unwrap();
        });
    }
}

#[test]
fn memory_follows_the_length_of_a_channel() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    let full = measure(|| (0..1_000_000_u64).for_each(|n| tx.send(n).unwrap())).bytes_current;
    assert!(full < 8_100_000, "{full}");
    let mut read = |count| measure(|| (0..count).for_each(|_| _ = rx.try_recv())).bytes_current;
    let tenth = full + read(900_000);
    assert!(tenth < 900_000, "{tenth}");
    let empty = tenth + read(100_000);
    assert!(empty <= 8192, "{empty}");
}

#[test]
fn a_backlog_keeps_its_order_and_length() {
    fn check<T: PartialEq + std::fmt::Debug>(message: fn(usize) -> T) {
        let (tx, mut rx) = mpsc::unbounded_channel();
        let mut expected = VecDeque::new();
        // Runs of every length up to a few chunks, in and out.
        for round in 0..400 {
            for n in 0..round * 7 % 150 {
                tx.send(message(round + n)).unwrap();
                expected.push_back(message(round + n));
            }
            assert_eq!(rx.len(), expected.len());
            let (mut taken, count) = (Vec::new(), expected.len().min(round * 11 % 157));
            now(rx.recv_many(&mut taken, count));
            assert!(taken.into_iter().eq(expected.drain(..count)));
            assert_eq!(rx.try_recv().ok(), expected.pop_front());
        }
    }
    check(|n| [n; 64]);
    check(|n| [n; 3]);
    check(|_| ());
}

#[test]
fn a_broadcast_channel_takes_memory_as_it_is_used() {
    let mut ends = None;
    let unused = measure(|| ends = Some(broadcast::channel(1_000_000))).bytes_total;
    assert!(unused < 32 * 1024, "{unused}");
    let (tx, mut rx) = ends.unwrap();
    let used = measure(|| (0..5000_u64).for_each(|n| _ = tx.send(n))).bytes_total;
    assert!(used < 5000 * 64, "{used}");
    assert!((0..5000).all(|n| rx.try_recv() == Ok(n)));
    let small = measure(|| drop(broadcast::channel::<u64>(1024))).bytes_total;
    assert!(small < 2048, "{small}");
}

#[test]
fn a_broadcast_channel_of_any_size_keeps_its_latest_messages() {
    for capacity in (0..14).map(|bits| 1_u64 << bits) {
        let (tx, mut rx) = broadcast::channel(capacity as usize);
        (0..capacity + 77).for_each(|n| _ = tx.send(n));
        assert_eq!(
            rx.try_recv(),
            Err(broadcast::error::TryRecvError::Lagged(77))
        );
        assert!((77..capacity + 77).all(|n| rx.try_recv() == Ok(n)));
    }
}

#[test]
fn a_message_that_a_permit_sends_after_the_receiver_has_gone_is_dropped() {
    let (tx, rx) = mpsc::channel(3);
    let (permit, mut many) = (tx.try_reserve().unwrap(), tx.try_reserve_many(1).unwrap());
    let owned = tx.clone().try_reserve_owned().unwrap();
    drop(rx);
    let message = std::sync::Arc::new(());
    permit.send(message.clone());
    many.next().unwrap().send(message.clone());
    owned.send(message.clone());
    assert_eq!(std::sync::Arc::strong_count(&message), 1);
}

#[test]
fn permits_that_are_forgotten_take_a_bounded_amount_of_memory() {
    let semaphore = Semaphore::new(Semaphore::MAX_PERMITS);
    let forget = || (0..200_000).for_each(|_| std::mem::forget(semaphore.try_acquire().unwrap()));
    forget();
    assert_eq!(measure(forget).bytes_total, 0);

    let (before, mut permits) = (
        semaphore.available_permits(),
        semaphore.try_acquire_many(7).unwrap(),
    );
    let part = permits.split(3).unwrap();
    assert_eq!((permits.num_permits(), part.num_permits()), (4, 3));
    drop((permits, part));
    assert_eq!(semaphore.available_permits(), before);
}
