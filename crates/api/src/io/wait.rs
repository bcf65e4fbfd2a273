//! Waiting for readiness, at the cost of the task's budget.
//!
//! Every wait that ends is charged, before anyone knows how the operation will turn out. So a
//! loop yields whether its operation always succeeds, always fails, or keeps being retried.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_driver::{Direction, ReadyEvent, Registration};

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
