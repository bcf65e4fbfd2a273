//! Waiting for readiness, at the cost of the task's budget.
//!
//! Every wait that ends is charged, before anyone knows how the operation will turn out. So a
//! loop yields whether its operation always succeeds, always fails, or keeps being retried.
//! [`readiness`] is the one exception.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_driver::{Direction, Ready, ReadyEvent, Registration};

use super::Interest;
use crate::task::coop::poll_proceed;

/// Waits for `interest`. Any number of tasks may do so at once.
pub(crate) fn until<S>(
    source: &Registration<S>,
    interest: Interest,
) -> impl Future<Output = io::Result<ReadyEvent>> {
    let mut event = source.ready(interest.0);
    poll_fn(move |cx| charged(cx, |cx| Pin::new(&mut event).poll(cx)))
}

/// Waits for `interest` on behalf of a caller who does the operation itself.
///
/// As in Tokio this is free, unless it finds an end or a failure: those last, so a loop that
/// overlooks one would never yield.
pub(crate) fn readiness<S>(
    source: &Registration<S>,
    interest: Interest,
) -> impl Future<Output = io::Result<ReadyEvent>> {
    let mut event = source.ready(interest.0);
    poll_fn(move |cx| match ready!(Pin::new(&mut event).poll(cx)) {
        Ok(event) if !event.ready.intersects(Ready::CLOSED | Ready::ERROR) => {
            Poll::Ready(Ok(event))
        }
        lasting => charged(cx, |_| Poll::Ready(lasting)),
    })
}

/// Tries `operation` whenever `source` is ready in `direction`, until it does not block.
pub(crate) fn poll_io<S, R>(
    source: &Registration<S>,
    cx: &mut Context<'_>,
    direction: Direction,
    mut operation: impl FnMut(&S) -> io::Result<R>,
) -> Poll<io::Result<R>> {
    loop {
        let event = ready!(poll(source, cx, direction))?;
        let outcome = operation(source.get_ref());
        if !would_block(&outcome) {
            return Poll::Ready(outcome);
        }
        source.clear(event);
    }
}

/// Waits in the one slot for `direction`. A pending error ends the wait too.
#[inline]
pub(crate) fn poll<S>(
    source: &Registration<S>,
    cx: &mut Context<'_>,
    direction: Direction,
) -> Poll<io::Result<ReadyEvent>> {
    charged(cx, |cx| source.poll_ready(cx, direction))
}

/// Charges for an operation that may end without ever waiting.
pub(crate) async fn charge() {
    poll_fn(|cx| charged(cx, |_| Poll::Ready(()))).await;
}

/// Runs `step` if there is budget left, and charges for it unless it is pending.
#[inline]
pub(crate) fn charged<T>(
    cx: &mut Context<'_>,
    step: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let budget = ready!(poll_proceed(cx));
    let outcome = ready!(step(cx));
    budget.made_progress();
    Poll::Ready(outcome)
}

#[inline]
pub(crate) fn would_block<T>(outcome: &io::Result<T>) -> bool {
    matches!(outcome, Err(error) if error.kind() == io::ErrorKind::WouldBlock)
}
