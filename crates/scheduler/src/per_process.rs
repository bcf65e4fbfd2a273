//! Statics that start afresh after a fork.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// Differs from what it was in any ancestor that had a value in a [`PerProcess`]. Unlike the process's
/// id, it costs no system call.
///
/// Ordering: none. It changes only in a new child, which has one thread.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A static that starts afresh in a forked child, where the parent's value may be locked for good
/// and may count on threads that are gone. No value is ever dropped.
#[derive(Debug)]
pub struct PerProcess<T> {
    /// With what [`FORKS`] was when it was made.
    ///
    /// Ordering: the exchange that publishes a value pairs with every load of it.
    current: AtomicPtr<(usize, T)>,
    shares: PhantomData<T>,
}

impl<T: Default + Sync> PerProcess<T> {
    /// Has no value until the first [`get`](Self::get).
    #[expect(clippy::new_without_default, reason = "it is of use only in a static")]
    pub const fn new() -> Self {
        Self {
            current: AtomicPtr::new(ptr::null_mut()),
            shares: PhantomData,
        }
    }

    /// This process's value.
    #[inline]
    pub fn get(&'static self) -> &'static T {
        loop {
            let current = self.current.load(Acquire);
            // SAFETY: a published pointer is never freed or written through.
            match unsafe { current.as_ref() } {
                Some((forks, value)) if *forks == FORKS.load(Relaxed) => return value,
                _ => self.replace(current),
            }
        }
    }

    #[cold]
    fn replace(&self, stale: *mut (usize, T)) {
        // A child inherits the handler along with the value.
        #[cfg(unix)]
        if stale.is_null() {
            extern "C" fn count_fork() {
                FORKS.fetch_add(1, Relaxed);
            }
            // SAFETY: the handler only adds to an atomic. Having it several times does no harm.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        }
        let fresh = Box::into_raw(Box::new((FORKS.load(Relaxed), T::default())));
        let published = (self.current).compare_exchange(stale, fresh, AcqRel, Acquire);
        if published.is_err() {
            // SAFETY: it is the box made above, which no other thread has seen.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}
