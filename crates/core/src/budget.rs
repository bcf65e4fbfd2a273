//! How much a task may do in one poll before it has to yield: a number of operations on ready resources,
//! and on a pool a slice of time.
//!
//! Only an operation that has the task's own waker is refused for time, so that `now_or_never` and futures
//! that are polled by hand never depend on a clock. The first of a poll never is, so each poll gets on.

use std::cell::Cell;
use std::sync::OnceLock;
use std::task::{Poll, Waker};

use crate::{current, leaves};

/// Enough that yielding costs little, few enough that a poll of socket calls stays under a millisecond.
const BUDGET_PER_POLL: i64 = 128;

/// After so many refusals in one poll, the caller may be another crate's `block_on`, which would never return to us
/// for a refill, and is given more units. Or it may be a future that asks many channels in turn and would pass the
/// yield on. So the number doubles with each such refill, until it is more than that future's channels.
const REFUSALS_BEFORE_REFILL: std::ops::RangeInclusive<i64> = 64..=1 << 20;

/// What a poll starts with, unless a simulation says otherwise.
pub const FULL: u8 = BUDGET_PER_POLL as u8;
const _: () = assert!(FULL as i64 == BUDGET_PER_POLL);

/// Centuries of operations.
const UNLIMITED: i64 = i64::MAX;

/// The most operations between two looks at the time. The gaps start at one, and double.
const MAX_OPERATIONS_PER_LOOK: i64 = 8;

/// As [`LOOK_AT`], says that the poll's time is up. It stays up, so that a later branch of a `select!`
/// cannot overtake one that was refused. From here it counts the refusals.
const OUT_OF_TIME: i64 = BUDGET_PER_POLL;

/// As [`LOOK_AT`], sends every operation to [`WATCHER`]. The next poll of a task ends that.
const WATCHED: i64 = UNLIMITED;

/// After this many refusals for time in one poll, the task is taken to be spinning until it is let go on.
const MAX_TIME_REFUSALS: i64 = 4096;

crate::thread_local! {
    /// The units left if positive, else the number of refusals, negated.
    static BUDGET: Cell<i64> = Cell::new(UNLIMITED);
    /// With this many units left, it is time to ask `SLICE_IS_OVER`. Zero if the poll has no time limit.
    static LOOK_AT: Cell<i64> = Cell::new(0);
    /// The refusals that it takes to get the next refill. Zero until the poll's first refusal.
    static PATIENCE: Cell<i64> = Cell::new(0);
    static WAKE_AFTER_YIELD: Cell<fn(&Waker)> = Cell::new(Waker::wake_by_ref);
    static SLICE_IS_OVER: Cell<fn() -> bool> = Cell::new(|| false);
    static WATCHER: Cell<fn(i64)> = Cell::new(|_| ());
    /// Whether this thread is running a simulation.
    static REFUSALS_ARE_SWITCHES: Cell<bool> = Cell::new(false);
    /// The address of the waker of a simulation's main future, which is no task.
    static MAIN_WAKER: Cell<Option<usize>> = Cell::new(None);
}

static COUNT_FORCED_YIELD: OnceLock<fn()> = OnceLock::new();

/// What a poll may use.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    units: u8,
    look_at: u8,
}

impl Allowance {
    /// This many operations, however long they take.
    #[inline]
    pub const fn untimed(units: u8) -> Self {
        Self { units, look_at: 0 }
    }

    /// The full number, or fewer if [the slice is over](time_slices_by). That is first asked after
    /// `unchecked` of them, which is at least one.
    #[inline]
    pub const fn timed(unchecked: u8) -> Self {
        Self {
            units: FULL,
            look_at: FULL - unchecked,
        }
    }
}

/// Says how this thread tells that a timed poll has had its slice.
pub fn time_slices_by(is_over: fn() -> bool) {
    SLICE_IS_OVER.with(|hook| hook.set(is_over));
}

/// Has `watcher` called with the units that are left before each operation, until this thread next polls a task.
/// A simulation so finds a thread that polls in a loop and gets nowhere. The thread must have no limit.
pub fn watch_operations_by(watcher: fn(i64)) {
    WATCHER.with(|hook| hook.set(watcher));
    LOOK_AT.with(|look_at| look_at.set(WATCHED));
}

/// Has `count` called at the first refusal in each poll. A process has one such function: the first.
pub fn count_forced_yields_by(count: fn()) {
    COUNT_FORCED_YIELD.get_or_init(|| count);
}

/// Takes one unit, or wakes `waker` and tells the caller to yield.
#[inline]
pub fn charge(waker: &Waker) -> Poll<()> {
    if !allows(waker) {
        refuse(waker);
        return Poll::Pending;
    }
    spend();
    Poll::Ready(())
}

/// Whether an operation with this waker may go ahead.
#[inline(always)]
pub fn allows(waker: &Waker) -> bool {
    !leaves::are_traced()
        && (BUDGET.with(Cell::get) > LOOK_AT.with(Cell::get) || allows_after_a_look(waker))
}

