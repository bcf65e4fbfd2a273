//! Lending a reference to everything that a function calls, through a thread-local.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::unwind::defer;

/// Holds an `Option<&T>` for the length of a call. Reading it is one load, with no count to keep.
#[derive(Debug)]
pub struct Lent<T>(Cell<Option<NonNull<T>>>);

impl<T: 'static> Lent<T> {
    /// Nothing is lent.
    pub const fn none() -> Self {
        Self(Cell::new(None))
    }

    /// Holds `value` while `body` runs, and then what it held before.
    #[inline]
    pub fn during<R>(&self, value: Option<&T>, body: impl FnOnce() -> R) -> R {
        let outer = self.0.replace(value.map(NonNull::from));
        let _restore = defer(|| self.0.set(outer));
        body()
    }

    /// Calls `f` with what it holds.
    #[inline]
    pub fn with<R>(&self, f: impl FnOnce(Option<&T>) -> R) -> R {
        // SAFETY: the pointer is the borrow of a `during` further up this thread's stack, which cannot
        // return before we do.
        f(self.0.get().map(|value| unsafe { value.as_ref() }))
    }
}
