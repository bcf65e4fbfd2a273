//! The task that this thread is polling or dropping.

use std::cell::Cell;
use std::task::Waker;

use crate::cell::TaskPtr;
use crate::{Id, Meta, Priority, waker};

crate::thread_local! {
    static TASK: Cell<Option<TaskPtr>> = Cell::new(None);
    /// Of that task's visit.
    static FLAGS: Cell<u8> = Cell::new(0);
}

const WOKE_ITSELF: u8 = 1 << 0;
/// The next clone of its waker may go uncounted until the visit ends.
const MAY_OWE: u8 = 1 << 1;
const OWES: u8 = 1 << 2;

/// The current task's id.
#[inline]
pub fn id() -> Option<Id> {
    with_meta(|meta| meta.id)
}

/// The current task's priority.
#[inline]
pub fn priority() -> Option<Priority> {
    with_meta(Meta::priority)
}

#[inline(always)]
pub(crate) fn task() -> Option<TaskPtr> {
    TASK.with(Cell::get)
}

#[inline]
fn with_meta<R>(read: impl FnOnce(&Meta) -> R) -> Option<R> {
    // SAFETY: a task is current only during a `Visit`, whose maker holds a reference to it.
    TASK.with(Cell::get)
        .map(|task| read(&unsafe { task.header() }.meta))
}

/// Whether `waker` is the current task's own, and not that of some executor nested in it.
#[inline]
pub fn is_own_waker(waker: &Waker) -> bool {
    TASK.with(Cell::get)
        .is_some_and(|task| waker::wakes(waker, task))
}

/// Notes a wake of the current task, which needs no atomic operation. False for any other task.
#[inline]
pub(crate) fn absorb_self_wake(task: TaskPtr) -> bool {
    let is_current = TASK.with(Cell::get) == Some(task);
    if is_current {
        FLAGS.with(|flags| flags.set(flags.get() | WOKE_ITSELF));
    }
    is_current
}

/// Leaves a new reference to the current task for the end of its poll to count. False for any other task,
/// and for all but the first in a poll.
#[inline(always)]
pub(crate) fn owe_reference(task: TaskPtr) -> bool {
    let flags = FLAGS.with(Cell::get);
    let may_owe = flags & MAY_OWE != 0 && TASK.with(Cell::get) == Some(task);
    if may_owe {
        FLAGS.with(|cell| cell.set(flags ^ (MAY_OWE | OWES)));
    }
    may_owe
}

/// Before another task becomes current, or none. So only the current task owes anything, and a visit that
/// ends out of order has no debt to forget.
#[inline(always)]
fn count_owed_reference() {
    let flags = FLAGS.with(Cell::get);
    if flags & OWES != 0
        && let Some(task) = task()
    {
        crate::cold_path();
        // SAFETY: a task is current only during a `Visit`, whose maker holds a reference to it.
        unsafe { task.header() }.state.acquire();
        FLAGS.with(|cell| cell.set(flags & !OWES));
    }
}

/// Makes a task current. Visits nest, so this remembers the outer one. Nothing between `begin` and
/// `end` can unwind: the task's own panics are caught further in. Both are called on the same thread.
#[must_use]
pub(crate) struct Visit {
    task: TaskPtr,
    outer: Option<TaskPtr>,
    outer_flags: u8,
}

/// What a task did to itself during a visit.
pub(crate) struct Visited {
    pub(crate) woke_itself: bool,
    pub(crate) owes_reference: bool,
}

impl Visit {
    /// # Safety
    ///
    /// The caller must hold a reference to `task` until it has called [`end`](Self::end).
    #[inline]
    pub(crate) unsafe fn begin(task: TaskPtr) -> Self {
        Self::with_flags(task, 0)
    }

    /// # Safety
    ///
    /// The caller must hold the `Runnable` until it has called [`end`](Self::end), and has counted any
    /// reference that the task then owes.
    #[inline]
    pub(crate) unsafe fn begin_poll(task: TaskPtr) -> Self {
        Self::with_flags(task, MAY_OWE)
    }

    #[inline]
    fn with_flags(task: TaskPtr, flags: u8) -> Self {
        count_owed_reference();
        Self {
            task,
            outer: TASK.with(|current| current.replace(Some(task))),
            outer_flags: FLAGS.with(|current| current.replace(flags)),
        }
    }

    #[inline]
    pub(crate) fn end(self) -> Visited {
        // A stackful coroutine can make visits end out of order. The outer task may then be gone, so
        // none is current afterwards, and the task is polled again in case its wake was lost.
        let flags = if TASK.with(Cell::get) == Some(self.task) {
            TASK.with(|current| current.set(self.outer));
            FLAGS.with(|current| current.replace(self.outer_flags))
        } else {
            crate::cold_path();
            count_owed_reference();
            TASK.with(|current| current.set(None));
            WOKE_ITSELF
        };
        Visited {
            woke_itself: flags & WOKE_ITSELF != 0,
            owes_reference: flags & OWES != 0,
        }
    }
}
