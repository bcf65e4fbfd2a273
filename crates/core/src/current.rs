//! The task that this thread is polling or dropping.

use std::cell::Cell;
use std::task::Waker;

use crate::cell::TaskPtr;
use crate::{Id, Meta, Priority, waker};

crate::thread_local! {
    static TASK: Cell<Option<TaskPtr>> = Cell::new(None);
    static WOKE_ITSELF: Cell<bool> = Cell::new(false);
}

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
        WOKE_ITSELF.with(|flag| flag.set(true));
    }
    is_current
}

/// Makes a task current. Visits nest, so this remembers the outer one. Nothing between `begin` and
/// `end` can unwind: the task's own panics are caught further in.
#[must_use]
pub(crate) struct Visit {
    task: TaskPtr,
    outer: Option<TaskPtr>,
    outer_woke_itself: bool,
}

impl Visit {
    /// # Safety
    ///
    /// The caller must hold a reference to `task` until it has called [`end`](Self::end).
    #[inline]
    pub(crate) unsafe fn begin(task: TaskPtr) -> Self {
        Self {
            task,
            outer: TASK.with(|current| current.replace(Some(task))),
            outer_woke_itself: WOKE_ITSELF.with(|flag| flag.replace(false)),
        }
    }

    /// Returns whether the task woke itself.
    #[inline]
    pub(crate) fn end(self) -> bool {
        // A stackful coroutine can make visits end out of order. The outer task may then be gone, so
        // none is current afterwards, and the task is polled again in case its wake was lost.
        if TASK.with(Cell::get) != Some(self.task) {
            std::hint::cold_path();
            TASK.with(|current| current.set(None));
            return true;
        }
        TASK.with(|current| current.set(self.outer));
        WOKE_ITSELF.with(|flag| flag.replace(self.outer_woke_itself))
    }
}
