//! The short lock under every channel and queue.
//!
//! It differs from an ordinary mutex in two ways, both for sections of a few dozen instructions:
//!
//! - Unlocking is a load and a store, not a read-modify-write. A thread that goes to sleep between the two
//!   is not woken, so each sleep has a time-out. That takes the holder being interrupted at one instruction,
//!   and delays the sleeper only: who holds the lock is decided by the locking side's atomic updates alone.
//! - A thread that finds it taken stays away for a while before it looks again. The other core then makes a
//!   run of operations in its own cache, where taking turns would cost a miss for each.
//!
//! It is not fair. The order that a channel or lock promises is that of its queue, which is under this lock.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use filch_core::sync::AtomicU8;
use filch_core::sync::UnsafeCell;

const FREE: u8 = 0;
const HELD: u8 = 1;
/// Held, and a thread may be asleep on it.
const WANTED: u8 = 2;

/// A thread stays away for this many spin hints, about 3 µs. Measured: with 16, `semaphore` takes a third longer.
const PAUSE: u32 = if cfg!(filch_loom) { 0 } else { 128 };
/// After this many pauses it takes the holder to be preempted, and sleeps.
const PAUSES: u32 = if cfg!(filch_loom) { 1 } else { 3 };

/// A lock that is not poisoned.
pub(crate) struct Lock<T> {
    state: AtomicU8,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time has the value.
unsafe impl<T: Send> Sync for Lock<T> {}

/// The borrow makes it `Sync` only if the value is.
pub(crate) struct LockGuard<'a, T> {
    lock: &'a Lock<T>,
    borrow: PhantomData<&'a mut T>,
}

impl<T> Lock<T> {
    const_fn! {
        pub(crate) const fn new(value: T) -> Self {
            Self { state: AtomicU8::new(FREE), value: UnsafeCell::new(value) }
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> LockGuard<'_, T> {
        if !try_lock(&self.state) {
            lock_contended(&self.state);
        }
        LockGuard {
            lock: self,
            borrow: PhantomData,
        }
    }
}

#[inline(always)]
fn try_lock(state: &AtomicU8) -> bool {
    // Ordering: pairs with the store in `drop`.
    state.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
}

#[cold]
fn lock_contended(state: &AtomicU8) {
    for _ in 0..PAUSES {
        (0..PAUSE).for_each(|_| std::hint::spin_loop());
        if try_lock(state) {
            return;
        }
    }
    // Ordering: as in `try_lock`. Others may be asleep too, so it stays marked while we hold it.
    while state.swap(WANTED, Acquire) != FREE {
        sleepers::sleep(address(state), || state.load(Relaxed) == WANTED);
    }
}

#[cfg(not(filch_loom))]
mod sleepers {
    use std::time::{Duration, Instant};

    use parking_lot_core::{DEFAULT_PARK_TOKEN, DEFAULT_UNPARK_TOKEN, park, unpark_one};

    const LONGEST_SLEEP: Duration = Duration::from_millis(1);

    pub(super) fn sleep(lock: usize, is_wanted: impl FnOnce() -> bool) {
        let until = Some(Instant::now() + LONGEST_SLEEP);
        // SAFETY: the key is the address of a lock of ours, and the closures neither panic nor park.
        unsafe { park(lock, is_wanted, || {}, |_, _| {}, DEFAULT_PARK_TOKEN, until) };
    }

    #[cold]
    pub(super) fn wake_one(lock: usize) {
        // SAFETY: as above.
        unsafe { unpark_one(lock, |_| DEFAULT_UNPARK_TOKEN) };
    }
}

/// In the model, every sleep times out.
#[cfg(filch_loom)]
mod sleepers {
    pub(super) fn sleep(_: usize, _: impl FnOnce() -> bool) {
        loom::thread::yield_now();
    }

    pub(super) fn wake_one(_: usize) {}
}

fn address(state: &AtomicU8) -> usize {
    std::ptr::from_ref(state).addr()
}

impl<T> Drop for LockGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        let state = &self.lock.state;
        let is_wanted = state.load(Relaxed) == WANTED;
        // Ordering: pairs with whichever update takes the lock next.
        match cfg!(filch_loom) {
            // Loom does not order a store with another thread's updates, which could miss it for ever.
            true => _ = state.swap(FREE, Release),
            false => state.store(FREE, Release),
        }
        if is_wanted {
            sleepers::wake_one(address(state));
        }
    }
}

impl<T> Deref for LockGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: we hold the lock.
        self.lock.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for LockGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we hold the lock.
        self.lock.value.with_mut(|value| unsafe { &mut *value })
    }
}

#[cfg(all(test, filch_loom))]
#[test]
fn loom_one_thread_at_a_time_has_the_value() {
    loom::model(|| {
        let lock = std::sync::Arc::new(Lock::new(0));
        let other = loom::thread::spawn({
            let lock = lock.clone();
            move || *lock.lock() += 1
        });
        *lock.lock() += 1;
        *lock.lock() += 1;
        other.join().unwrap();
        assert_eq!(*lock.lock(), 3);
    });
}

#[cfg(all(test, not(filch_loom)))]
#[test]
fn a_sleeper_that_is_not_woken_still_gets_the_lock() {
    let lock = Lock::new(0);
    std::thread::scope(|scope| {
        let held = lock.lock();
        scope.spawn(|| *lock.lock() += 1);
        while lock.state.load(Relaxed) != WANTED {
            std::thread::yield_now();
        }
        // Time to fall asleep. Then the second half of an unlock whose first came before all this.
        std::thread::sleep(std::time::Duration::from_millis(20));
        std::mem::forget(held);
        lock.state.store(FREE, Release);
    });
    assert_eq!(*lock.lock(), 1);
}
