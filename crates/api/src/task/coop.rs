//! The budget that keeps a busy task from starving the others.
//!
//! A task whose sockets, channels, locks, timers or join handles are always ready would never be pending. So
//! each of them takes a unit from a budget of 128 per poll, and once that is spent they make the task yield.
//! In a loop that awaits none of them, call [`consume_budget`].
//!
//! On a pool they also make it yield once the poll has lasted for 100 µs, or about twice that if the task has
//! been light so far. That never happens to the first operation of a poll, to one with another waker than the
//! task's, as in `now_or_never`, or on a runtime of one thread. So in a task of a pool, `Pending` from one poll
//! does not show that a channel is empty: ask `try_recv`, or use [`unconstrained`].

use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_core::budget;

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

/// Has a future of another library take a unit of the budget when it is ready, as ours do.
///
/// # Examples
///
/// ```
/// use filch::task::coop::cooperative;
///
/// filch::runtime::LocalRuntime::new()?.block_on(async {
///     let other = filch::spawn(async {});
///     while !other.is_finished() {
///         cooperative(std::future::ready(())).await;
///     }
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn cooperative<F: Future>(future: F) -> Coop<F> {
    Coop { inner: future }
}

pin_project_lite::pin_project! {
    /// The future of [`cooperative`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Coop<F: Future> {
        #[pin]
        inner: F,
    }
}

impl<F: Future> Future for Coop<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let unit = ready!(poll_proceed(cx));
        let output = ready!(self.project().inner.poll(cx));
        unit.made_progress();
        Poll::Ready(output)
    }
}

/// Whether the current poll has any budget left. The next operation may still find its time up.
#[inline]
pub fn has_budget_remaining() -> bool {
    budget::has_remaining()
}

/// Takes a unit of the budget, or wakes the task and returns `Pending`. For a hand-written future, which calls
/// it before it tries its resource, and [`made_progress`](RestoreOnPending::made_progress) if that was ready.
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    budget::charge(cx.waker()).map(|()| RestoreOnPending {
        is_spent: Cell::new(false),
        of_this_thread: PhantomData,
    })
}

/// A unit of the budget, which is given back when this is dropped unless it bought progress.
#[derive(Debug)]
#[must_use = "dropping this gives the unit back"]
pub struct RestoreOnPending {
    is_spent: Cell<bool>,
    of_this_thread: PhantomData<*mut ()>,
}

impl RestoreOnPending {
    /// Keeps the unit spent.
    #[inline]
    pub fn made_progress(&self) {
        self.is_spent.set(true);
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        if !self.is_spent.get() {
            budget::refund();
        }
    }
}
