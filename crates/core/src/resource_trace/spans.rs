//! Resources as `tracing` spans. The names, targets and fields are those that console-subscriber looks for.
//!
//! It takes the subject of an event from the spans that are entered, and not from the event's parent.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tracing::{Span, trace, trace_span};

use super::{Attribute, ResourceType, Update};

/// A lock, channel or timer, which the console lists until its last clone is dropped.
#[derive(Clone, Debug)]
pub struct Resource {
    span: Span,
    is_rwlock: bool,
}

impl Resource {
    /// One that is not shown, as when it is made in a `const`.
    pub const fn none() -> Self {
        Self {
            span: Span::none(),
            is_rwlock: false,
        }
    }

    /// One that was made on the caller's line, and begins with these attributes.
    #[track_caller]
    pub fn new(resource_type: ResourceType, attributes: &[Attribute]) -> Self {
        let location = Location::caller();
        // The targets are Tokio's, so that a filter such as `tokio=trace` lets the spans through.
        macro_rules! span {
            ($target:literal, $name:literal, $kind:literal) => {
                trace_span!(
                    target: $target,
                    parent: None,
                    "runtime.resource",
                    concrete_type = $name,
                    kind = $kind,
                    loc.file = location.file(),
                    loc.line = location.line(),
                    loc.col = location.column(),
                )
            };
        }
        let span = match resource_type {
            ResourceType::Mutex => span!("tokio::sync::mutex", "Mutex", "Sync"),
            ResourceType::RwLock => span!("tokio::sync::rwlock", "RwLock", "Sync"),
            ResourceType::Semaphore => span!("tokio::sync::semaphore", "Semaphore", "Sync"),
            ResourceType::Barrier => span!("tokio::sync::barrier", "Barrier", "Sync"),
            ResourceType::Oneshot => span!("tokio::sync::oneshot", "Sender|Receiver", "Sync"),
            ResourceType::Sleep => span!("tokio::time::sleep", "Sleep", "timer"),
        };
        let is_rwlock = resource_type == ResourceType::RwLock;
        let resource = Self { span, is_rwlock };
        attributes.iter().for_each(|&it| resource.update(it));
        resource
    }

    /// Whether any subscriber sees it.
    pub fn is_shown(&self) -> bool {
        !self.span.is_disabled()
    }

    /// Changes an attribute.
    pub fn update(&self, attribute: Attribute) {
        // With no span to enter, the event would be taken for that of some enclosing resource.
        if self.span.is_disabled() {
            return;
        }
        macro_rules! event {
            ($name:ident = $value:expr, $op:expr $(, $unit:literal)?) => {
                trace!(
                    target: "runtime::resource::state_update",
                    $name = $value,
                    $($name.unit = $unit,)?
                    $name.op = $op,
                )
            };
            ($name:ident = $value:expr) => {
                event!($name = $value, "override")
            };
            ($name:ident, $update:expr) => {{
                let (value, op) = match $update {
                    Update::Set(value) => (value, "override"),
                    Update::Add(value) => (value, "add"),
                    Update::Subtract(value) => (value, "sub"),
                };
                event!($name = value, op)
            }};
        }
        let _entered = self.span.enter();
        match attribute {
            Attribute::Locked(value) if self.is_rwlock => event!(write_locked = value),
            Attribute::Locked(value) => event!(locked = value),
            Attribute::MaxReaders(value) => event!(max_readers = value),
            Attribute::Readers(update) => event!(current_readers, update),
            Attribute::Permits(update) => event!(permits, update),
            Attribute::Size(value) => event!(size = value),
            Attribute::Arrived(update) => event!(arrived, update),
            Attribute::SenderDropped(value) => event!(tx_dropped = value),
            Attribute::ReceiverDropped(value) => event!(rx_dropped = value),
            Attribute::Sent(value) => event!(value_sent = value),
            Attribute::Received(value) => event!(value_received = value),
            Attribute::Duration(value) => event!(duration = value, "override", "ms"),
        }
    }

    /// Begins an operation. `source` names the method that was called, and `poll_name` its polls.
    pub fn async_op(&self, source: &'static str, poll_name: &'static str) -> AsyncOp {
        let (mut span, mut poll_span) = (Span::none(), Span::none());
        if !self.span.is_disabled() {
            let _entered = self.span.enter();
            span = trace_span!(target: "tokio::util::trace", "runtime.resource.async_op", source);
            let _entered = span.enter();
            poll_span = trace_span!(target: "tokio::util::trace", "runtime.resource.async_op.poll");
        }
        AsyncOp {
            poll_span,
            span,
            resource: self.clone(),
            poll_name,
        }
    }
}

/// A wait for a resource, which the console lists until it is dropped.
#[derive(Debug)]
pub struct AsyncOp {
    poll_span: Span,
    span: Span,
    resource: Resource,
    poll_name: &'static str,
}

impl AsyncOp {
    /// What it waits for.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    /// Calls `poll`, as one poll of this operation by the current task.
    pub fn poll<T>(&self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        if self.span.is_disabled() {
            return poll();
        }
        let _resource = self.resource.span.enter();
        let _operation = self.span.enter();
        let _poll = self.poll_span.enter();
        let result = poll();
        trace!(
            target: "runtime::resource::poll_op",
            op_name = self.poll_name,
            is_ready = result.is_ready(),
        );
        result
    }

    /// Has each poll of `future` be one of this operation.
    pub fn trace<F: Future>(self, future: F) -> Traced<F> {
        Traced {
            future,
            operation: self,
        }
    }
}

pin_project! {
    /// A future whose polls are those of an [`AsyncOp`].
    #[derive(Debug)]
    pub struct Traced<F> {
        #[pin]
        future: F,
        operation: AsyncOp,
    }
}

impl<F: Future> Future for Traced<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.operation.poll(|| this.future.poll(cx))
    }
}
