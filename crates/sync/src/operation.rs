//! The entry point of every operation that can wait: it charges the budget, and names the wait.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use filch_core::Site;
pub(crate) use filch_core::waits::Kind;
use filch_core::waits::{self, Age};
use filch_scheduler::budget;

/// An operation, and the line that asked for it.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) kind: Kind,
    pub(crate) site: Site,
}

impl Call {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn here(kind: Kind) -> Self {
        Self {
            kind,
            site: Site::here(),
        }
    }

    /// Has dumps show that the current task waits here, on `subject`.
    #[inline(always)]
    pub(crate) fn note<S>(self, subject: &S, age: Age, waker: &Waker) {
        waits::note(self.kind, self.site, address(subject) as u64, age, waker);
    }

    /// The wait that was noted is over.
    #[inline(always)]
    pub(crate) fn withdraw<S>(self, subject: &S) {
        waits::withdraw(self.kind, Some(self.site), address(subject) as u64);
    }
}

/// What dumps know a lock or channel by.
#[inline(always)]
pub(crate) fn address<S>(subject: &S) -> usize {
    std::ptr::from_ref(subject).addr()
}

/// The same operations are free as in Tokio. Programs rely on it: they poll a `Notified` once to learn
/// whether it has been notified.
#[inline(always)]
fn is_free(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::MpscClosed | Kind::BroadcastClosed | Kind::Notified | Kind::SetOnce
    )
}

/// Makes `attempt` if the task has budget left, and otherwise has it yield. Only `Ready` costs a unit.
#[inline(always)]
pub(crate) fn poll<T>(kind: Kind, waker: &Waker, attempt: impl FnOnce() -> Poll<T>) -> Poll<T> {
    poll_in_order(
        kind,
        waker,
        #[inline(always)]
        |may_finish| if may_finish { attempt() } else { Poll::Pending },
    )
}

/// For operations that are served in order of arrival. A task that has to yield must still take its
/// place in the queue, so `attempt` is always made, and is told whether it may return `Ready`.
#[inline(always)]
pub(crate) fn poll_in_order<T>(
    kind: Kind,
    waker: &Waker,
    attempt: impl FnOnce(bool) -> Poll<T>,
) -> Poll<T> {
    let charged = !is_free(kind) && budget::charge(waker).is_ready();
    if !charged && !is_free(kind) && budget::refusal_is_switch() {
        return Poll::Pending;
    }
    let result = attempt(charged || is_free(kind));
    if charged && result.is_pending() {
        budget::refund();
    }
    result
}

/// `poll_fn`, but not `Unpin`, as the future of an `async fn` is not.
#[inline]
pub(crate) fn poll_pinned<T>(
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> impl Future<Output = T> {
    let pinned = std::marker::PhantomPinned;
    std::future::poll_fn(move |cx| {
        let _captured = &pinned;
        poll(cx)
    })
}

/// The body of the `blocking_*` method named `call`.
#[track_caller]
pub(crate) fn block_on<F: Future>(call: &str, future: F) -> F::Output {
    filch_scheduler::assert_may_wait(call);
    let mut future = pin!(Some(future));
    // If there is no need to wait, a worker is spared finding a stand-in.
    let first = {
        let _unlimited = budget::suspend();
        let future = future.as_mut().as_pin_mut().expect("it was just stored");
        future.poll(&mut Context::from_waker(Waker::noop()))
    };
    match first {
        Poll::Ready(output) => output,
        Poll::Pending => filch_scheduler::block_on(future),
    }
}
