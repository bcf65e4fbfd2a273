//! How many ready resources a task may use in one poll before it has to yield.

use std::cell::Cell;
use std::task::{Poll, Waker};

use filch_core::current;
use filch_core::unwind::defer;

/// Enough that yielding costs little, few enough that a poll of socket calls stays under a millisecond.
const PER_POLL: i32 = 128;

/// After this many refusals in one poll, the caller is taken to be another crate's `block_on`, which
/// would never return to us for a refill. Combinators that pass the yield on are refused far less.
const MAX_REFUSALS: i32 = 64;

const UNLIMITED: i32 = i32::MAX;

filch_core::thread_local! {
    /// The units left if positive, else the number of refusals, negated.
    static BUDGET: Cell<i32> = Cell::new(UNLIMITED);
}

/// Takes one unit, or wakes `waker` and tells the caller to yield.
#[inline]
pub fn charge(waker: &Waker) -> Poll<()> {
    match BUDGET.with(Cell::get) {
        UNLIMITED => {}
        left @ 1.. => set(left - 1),
        refusals => return refuse(-refusals, waker),
    }
    Poll::Ready(())
}

#[cold]
fn refuse(refusals: i32, waker: &Waker) -> Poll<()> {
    if !current::is_own_waker(waker) {
        set(if refusals < MAX_REFUSALS {
            -(refusals + 1)
        } else {
            PER_POLL
        });
    }
    waker.wake_by_ref();
    Poll::Pending
}

/// Gives back a unit that bought no progress.
#[inline]
pub fn refund() {
    BUDGET.with(|budget| {
        if (0..PER_POLL).contains(&budget.get()) {
            budget.set(budget.get() + 1);
        }
    });
}

/// Whether the next charge would succeed.
#[inline]
pub fn has_remaining() -> bool {
    BUDGET.with(Cell::get) > 0
}

/// Lifts the limit until the guard is dropped, and then puts back what was left.
#[inline]
pub fn suspend() -> impl Drop {
    let left = BUDGET.with(|budget| budget.replace(UNLIMITED));
    defer(move || set(left))
}

/// Starts a poll.
#[inline]
pub(crate) fn refill() {
    set(PER_POLL);
}

#[inline]
fn set(value: i32) {
    BUDGET.with(|budget| budget.set(value));
}
