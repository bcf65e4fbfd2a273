//! Tracing a poll by hand. The *leaves* of a future are the runtime's operations that it is waiting in.
//!
//! While a thread [traces](trace), the budget refuses every operation, so each reports itself and has its task
//! polled again without doing any work. One that needs no budget goes ahead, and reports itself if it has to wait.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

/// It is given the address of the function that calls it, beneath which the stack is the leaf's.
type Visitor<'a> = dyn FnMut(*const c_void) + 'a;

crate::thread_local! {
    /// Present during [`trace`], which keeps it alive, except while it is being called.
    static VISITOR: Cell<Option<NonNull<Visitor<'static>>>> = Cell::new(None);
    /// How many traces have ended while they were not the innermost.
    static ENDS_OUT_OF_ORDER: Cell<u64> = Cell::new(0);
}

/// Calls `body`, and `visit` for each leaf that it reaches on this thread.
pub fn trace<R>(visit: &mut Visitor<'_>, body: impl FnOnce() -> R) -> R {
    // SAFETY: only the lifetime changes, and the pointer is taken out again before this function ends.
    let visit = unsafe {
        std::mem::transmute::<NonNull<Visitor<'_>>, NonNull<Visitor<'static>>>(visit.into())
    };
    let ends = ENDS_OUT_OF_ORDER.with(Cell::get);
    let outer = VISITOR.with(|visitor| visitor.replace(Some(visit)));
    scopeguard::defer! {
        // A stackful coroutine can end traces in another order than the reverse of their beginning. The outer
        // visitor may then be gone, so none is left.
        let innermost = VISITOR.with(Cell::get);
        if !innermost.is_some_and(|it| ptr::addr_eq(it.as_ptr(), visit.as_ptr())) {
            ENDS_OUT_OF_ORDER.with(|ends| ends.set(ends.get() + 1));
        }
        restore(outer, ends);
    }
    body()
}

/// Whether this thread is inside [`trace`].
#[inline(always)]
pub fn are_traced() -> bool {
    VISITOR.with(Cell::get).is_some()
}

/// Tells the visitor, if there is one, that the caller is a leaf.
#[inline(never)]
pub(crate) fn report() {
    if let Some(mut visit) = VISITOR.with(Cell::take) {
        let ends = ENDS_OUT_OF_ORDER.with(Cell::get);
        let _restored = scopeguard::guard(visit, |visit| restore(Some(visit), ends));
        // SAFETY: `trace` is further up this stack and keeps it alive. While it is taken, nothing else can call it.
        let visit = unsafe { visit.as_mut() };
        visit(report as *const c_void);
    }
}

/// Puts back a visitor that was set aside when [`ENDS_OUT_OF_ORDER`] was `ends`, unless it may be gone.
fn restore(visit: Option<NonNull<Visitor<'static>>>, ends: u64) {
    let is_alive = ENDS_OUT_OF_ORDER.with(Cell::get) == ends;
    VISITOR.with(|visitor| visitor.set(visit.filter(|_| is_alive)));
}
