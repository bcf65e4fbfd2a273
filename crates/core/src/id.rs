//! Task ids, handed out in blocks so that spawning touches no shared cache line.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::sync::plain::AtomicU64;

/// Large enough that the shared counter never shows in a profile, small enough for readable ids.
const BLOCK: u64 = 1000;

/// Set in the ids of [`counting_from_one`], and not shown, so that they never equal any other.
const RECOUNTED: u64 = 1 << 63;

/// Set in the id of a `block_on`, which so sorts after the tasks. It is not shown.
const BLOCK_ON: u64 = 1 << 62;

static NEXT_BLOCK: AtomicU64 = AtomicU64::new(1);

thread_local! {
    static NEXT: Cell<u64> = const { Cell::new(0) };
    static END: Cell<u64> = const { Cell::new(0) };
}

/// Identifies a task. No two tasks of a process share one, except that each simulation counts afresh.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(NonZeroU64);

// `Id` is part of filch's public API, so what only the runtime needs is in functions and not in methods.

/// A new id. Those of one thread rise in the order of spawning.
#[inline]
pub(crate) fn next() -> Id {
    let mut id = NEXT.get();
    if id == END.get() {
        // Ordering: none; only uniqueness matters.
        id = NEXT_BLOCK.fetch_add(BLOCK, Relaxed);
        END.set(id + BLOCK);
    }
    NEXT.set(id + 1);
    from_number(id).expect("ids start at one")
}

/// The id that this thread's next spawn will get, if that is known.
#[inline]
pub(crate) fn upcoming() -> Option<Id> {
    from_number(NEXT.get()).filter(|_| NEXT.get() != END.get())
}

/// A new id for a call of `block_on`.
#[inline]
pub fn next_for_block_on() -> Id {
    Id(next().0 | BLOCK_ON)
}

/// Whether it is from [`next_for_block_on`].
#[inline]
pub fn is_of_block_on(id: Id) -> bool {
    number(id) & BLOCK_ON != 0
}

/// The id as a number, which is not zero.
#[inline]
pub fn number(id: Id) -> u64 {
    id.0.get()
}

/// The id that has this [`number`], unless it is zero.
#[inline]
pub fn from_number(number: u64) -> Option<Id> {
    NonZeroU64::new(number).map(Id)
}

/// Runs `body` with this thread's ids counting from one, whatever the process did before.
pub fn counting_from_one<R>(body: impl FnOnce() -> R) -> R {
    let (next, end) = (NEXT.replace(RECOUNTED + 1), END.replace(u64::MAX));
    scopeguard::defer! {
        NEXT.set(next);
        END.set(end);
    }
    body()
}

/// Where a thread is in its block of ids.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counter {
    next: u64,
    end: u64,
}

/// Replaces this thread's counter. The threads of a simulation hand one on, and the default one has no ids left.
pub fn swap_counter(Counter { next, end }: Counter) -> Counter {
    Counter {
        next: NEXT.replace(next),
        end: END.replace(end),
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0.get() & !(RECOUNTED | BLOCK_ON)).fmt(f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}
