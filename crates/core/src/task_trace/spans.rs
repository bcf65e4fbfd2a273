//! Tasks as `tracing` spans. The names, targets and fields are those that console-subscriber looks for.

use std::num::NonZeroU64;

use tracing::instrument::{Instrument, Instrumented};
use tracing::{Span, trace, trace_span};

use super::{Kind, Spawned};
use crate::{Meta, id, unwind};

/// A task's span, before it is joined to the future.
pub(crate) struct TaskSpan(Span);

/// What a task's wakers know of its span. They may outlive it.
#[derive(Clone, Copy)]
pub(crate) struct SpanId(Option<NonZeroU64>);

impl TaskSpan {
    pub(crate) fn new(meta: &Meta, spawned: Spawned) -> Self {
        let (kind, function) = match spawned.kind {
            Kind::Task => ("task", None),
            Kind::Local => ("local", None),
            Kind::Blocking(function) => ("blocking", Some(function)),
        };
        let original_size = spawned.is_boxed.then_some(spawned.size);
        let size = original_size.map_or(spawned.size, |_| size_of::<Box<()>>());
        Self(span(meta, kind, function, size, original_size))
    }

    pub(crate) fn id(&self) -> SpanId {
        SpanId(self.0.id().map(|id| id.into_non_zero_u64()))
    }

    /// Has the span entered for each poll of `future`, and closed with it.
    #[inline(always)]
    pub(crate) fn around<F: Future>(self, future: F) -> Instrumented<F> {
        future.instrument(self.0)
    }
}

impl SpanId {
    /// Reports a use of the task's waker. The console counts the wakers from these, so each must be reported
    /// once. A subscriber's panic ends here, since our callers count on a task's waker not to unwind.
    #[inline]
    pub(crate) fn record(self, operation: &'static str) {
        if let Some(id) = self.0 {
            unwind::contain(
                || trace!(target: "tokio::task::waker", op = operation, task.id = id.get()),
            );
        }
    }
}

/// Shows `future` as a call of `block_on` on the caller's line, which was given a future of this `size`.
#[track_caller]
pub fn block_on<F: Future>(future: F, size: usize) -> Instrumented<F> {
    future.instrument(span(&Meta::plain(), "block_on", None, size, None))
}

fn span(
    meta: &Meta,
    kind: &str,
    function: Option<&str>,
    size: usize,
    original_size: Option<usize>,
) -> Span {
    macro_rules! span {
        ($($first:tt)*) => {
            trace_span!(
                $($first)*,
                "runtime.spawn",
                kind = %kind,
                task.name = %meta.label().and_then(|label| label.name.as_deref()).unwrap_or_default(),
                task.id = id::number(meta.id),
                "fn" = function.map(tracing::field::display),
                original_size.bytes = original_size,
                size.bytes = size,
                loc.file = meta.location().file(),
                loc.line = meta.location().line(),
                loc.col = meta.location().column(),
            )
        };
    }
    match function {
        // A job is part of its spawner's work, while a task may outlive that by far.
        Some(_) => span!(target: "tokio::task::blocking"),
        None => span!(target: "tokio::task", parent: None),
    }
}
