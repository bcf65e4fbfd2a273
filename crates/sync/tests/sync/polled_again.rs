//! A future that is polled after it was ready may panic or start over, but makes and loses no permit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Poll, Waker};

use filch_sync::{Mutex, RwLock, Semaphore, mpsc};

use crate::{now, poll_with, waiting};

/// Has `future` wait for `release`, polls it once too often and drops it. Returns its first output.
fn overpolled<F: Future>(future: F, release: impl FnOnce()) -> F::Output {
    let mut future = waiting(future, Waker::noop());
    release();
    let output = now(future.as_mut());
    let again = catch_unwind(AssertUnwindSafe(|| {
        poll_with(future.as_mut(), Waker::noop())
    }));
    assert!(!matches!(again, Ok(Poll::Ready(_))));
    output
}

#[test]
fn a_mutex_has_one_guard() {
    let mutex = Mutex::new(());
    let first = mutex.try_lock().unwrap();
    let second = overpolled(mutex.lock(), || drop(first));
    assert!(mutex.try_lock().is_err());
    drop(second);
    assert!(mutex.try_lock().is_ok());
}

#[test]
fn a_writer_has_no_company() {
    let lock = RwLock::new(());
    let first = lock.try_read().unwrap();
    let second = overpolled(lock.write(), || drop(first));
    assert!(lock.try_read().is_err());
    drop(second);
    assert!(lock.try_write().is_ok());
}

#[test]
fn a_semaphore_keeps_its_count() {
    let semaphore = Semaphore::new(0);
    let permit = overpolled(semaphore.acquire_many(2), || semaphore.add_permits(2));
    assert_eq!(semaphore.available_permits(), 0);
    drop(permit);
    assert_eq!(semaphore.available_permits(), 2);
}

#[test]
fn a_channel_keeps_its_room() {
    let (sender, mut receiver) = mpsc::channel(1);
    sender.try_send(1).unwrap();
    let permit = overpolled(sender.reserve(), || _ = receiver.try_recv());
    assert_eq!(sender.capacity(), 0);
    drop(permit);

    let mut send = Box::pin(sender.send(2));
    now(send.as_mut()).unwrap();
    assert_eq!(receiver.try_recv(), Ok(2));
    assert!(catch_unwind(AssertUnwindSafe(|| now(send.as_mut()))).is_err());
    assert_eq!(sender.capacity(), 1);
}
