//! Waiting for readiness, at the cost of the task's budget.
//!
//! Every wait that ends is charged, before anyone knows how the operation will turn out. So a
//! loop yields whether its operation always succeeds, always fails, or keeps being retried.
//! [`readiness`] is the one exception.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_core::Site;
use filch_core::waits::{self, Age, Kind};
use filch_diagnose::endpoints;
use filch_driver::{Direction, Interest, Ready, ReadyEvent, Registration};

use crate::task::coop::poll_proceed;

/// Waits for `interest`. Any number of tasks may do so at once.
pub(crate) fn until<S>(
    source: &Registration<S>,
    interest: Interest,
) -> impl Future<Output = io::Result<ReadyEvent>> {
    let mut event = source.ready(interest);
    poll_fn(move |cx| {
        charged(cx, |cx| {
            let outcome = Pin::new(&mut event).poll(cx);
            noted(source, direction(interest), cx, outcome)
        })
    })
}

/// Waits for `interest` on behalf of a caller who does the operation itself.
///
/// As in Tokio this is free, unless it finds an end or a failure: those last, so a loop that
/// overlooks one would never yield.
pub(crate) fn readiness<S>(
    source: &Registration<S>,
    interest: Interest,
) -> impl Future<Output = io::Result<ReadyEvent>> {
    let mut event = source.ready(interest);
    poll_fn(move |cx| {
        let outcome = Pin::new(&mut event).poll(cx);
        match ready!(noted(source, direction(interest), cx, outcome)) {
            Ok(event)
                if (event.ready & (Ready::READ_CLOSED | Ready::WRITE_CLOSED | Ready::ERROR))
                    .is_empty() =>
            {
                Poll::Ready(Ok(event))
            }
            lasting => charged(cx, |_| Poll::Ready(lasting)),
        }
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
    charged(cx, |cx| {
        let outcome = source.poll_ready(cx, direction);
        noted(source, direction, cx, outcome)
    })
}

/// Has dumps show the wait for as long as `outcome` is pending.
#[inline]
fn noted<S, T>(
    source: &Registration<S>,
    direction: Direction,
    cx: &Context<'_>,
    outcome: Poll<T>,
) -> Poll<T> {
    let kind = match direction {
        Direction::Read => Kind::Readable,
        Direction::Write => Kind::Writable,
    };
    let subject = endpoints::subject(source.descriptor(), source, direction == Direction::Write);
    if outcome.is_pending() {
        waits::note(kind, Site::NONE, subject, Age::Continued, cx.waker());
    } else {
        waits::end(kind, subject);
    }
    outcome
}

fn direction(interest: Interest) -> Direction {
    match interest.is_writable() && !interest.is_readable() {
        true => Direction::Write,
        false => Direction::Read,
    }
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
