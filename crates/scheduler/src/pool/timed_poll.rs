//! When the budget ends a poll for time.

use std::cell::Cell;

use filch_core::budget::{self, Allowance};
use filch_core::{Usage, current};

use crate::clock::{self, Instant};
use crate::pace::Pace;
use crate::tuning::{POLLS_PER_CLOCK_READ, SLICE};

/// The current poll's slice.
#[derive(Clone, Copy)]
struct Slice {
    began: Instant,
    /// What the task had used before the poll. `None` if this is not the poll's first slice.
    usage: Option<Usage>,
}

thread_local! {
    static SLICE_OF_POLL: Cell<Option<Slice>> = const { Cell::new(None) };
    static DICE: Cell<u32> = const { Cell::new(0) };
}

/// Has this thread's budget ask the clock.
pub(super) fn install() {
    budget::time_slices_by(slice_is_over);
}

/// The budget of a poll that begins now, of a task that has this `usage`.
#[inline(always)]
pub(super) fn begin(pace: &Pace, usage: Usage) -> Allowance {
    SLICE_OF_POLL.set(Some(Slice {
        began: pace.now(),
        usage: Some(usage),
    }));
    Allowance::timed(if pace.times_each_poll() {
        1
    } else {
        POLLS_PER_CLOCK_READ as u8
    })
}

/// A poll that has had its slice is given another in three cases:
///
/// - once if the task was light, since it may only have been preempted, or be about to write its answer;
/// - once if it is about to yield anyway, and by chance one time in 32. A task may poll two futures in turn,
///   of which the first always uses the slice up, and the second must get on too.
fn slice_is_over() -> bool {
    let now = clock::recent();
    let Some(slice) = SLICE_OF_POLL
        .get()
        .filter(|slice| now >= slice.began + SLICE)
    else {
        return false;
    };
    // Steps by the golden ratio fall in with no number of tasks that take turns.
    DICE.set(DICE.get().wrapping_add(0x9E37_79B9));
    let goes_on = (slice.usage)
        .is_some_and(|usage| usage < Usage::HEAVY || current::has_woken_itself())
        || DICE.get() < u32::MAX / 32;
    if goes_on {
        SLICE_OF_POLL.set(Some(Slice {
            began: now,
            usage: None,
        }));
    }
    !goes_on
}
