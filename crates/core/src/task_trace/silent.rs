//! The twin of `spans.rs`, which has no size and does nothing.

use super::Spawned;
use crate::Meta;

/// A task's span, before it is joined to the future.
pub(crate) struct TaskSpan;

/// What a task's wakers know of its span.
#[derive(Clone, Copy)]
pub(crate) struct SpanId;

impl TaskSpan {
    #[inline(always)]
    pub(crate) fn new(_meta: &Meta, _spawned: Spawned) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> SpanId {
        SpanId
    }

    /// Has the span entered for each poll of `future`, and closed with it.
    #[inline(always)]
    pub(crate) fn around<F: Future>(self, future: F) -> F {
        future
    }
}

impl SpanId {
    /// Reports a use of the task's waker.
    #[inline(always)]
    pub(crate) fn record(self, _operation: &'static str) {}
}

/// Shows `future` as a call of `block_on` on the caller's line, which was given a future of this `size`.
#[inline(always)]
pub fn block_on<F: Future>(future: F, _size: usize) -> F {
    future
}
