//! A place for one `Runnable` that one thread fills and any may empty.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Runnable;
use crate::cell::{Header, TaskPtr};
use crate::sync::AtomicPtr;

/// An atomic `Option<Runnable>`.
#[derive(Debug)]
pub struct NextSlot(AtomicPtr<Header>);

impl NextSlot {
    /// Puts `task` in, and returns the one that it displaced. Only one thread may fill a slot: of two
    /// that raced, one's task could be leaked.
    #[inline]
    pub fn put(&self, task: Runnable) -> Option<Runnable> {
        let displaced = self.take();
        // Ordering: Release pairs with `take`. The slot is empty, and stays so until we fill it.
        self.0.store(task.into_raw().as_ptr(), Release);
        displaced
    }

    /// Empties the slot. Sure to find a task only if its `put` happened before.
    #[inline]
    pub fn take(&self) -> Option<Runnable> {
        // Ordering: Acquire pairs with `put`, and shows the task.
        let taken = self.0.fetch_update(Acquire, Relaxed, |task| {
            (!task.is_null()).then(ptr::null_mut)
        });
        // SAFETY: it came from `into_raw`, and only one update takes it out.
        NonNull::new(taken.ok()?).map(|task| unsafe { Runnable::from_raw(TaskPtr(task)) })
    }

    /// Whether the slot looked empty.
    #[inline]
    pub fn is_empty(&self) -> bool {
        // Ordering: none; the pointer is not followed.
        self.0.load(Relaxed).is_null()
    }
}

impl Default for NextSlot {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

impl Drop for NextSlot {
    fn drop(&mut self) {
        drop(self.take());
    }
}
