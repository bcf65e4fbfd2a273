//! A place for one `Runnable` that one thread fills and any may empty.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use crate::Runnable;
use crate::cell::{Header, TaskPtr};
use crate::sync::AtomicPtr;

/// An atomic `Option<Runnable>`.
#[derive(Debug)]
pub struct Slot(AtomicPtr<Header>);

impl Slot {
    /// Puts `task` in, and returns the one that it displaced. Only one thread may fill a slot: of two
    /// that raced, one's task could be leaked.
    #[inline]
    pub fn put(&self, task: Runnable) -> Option<Runnable> {
        let task = task.into_raw().as_ptr();
        if !self.is_empty() {
            return self.swap(task);
        }
        // Ordering: pairs with the swap that takes it out. An empty slot stays so until we fill it.
        self.0.store(task, Release);
        None
    }

    /// Empties the slot. Sure to find a task only if its `put` happened before.
    #[inline]
    pub fn take(&self) -> Option<Runnable> {
        if self.is_empty() {
            None
        } else {
            self.swap(ptr::null_mut())
        }
    }

    /// Whether the slot looked empty.
    #[inline]
    pub fn is_empty(&self) -> bool {
        // Ordering: none; the pointer is not followed.
        self.0.load(Relaxed).is_null()
    }

    #[inline]
    fn swap(&self, new: *mut Header) -> Option<Runnable> {
        // Ordering: the swap that puts a task in pairs with the one that takes it out.
        let old = NonNull::new(self.0.swap(new, AcqRel))?;
        // SAFETY: it came from `into_raw`, and only one swap returns it.
        Some(unsafe { Runnable::from_raw(TaskPtr(old)) })
    }
}

impl Default for Slot {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        drop(self.take());
    }
}