#[cold]
fn allows_after_a_look(waker: &Waker) -> bool {
    let left = BUDGET.with(Cell::get);
    if LOOK_AT.with(Cell::get) == WATCHED {
        WATCHER.with(Cell::get)(left);
        return left > 0;
    }
    let is_main = || MAIN_WAKER.with(Cell::get) == Some(waker.data().addr());
    if left <= 0 || !(current::is_own_waker(waker) || is_main()) {
        return left > 0;
    }
    let next = match LOOK_AT.with(Cell::get) {
        refused if refused >= OUT_OF_TIME + MAX_TIME_REFUSALS => 0,
        refused if refused >= OUT_OF_TIME => refused + 1,
        _ if SLICE_IS_OVER.with(Cell::get)() => OUT_OF_TIME,
        _ => (left - (BUDGET_PER_POLL - left).clamp(1, MAX_OPERATIONS_PER_LOOK)).max(0),
    };
    LOOK_AT.with(|look_at| look_at.set(next));
    next < OUT_OF_TIME
}

/// Whether an operation of this thread's latest poll was refused for time.
#[inline]
pub fn ran_out_of_time() -> bool {
    (OUT_OF_TIME..WATCHED).contains(&LOOK_AT.with(Cell::get))
}

/// Lets the current poll use the rest of its units, however long they take.
pub fn lift_time_limit() {
    LOOK_AT.with(|look_at| look_at.set(0));
}

/// Takes one unit, for a caller that has seen that the budget [allows] it.
#[inline(always)]
pub fn spend() {
    BUDGET.with(|budget| budget.set(budget.get() - 1));
}

/// Wakes `waker`, for a caller that yields because the budget [allows] no more.
#[cold]
pub fn refuse(waker: &Waker) {
    if leaves::are_traced() {
        leaves::report();
        return wake_after_yield(waker);
    }
    if PATIENCE.with(Cell::get) == 0 {
        PATIENCE.with(|first| first.set(*REFUSALS_BEFORE_REFILL.start()));
        COUNT_FORCED_YIELD.get().inspect(|count| count());
    }
    if !current::is_own_waker(waker) {
        let (refusals, patience) = (-BUDGET.with(Cell::get), PATIENCE.with(Cell::get));
        if refusals < patience {
            set(-(refusals + 1));
        } else {
            set(2 * patience);
            PATIENCE.with(|next| next.set((2 * patience).min(*REFUSALS_BEFORE_REFILL.end())));
        }
    }
    wake_after_yield(waker);
}

/// Wakes `waker`, for a caller that is about to yield. A runtime of one thread may put that off until it has
/// looked at its timers and sockets.
#[inline]
pub fn wake_after_yield(waker: &Waker) {
    WAKE_AFTER_YIELD.with(Cell::get)(waker);
}

/// Has [`wake_after_yield`] call `wake` on this thread, until the guard is dropped.
#[must_use]
#[inline]
pub fn wake_yields_by(wake: fn(&Waker)) -> impl Drop {
    let outer = WAKE_AFTER_YIELD.with(|hook| hook.replace(wake));
    scopeguard::guard(outer, |outer| WAKE_AFTER_YIELD.with(|hook| hook.set(outer)))
}

/// Whether every unit has been spent, whatever the time.
#[inline]
pub fn is_spent() -> bool {
    BUDGET.with(Cell::get) <= 0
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

/// Whether any unit is left, and no operation has been refused for time. It does not look at the clock.
#[inline]
pub fn has_remaining() -> bool {
    let left = BUDGET.with(Cell::get);
    left > BUDGET_PER_POLL || (left > 0 && !ran_out_of_time())
}

/// Lifts the limit until the guard is dropped, and then puts back what was left.
#[inline]
pub fn suspend() -> impl Drop {
    let left = BUDGET.with(|budget| budget.replace(UNLIMITED));
    scopeguard::guard((), move |()| set(left))
}

/// Starts a poll.
#[inline]
pub fn refill(Allowance { units, look_at }: Allowance) {
    set(units.into());
    LOOK_AT.with(|cell| cell.set(look_at.into()));
    PATIENCE.with(|cell| cell.set(0));
}

/// Whether a refusal stands for a switch of tasks just before the operation, as in a simulation or a trace. The
/// operation must then leave no trace, not even a place in a queue.
#[cold]
pub fn refusal_is_switch() -> bool {
    REFUSALS_ARE_SWITCHES.with(Cell::get) || leaves::are_traced()
}

/// Makes [`refusal_is_switch`] true on this thread, until the guard is dropped.
#[must_use]
pub fn treat_refusals_as_switches() -> impl Drop {
    let outer = REFUSALS_ARE_SWITCHES.with(|flag| flag.replace(true));
    scopeguard::guard(outer, |outer| {
        MAIN_WAKER.with(Cell::take);
        REFUSALS_ARE_SWITCHES.with(|flag| flag.set(outer))
    })
}

/// Lets an operation with this waker be refused for time, until the guard of [`treat_refusals_as_switches`] is dropped.
#[inline]
pub fn treat_as_own_waker(waker: &Waker) {
    MAIN_WAKER.with(|main| main.set(Some(waker.data().addr())));
}

#[inline]
fn set(value: i64) {
    BUDGET.with(|budget| budget.set(value));
}
