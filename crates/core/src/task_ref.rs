//! A plain reference to a task.

use crate::Meta;
use crate::cell::{Header, TaskPtr};

/// Aborts or describes a task. It owns one reference, and never touches the future or its outcome.
#[derive(Debug)]
pub struct TaskRef(pub(crate) TaskPtr);

impl TaskRef {
    /// Has the future dropped in place of its next poll, by whoever would have polled it.
    pub fn abort(&self) {
        // SAFETY: we hold a reference throughout.
        unsafe { self.0.after_wake(self.header().state.abort()) }
    }

    /// Whether the outcome has been published.
    pub fn is_finished(&self) -> bool {
        self.header().state.is_complete()
    }

    /// Whether the `JoinHandle` has taken the outcome. Exact only for a join that happened before.
    pub fn was_joined(&self) -> bool {
        self.header().last_holder.is_joiner()
    }

    /// Whether the task is waiting for a wake.
    pub fn is_suspended(&self) -> bool {
        self.header().state.is_suspended()
    }

    /// The task's id, spawn line and label.
    #[inline]
    pub fn meta(&self) -> &Meta {
        &self.header().meta
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: we own a reference (rule 1).
        unsafe { self.0.header() }
    }

    /// # Safety
    ///
    /// Some other reference must keep the task alive during the call.
    pub(crate) unsafe fn acquire(task: TaskPtr) -> Self {
        // SAFETY: promised by the caller.
        unsafe { task.header() }.state.acquire();
        Self(task)
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> Self {
        // SAFETY: we own a reference.
        unsafe { Self::acquire(self.0) }
    }
}

impl Drop for TaskRef {
    fn drop(&mut self) {
        // SAFETY: we own a reference, and this is its last use.
        unsafe { self.0.release() }
    }
}
