//! The task that this thread is polling or dropping.

use std::cell::Cell;
use std::task::Waker;

use crate::cell::TaskPtr;
use crate::{Id, waker};

crate::thread_local! {
    static TASK: Cell<Option<TaskPtr>> = Cell::new(None);
    static WOKE_ITSELF: Cell<bool> = Cell::new(false);
}

/// The current task's id.
pub fn id() -> Option<Id> {
    // SAFETY: a task is current only while a caller up the stack holds its `Runnable`.
    TASK.with(Cell::get)
        .map(|task| unsafe { task.header() }.meta.id)
}

/// Whether `waker` is the current task's own, and not that of some executor nested in it.
pub fn is_own_waker(waker: &Waker) -> bool {
    TASK.with(Cell::get)
        .is_some_and(|task| waker::wakes(waker, task))
}

/// Notes a wake of the current task, which needs no atomic operation. False for any other task.
#[inline]
pub(crate) fn absorb_self_wake(task: TaskPtr) -> bool {
    let is_current = TASK.with(Cell::get) == Some(task);
    if is_current {
        WOKE_ITSELF.with(|flag| flag.set(true));
    }
    is_current
}

/// Makes a task current. Visits nest, so this remembers the outer one. Nothing between `begin` and
/// `end` can unwind: the task's own panics are caught further in.
#[must_use]
pub(crate) struct Visit {
    outer: Option<TaskPtr>,
    outer_woke_itself: bool,
}

impl Visit {
    #[inline]
    pub(crate) fn begin(task: TaskPtr) -> Self {
        Self {
            outer: TASK.with(|current| current.replace(Some(task))),
            outer_woke_itself: WOKE_ITSELF.with(|flag| flag.replace(false)),
        }
    }

    /// Returns whether the task woke itself.
    #[inline]
    pub(crate) fn end(self) -> bool {
        TASK.with(|current| current.set(self.outer));
        WOKE_ITSELF.with(|flag| flag.replace(self.outer_woke_itself))
    }
}
