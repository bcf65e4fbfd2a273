//! What the threads that belong to no runtime share: state that survives a fork, and a safe way to
//! wake tasks.
//!
//! They use the standard library's locks. parking_lot keeps waiting threads in a process-wide table,
//! in which a fork would leave entries for threads that no longer exist.

use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;
use std::{process, ptr};

/// How long an idle thread stays: long enough that the cost of starting it again does not show.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// A static that starts afresh in a forked child, where the parent's value may be locked for good
/// and may count on threads that are gone. No value is ever dropped.
pub(crate) struct PerProcess<T> {
    /// Ordering: the exchange that publishes a value pairs with every load of it.
    current: AtomicPtr<(u32, T)>,
    shares: PhantomData<T>,
}

impl<T: Default + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self {
            current: AtomicPtr::new(ptr::null_mut()),
            shares: PhantomData,
        }
    }

    pub(crate) fn get(&'static self) -> &'static T {
        let this_process = process::id();
        loop {
            let current = self.current.load(Acquire);
            // SAFETY: a published pointer is never freed or written through.
            if let Some((owner, value)) = unsafe { current.as_ref() }
                && *owner == this_process
            {
                return value;
            }
            let fresh = Box::into_raw(Box::new((this_process, T::default())));
            let published = (self.current).compare_exchange(current, fresh, AcqRel, Acquire);
            if published.is_err() {
                // SAFETY: it is the box made above, which no other thread has seen.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

/// Takes a lock under which no user code runs, so that a panic cannot have left anything half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wakes every one, even if some panic. The hook reports those, and the thread is still needed.
pub(crate) fn wake_all(wakers: impl IntoIterator<Item = Waker>) {
    wakers.into_iter().for_each(filch_core::unwind::wake);
}
