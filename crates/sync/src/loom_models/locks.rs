//! The semaphore, and the locks on it.

use super::*;
use crate::{Mutex, OnceCell, RwLock, Semaphore};

#[test]
fn unlock_against_lock() {
    model_within(2, || {
        let mutex = Arc::new(Mutex::new(data()));
        let add = |mutex: Arc<Mutex<Cell<u32>>>| {
            let count = block_on(mutex.lock());
            count.set(count.get() + 1);
        };
        let others = [beside(&mutex, add), beside(&mutex, add)];
        add(mutex.clone());
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(mutex.try_lock().unwrap().get(), 3);
    });
}

#[test]
fn hand_over_against_a_poll_that_no_wake_caused() {
    model(|| {
        let mutex = Arc::new(Mutex::new(data()));
        let held = mutex.clone().try_lock_owned().unwrap();
        let mut lock = Box::pin(mutex.lock());
        assert!(poll(lock.as_mut()).is_pending());
        let holder = thread::spawn(move || held.set(1));
        thread::yield_now();
        if let Poll::Ready(value) = poll(lock.as_mut()) {
            assert_eq!(value.get(), 1);
        }
        holder.join().unwrap();
    });
}

#[test]
fn hand_over_against_cancelling() {
    model(|| {
        let mutex = Arc::new(Mutex::new(()));
        let held = mutex.clone().try_lock_owned().unwrap();
        let (first, second) = (Waiting::new(mutex.lock()), Waiting::new(mutex.lock()));
        let holder = thread::spawn(move || drop(held));
        drop(first);
        drop(second.finish());
        holder.join().unwrap();
        assert!(mutex.try_lock().is_ok());
    });
}

#[test]
fn a_newcomer_against_the_permits_of_a_waiter() {
    model(|| {
        let semaphore = Arc::new(Semaphore::new(1));
        let waiter = Waiting::new(semaphore.acquire_many(3));
        let adders = [(); 2].map(|()| beside(&semaphore, |semaphore| semaphore.add_permits(1)));
        assert!(semaphore.try_acquire().is_err(), "it overtook the waiter");
        drop(waiter.finish().unwrap());
        adders.into_iter().for_each(|adder| adder.join().unwrap());
        assert_eq!(semaphore.available_permits(), 3);
    });
}

#[test]
fn closing_against_acquiring() {
    model(|| {
        let semaphore = Arc::new(Semaphore::new(1));
        let closer = beside(&semaphore, |semaphore| semaphore.close());
        assert!(block_on(semaphore.acquire_many(2)).is_err());
        closer.join().unwrap();
        assert_eq!(semaphore.available_permits(), 1);
    });
}

#[test]
fn a_release_in_batches_against_cancelling() {
    model(|| {
        let semaphore = Arc::new(Semaphore::new(0));
        let [a, b, cancelled, d] = [(); 4].map(|()| Waiting::new(semaphore.acquire()));
        let adder = beside(&semaphore, |semaphore| semaphore.add_permits(4));
        drop(cancelled);
        let permits = [a, b, d].map(Waiting::finish);
        adder.join().unwrap();
        assert_eq!(semaphore.available_permits(), 1);
        drop(permits);
    });
}

#[test]
fn a_downgrade_against_a_reader_and_a_writer() {
    model_within(2, || {
        let lock = Arc::new(RwLock::with_max_readers(data(), 2));
        let written = lock.try_write().unwrap();
        let reader = beside(&lock, |lock| assert_ne!(block_on(lock.read()).get(), 0));
        let writer = beside(&lock, |lock| block_on(lock.write()).set(2));
        written.set(1);
        assert_eq!(written.downgrade().get(), 1);
        reader.join().unwrap();
        writer.join().unwrap();
    });
}

#[test]
fn a_failed_initializer_against_two_others() {
    model_within(2, || {
        let cell = Arc::new(OnceCell::new());
        let init =
            |value| move |cell: Arc<OnceCell<u32>>| *block_on(cell.get_or_init(async || value));
        let others = [beside(&cell, init(1)), beside(&cell, init(2))];
        let own = block_on(cell.get_or_try_init(async || Err(()))).copied();
        let [one, other] = others.map(|other| other.join().unwrap());
        assert!(one == other && own.unwrap_or(one) == one);
    });
}
