//! The twin of `spans.rs`, which has no size and does nothing.

use std::task::Poll;

use super::{Attribute, ResourceType};

/// A lock, channel or timer, which the console lists until its last clone is dropped.
#[derive(Clone, Debug)]
pub struct Resource(());

/// A future whose polls are those of an [`AsyncOp`].
pub type Traced<F> = F;

impl Resource {
    /// One that is not shown, as when it is made in a `const`.
    #[inline(always)]
    pub const fn none() -> Self {
        Self(())
    }

    /// One that was made on the caller's line, and begins with these attributes.
    #[inline(always)]
    pub fn new(_type: ResourceType, _attributes: &[Attribute]) -> Self {
        Self(())
    }

    /// Whether any subscriber sees it.
    #[inline(always)]
    pub fn is_shown(&self) -> bool {
        false
    }

    /// Changes an attribute.
    #[inline(always)]
    pub fn update(&self, _attribute: Attribute) {}

    /// Begins an operation. `source` names the method that was called, and `poll_name` its polls.
    #[inline(always)]
    pub fn async_op(&self, _source: &'static str, _poll_name: &'static str) -> AsyncOp {
        AsyncOp(Self(()))
    }
}

/// A wait for a resource, which the console lists until it is dropped.
#[derive(Debug)]
pub struct AsyncOp(Resource);

impl AsyncOp {
    /// What it waits for.
    #[inline(always)]
    pub fn resource(&self) -> &Resource {
        &self.0
    }

    /// Calls `poll`, as one poll of this operation by the current task.
    #[inline(always)]
    pub fn poll<T>(&self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        poll()
    }

    /// Has each poll of `future` be one of this operation.
    #[inline(always)]
    pub fn trace<F: Future>(self, future: F) -> Traced<F> {
        future
    }
}
