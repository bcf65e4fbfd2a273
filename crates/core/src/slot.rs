//! A place for one `Runnable` that any thread may empty.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crate::Runnable;
use crate::cell::{Header, TaskPtr};
use crate::sync::AtomicPtr;

/// An atomic `Option<Runnable>`.
#[derive(Debug)]
pub struct Slot(AtomicPtr<Header>);

impl Slot {
    /// Puts `task` in, and returns the one that it displaced.
    #[inline]
    pub fn put(&self, task: Runnable) -> Option<Runnable> {
        self.swap(task.into_raw().as_ptr())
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
