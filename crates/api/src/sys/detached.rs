//! What the threads that belong to no runtime share: state that survives a fork, and a safe way to
//! wake tasks.
//!
//! They use the standard library's locks. parking_lot keeps waiting threads in a process-wide table,
//! in which a fork would leave entries for threads that no longer exist.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

pub(crate) use filch_scheduler::PerProcess;

/// Takes a lock under which no user code runs, so that a panic cannot have left anything half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives up such a lock until `signal` is notified, or at most for `timeout`.
pub(crate) fn sleep<'a, T>(
    signal: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Duration,
) -> MutexGuard<'a, T> {
    let waited = signal.wait_timeout(guard, timeout);
    waited.unwrap_or_else(PoisonError::into_inner).0
}

/// Wakes every one, even if some panic. The hook reports those, and the thread is still needed.
pub(crate) fn wake_all(wakers: impl IntoIterator<Item = Waker>) {
    wakers.into_iter().for_each(filch_core::unwind::wake);
}
