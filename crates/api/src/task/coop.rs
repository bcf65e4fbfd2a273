//! The budget that keeps a busy task from starving the others.
//!
//! A task whose sockets, channels, locks, timers or join handles are always ready would never be pending. So
//! each of them takes a unit from a budget of 128 per poll, and once that is spent they make the task yield.
//! In a loop that awaits none of them, call [`consume_budget`].
//!
//! On a pool they also make the task yield once its poll has lasted for 100 µs, or about 200 µs if
//! its earlier polls were short. This limit on time has three exceptions: the first operation of a
//! poll, an operation that is polled with a waker other than the task's (as by `now_or_never`), and
//! a runtime of one thread. Because of the limit, in a task of a pool, `Pending` from one poll does
//! not show that a channel is empty: ask `try_recv`, or use [`unconstrained`].

use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_core::budget;

/// Takes a unit of the budget, and yields if there is none.
///
/// # Cancel safety
///
/// Dropping the future loses nothing.
///
/// # Examples
///
/// ```
/// use filch::task::coop::consume_budget;
///
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// // This runs on a `LocalRuntime`, which has one thread.
/// let other = filch::spawn(async {});
/// for _ in 0..1000 {
///     // One step of a long computation goes here.
///     consume_budget().await;
/// }
/// assert!(other.is_finished(), "the loop has let it run");
/// # });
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

/// Whether the current poll has any units of its budget left. On a pool, the next operation may
/// still yield because the poll has lasted too long.
///
/// # Examples
///
/// ```
/// use filch::task::coop::{consume_budget, has_budget_remaining};
///
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// // This runs on a `LocalRuntime`, which has one thread.
/// let batch = filch::spawn(async {
///     let mut steps = 0;
///     while has_budget_remaining() {
///         consume_budget().await;
///         steps += 1;
///     }
///     steps
/// });
/// assert_eq!(batch.await?, 128);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[inline]
pub fn has_budget_remaining() -> bool {
    budget::has_remaining()
}

/// Takes a unit of the budget. If there is none, it has the task polled again later and returns
/// `Pending`.
///
/// A hand-written future calls this before it tries its resource, and then calls
/// [`made_progress`](RestoreOnPending::made_progress) if the resource was ready.
///
/// # Examples
///
/// ```
/// use std::future::poll_fn;
/// use std::task::{Poll, ready};
/// use filch::task::coop::poll_proceed;
///
/// # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
/// // This runs on a `LocalRuntime`, which has one thread.
/// let other = filch::spawn(async {});
/// let mut queue = vec![0; 1000];
/// while !queue.is_empty() {
///     poll_fn(|cx| {
///         let unit = ready!(poll_proceed(cx));
///         let item = queue.pop();
///         unit.made_progress();
///         Poll::Ready(item)
///     })
///     .await;
/// }
/// assert!(other.is_finished(), "the queue was always ready, but the loop has yielded");
/// # });
/// ```
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    budget::charge(cx.waker()).map(|()| RestoreOnPending {
        is_spent: Cell::new(false),
        of_this_thread: PhantomData,
    })
}

/// A unit of the budget, from [`poll_proceed`]. Dropping this gives the unit back, unless
/// [`made_progress`](Self::made_progress) was called.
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
