//! How many ready resources a task may use in one poll before it has to yield.

use std::cell::Cell;
use std::task::{Poll, Waker};

use crate::current;

/// Enough that yielding costs little, few enough that a poll of socket calls stays under a millisecond.
const BUDGET_PER_POLL: i64 = 128;

/// After this many refusals in one poll, the caller is taken to be another crate's `block_on`, which
/// would never return to us for a refill. Combinators that pass the yield on are refused far less. A guess.
const MAX_BUDGET_REFUSALS: i64 = 64;

/// What a poll starts with, unless a simulation says otherwise.
pub const FULL: u8 = BUDGET_PER_POLL as u8;
const _: () = assert!(FULL as i64 == BUDGET_PER_POLL);

/// Centuries of operations.
const UNLIMITED: i64 = i64::MAX;

crate::thread_local! {
    /// The units left if positive, else the number of refusals, negated.
    static BUDGET: Cell<i64> = Cell::new(UNLIMITED);
    /// Whether this thread is running a simulation.
    static REFUSALS_ARE_SWITCHES: Cell<bool> = Cell::new(false);
}

/// Takes one unit, or wakes `waker` and tells the caller to yield.
#[inline]
pub fn charge(waker: &Waker) -> Poll<()> {
    if !has_remaining() {
        refuse(waker);
        return Poll::Pending;
    }
    spend();
    Poll::Ready(())
}

/// Takes one unit, for a caller that has seen that [some remain](has_remaining).
#[inline(always)]
pub fn spend() {
    BUDGET.with(|budget| budget.set(budget.get() - 1));
}

/// Wakes `waker`, for a caller that yields because none [remain](has_remaining).
#[cold]
pub fn refuse(waker: &Waker) {
    let refusals = -BUDGET.with(Cell::get);
    if !current::is_own_waker(waker) {
        set(if refusals < MAX_BUDGET_REFUSALS {
            -(refusals + 1)
        } else {
            BUDGET_PER_POLL
        });
    }
    waker.wake_by_ref();
}

/// Gives back a unit that bought no progress.
#[inline]
pub fn refund() {
    BUDGET.with(|budget| {
        if (0..BUDGET_PER_POLL).contains(&budget.get()) {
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
    scopeguard::guard((), move |()| set(left))
}

/// Starts a poll.
#[inline]
pub fn refill(units: u8) {
    set(units.into());
}

/// Whether a refusal stands for a switch of tasks just before the operation, as in a simulation. The
/// operation must then leave no trace, not even a place in a queue.
#[cold]
pub fn refusal_is_switch() -> bool {
    REFUSALS_ARE_SWITCHES.with(Cell::get)
}

/// Makes [`refusal_is_switch`] true on this thread, until the guard is dropped.
#[must_use]
pub fn treat_refusals_as_switches() -> impl Drop {
    let outer = REFUSALS_ARE_SWITCHES.with(|flag| flag.replace(true));
    scopeguard::guard(outer, |outer| {
        REFUSALS_ARE_SWITCHES.with(|flag| flag.set(outer))
    })
}

#[inline]
fn set(value: i64) {
    BUDGET.with(|budget| budget.set(value));
}
