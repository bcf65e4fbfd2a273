//! `select!`, and what its expansion calls.

use std::task::{Context, Poll};

use filch_core::budget;

/// Waits on several futures in one task, and runs the handler of the first that is ready.
///
/// ```text
/// select! {
///     biased;                                        // optional
///     pattern = future => handler,
///     pattern = future, if precondition => handler,
///     #[cfg(unix)]
///     pattern = future => handler,
///     else => handler,                               // optional
/// }
/// ```
///
/// 1. Every precondition is evaluated. One that is false disables its branch.
/// 2. Every future expression is evaluated, those of disabled branches too. It may be anything that
///    implements [`IntoFuture`].
/// 3. The enabled futures are polled. One whose output does not match its pattern is disabled, and
///    the wait goes on.
/// 4. At the first output that matches, **all the futures are dropped**. Then its handler runs and
///    gives the macro its value. It may `.await`, `break`, `return` and use `?`.
/// 5. If every branch is disabled, the `else` handler runs.
///
/// Polling starts at a random branch, so that one that is always ready cannot starve the rest. In a
/// simulation the seed makes that choice. `biased;` polls from the top instead.
///
/// It yields if the task's budget is spent, and spends none itself.
///
/// # Cancel safety
///
/// The futures that lose are dropped half way, and each async method says what that costs. To keep
/// a future across the turns of a loop, [`pin!`](crate::pin) it outside and select on `&mut future`.
///
/// # Panics
///
/// If every branch is disabled and there is no `else`.
///
/// # Examples
///
/// ```
/// use std::future::{pending, ready};
///
/// # filch::block_on(async {
/// let answer: u32 = filch::select! {
///     Some(number) = ready(None) => number,
///     number = pending() => number,
///     text = ready("42") => text.parse().unwrap(),
/// };
/// assert_eq!(answer, 42);
/// # });
/// ```
///
/// A loop that serves two channels until both have ended. A `None` does not match, which disables its
/// branch:
///
/// ```
/// use filch::sync::mpsc;
///
/// # filch::block_on(async {
/// let (deposits, mut incoming) = mpsc::unbounded_channel();
/// let (withdrawals, mut outgoing) = mpsc::unbounded_channel();
/// deposits.send(100)?;
/// withdrawals.send(30)?;
/// drop((deposits, withdrawals));
///
/// let mut balance = 0;
/// loop {
///     filch::select! {
///         Some(amount) = incoming.recv() => balance += amount,
///         Some(amount) = outgoing.recv() => balance -= amount,
///         else => break,
///     }
/// }
/// assert_eq!(balance, 70);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
///
/// With `biased;`, a request to stop wins over work that is ready too:
///
/// ```
/// use std::future::ready;
///
/// use filch::sync::oneshot;
///
/// # filch::block_on(async {
/// let (stop, stopped) = oneshot::channel();
/// stop.send(()).unwrap();
///
/// let outcome = filch::select! {
///     biased;
///     _ = stopped => "stopped",
///     () = ready(()) => "worked",
/// };
/// assert_eq!(outcome, "stopped");
/// # });
/// ```
///
/// A precondition keeps a future that has finished from being polled again:
///
/// ```
/// # filch::block_on(async {
/// let (mut name, mut age) = (Box::pin(async { "Ada" }), Box::pin(async { 36 }));
/// let mut record = (None, None);
/// loop {
///     filch::select! {
///         found = &mut name, if record.0.is_none() => record.0 = Some(found),
///         found = &mut age, if record.1.is_none() => record.1 = Some(found),
///         else => break,
///     }
/// }
/// assert_eq!(record, (Some("Ada"), Some(36)));
/// # });
/// ```
#[macro_export]
macro_rules! select {
    ($($branches:tt)*) => {
        $crate::__private::select! { $crate $($branches)* }
    };
}

/// The future of a `select!`. Once it is ready, the task no longer waits for the other branches.
#[inline]
pub fn poll_branches<T>(
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> impl Future<Output = T> {
    std::future::poll_fn(move |cx| filch_core::waits::Mark::now().unless_pending(poll(cx)))
}

/// Makes `select!` yield once the task's budget is spent, without spending any. Otherwise a branch
/// that charges no budget would win every time from then on.
#[inline]
pub fn poll_budget(cx: &mut Context<'_>) -> Poll<()> {
    // A trace is to show each branch.
    if filch_core::leaves::are_traced() || budget::allows(cx.waker()) {
        return Poll::Ready(());
    }
    budget::refuse(cx.waker());
    Poll::Pending
}

/// The order in which one poll of `select!` tries its branches.
#[inline]
pub fn polling_order(branches: &[usize], is_biased: bool) -> impl Iterator<Item = usize> {
    let first = match is_biased || branches.len() < 2 {
        true => 0,
        false => super::random::below(branches.len()),
    };
    let (before, from_first) = branches.split_at(first);
    from_first.iter().chain(before).copied()
}
