//! The budget that keeps a busy task from starving the others.
//!
//! A task whose sockets, timers or join handles are always ready would never be pending. So each of
//! them takes a unit from a budget of 128 per poll, and once that is spent they make the task yield.
//! The channels and locks in `sync` do not: in a loop over those alone, call [`consume_budget`].

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use filch_scheduler::budget;

/// Takes a unit of the budget, and yields if there is none. Dropping the future loses nothing.
///
/// # Examples
///
/// ```
/// let task = filch::spawn(async {
///     let mut sum = 0;
///     for n in 0..1000 {
///         sum += n;
///         filch::task::coop::consume_budget().await;
///     }
///     sum
/// });
/// assert_eq!(task.join()?, 499_500);
/// # Ok::<(), filch::task::JoinError>(())
/// ```
pub async fn consume_budget() {
    poll_fn(|cx| budget::charge(cx.waker())).await;
}

/// Exempts a future from the budget. If it is always ready, it keeps its worker.
///
/// # Examples
///
/// ```
/// use filch::task::coop::{consume_budget, unconstrained};
///
/// filch::runtime::LocalRuntime::new()?.block_on(unconstrained(async {
///     let other = filch::spawn(async {});
///     for _ in 0..1000 {
///         consume_budget().await;
///     }
///     assert!(!other.is_finished());
/// }));
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn unconstrained<F>(inner: F) -> Unconstrained<F> {
    Unconstrained { inner }
}

pin_project_lite::pin_project! {
    /// The future of [`unconstrained`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Unconstrained<F> {
        #[pin]
        inner: F,
    }
}

impl<F: Future> Future for Unconstrained<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let _unlimited = budget::suspend();
        self.project().inner.poll(cx)
    }
}

/// Whether the current poll has any budget left.
#[cfg(any(feature = "time", feature = "io"))]
#[inline]
pub(crate) fn has_budget_remaining() -> bool {
    budget::has_remaining()
}

/// Takes a unit of the budget for a resource, or wakes the task and returns `Pending`.
#[inline]
pub(crate) fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    budget::charge(cx.waker()).map(|()| RestoreOnPending { is_spent: false })
}

/// A unit of the budget, which is given back when this is dropped unless it bought progress.
#[must_use = "dropping this gives the unit back"]
pub(crate) struct RestoreOnPending {
    is_spent: bool,
}

impl RestoreOnPending {
    /// Keeps the unit spent.
    #[inline]
    pub(crate) fn made_progress(mut self) {
        self.is_spent = true;
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        if !self.is_spent {
            budget::refund();
        }
    }
}
