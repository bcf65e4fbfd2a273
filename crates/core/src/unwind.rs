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

/// Wakes a waker that may be the user's. Waking by value would drop it while a panic unwinds, and a
/// second panic there aborts the process.
#[inline]
pub fn wake(waker: Waker) {
    if let Err(waker) = crate::wake_task(waker) {
        contain(|| waker.wake_by_ref());
        discard(waker);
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

/// Runs `action` when the result is dropped, on unwinding too.
#[must_use]
#[inline]
pub fn defer(action: impl FnOnce()) -> impl Drop {
    struct Deferred<F: FnOnce()>(Option<F>);

    impl<F: FnOnce()> Drop for Deferred<F> {
        #[inline]
        fn drop(&mut self) {
            if let Some(action) = self.0.take() {
                action();
            }
        }
    }

    Deferred(Some(action))
}
