//! Keeping panics away from the runtime's own code.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

/// Runs user code whose panic has nobody to go to. The panic hook has reported it; it ends here.
#[inline]
pub fn contain(user_code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(user_code)) {
        discard_payload(payload);
    }
}

/// Wakes a waker that may be the user's. Its panic ends here.
#[inline]
pub fn wake(waker: Waker) {
    wake_catching(waker, discard_payload);
}

/// Wakes a waker that may be the user's, and gives each of its panics to `caught`.
#[inline(always)]
pub fn wake_catching(waker: Waker, caught: impl FnMut(Box<dyn Any + Send>)) {
    /// Waking by value would drop the waker while its panic unwinds, and a second panic there aborts the process.
    #[inline(never)]
    fn wake_foreign(waker: Waker, caught: impl FnMut(Box<dyn Any + Send>)) {
        let woken = catch_unwind(AssertUnwindSafe(|| waker.wake_by_ref()));
        let dropped = catch_unwind(AssertUnwindSafe(|| drop(waker)));
        woken
            .err()
            .into_iter()
            .chain(dropped.err())
            .for_each(caught);
    }

    if let Err(waker) = crate::waker::wake_task(waker) {
        wake_foreign(waker, caught);
    }
}

/// Drops a value whose destructor may panic.
#[inline]
pub fn discard<T>(value: T) {
    contain(|| drop(value));
}

#[cold]
fn discard_payload(payload: Box<dyn Any + Send>) {
    // A payload's destructor may panic with another such payload, for ever. The second is leaked.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(second);
    }
}

/// The text of a panic, if it has one.
pub fn message(payload: &(dyn Any + Send)) -> Option<&str> {
    payload
        .downcast_ref::<&str>()
        .copied()
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}
