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

/// In the model, a sleep times out only when an unlock has missed the sleeper's mark. Any other wake that
/// is lost leaves its sleeper asleep, which loom reports as a deadlock.
#[cfg(filch_loom)]
mod sleepers {
    use std::sync::Arc;

    use filch_core::sync::{AtomicU8, Condvar, Mutex};

    use super::{FREE, Release, WANTED, address};

    loom::lazy_static! {
        /// Each sleeper, in order of arrival, with the address of the lock that it waits for.
        static ref ASLEEP: Mutex<Vec<(usize, Arc<Condvar>)>> = Mutex::default();
    }

    pub(super) fn sleep(lock: usize, is_wanted: impl FnOnce() -> bool) {
        let mut asleep = ASLEEP.lock();
        if is_wanted() {
            let woken = Arc::<Condvar>::default();
            asleep.push((lock, woken.clone()));
            drop(woken.wait(asleep, None));
        }
    }

    pub(super) fn wake_one(lock: usize) {
        let mut asleep = ASLEEP.lock();
        if let Some(first) = asleep.iter().position(|(wanted, _)| *wanted == lock) {
            asleep.remove(first).1.notify_one();
        }
    }

    /// The store of an unlock whose load did or did not see the mark. It is a swap, because loom does not
    /// order a plain store with another thread's updates, which could then miss it for ever.
    pub(super) fn store_free(state: &AtomicU8, saw_mark: bool) {
        if state.swap(FREE, Release) == WANTED && !saw_mark {
            // The mark came between the load and the store, so this stands for the sleeper's time-out.
            wake_one(address(state));
        }
    }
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
        #[cfg(not(filch_loom))]
        state.store(FREE, Release);
        #[cfg(filch_loom)]
        sleepers::store_free(state, is_wanted);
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

/// With three threads two can sleep at once, so the one that is woken must pass the wake on.
#[cfg(all(test, filch_loom))]
#[test]
fn loom_each_thread_has_the_value_in_turn_and_none_is_left_asleep() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(|| {
        let lock = std::sync::Arc::new(Lock::new(0));
        let others =
            [lock.clone(), lock.clone()].map(|lock| loom::thread::spawn(move || *lock.lock() += 1));
        *lock.lock() += 1;
        *lock.lock() += 1;
        for other in others {
            other.join().unwrap();
        }
        assert_eq!(*lock.lock(), 4);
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
