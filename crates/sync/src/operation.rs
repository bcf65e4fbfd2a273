//! The entry point of every operation that can wait: it charges the budget, and names the wait.

use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use filch_core::Site;
use filch_core::budget;
pub(crate) use filch_core::waits::Kind;
use filch_core::waits::{self, Age};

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
    pub(crate) fn note(self, subject: u64, age: Age, waker: &Waker) {
        waits::note(self.kind, self.site, subject, age, waker);
    }

    /// The wait that was noted is over.
    #[inline(always)]
    pub(crate) fn withdraw(self, subject: u64) {
        waits::withdraw(self.kind, Some(self.site), subject);
    }
}

/// What dumps know a lock or channel by.
#[inline(always)]
pub(crate) fn address<S>(subject: &S) -> usize {
    std::ptr::from_ref(subject).addr()
}

/// Makes `attempt` if the task has budget left, and otherwise has it yield. Only `Ready` costs a unit.
///
/// The same operations are free as in Tokio, and do not come here: `Notified`, `SetOnce`, `Barrier`, and
/// `closed` on `mpsc` and `broadcast`. Programs poll a `Notified` once to learn whether it has been notified.
#[inline(always)]
pub(crate) fn poll<T>(waker: &Waker, attempt: impl FnOnce() -> Poll<T>) -> Poll<T> {
    if !budget::allows(waker) {
        budget::refuse(waker);
        return Poll::Pending;
    }
    charge_if_ready(attempt())
}

/// For operations that are served in order of arrival.
///
/// A task with no budget left must take nothing that is free: the future may be one of many in its task, and
/// not be polled again until the task has had the same lock for itself. If it would have had to wait anyway,
/// it keeps its place. So `join` enters the queue in that case only, and is otherwise ready.
#[inline(always)]
pub(crate) fn poll_in_order<W, T>(
    wait: W,
    waker: &Waker,
    join: impl FnOnce(W, &Waker) -> Poll<()>,
    attempt: impl FnOnce(W) -> Poll<T>,
) -> Poll<T> {
    if !budget::allows(waker) {
        if budget::refusal_is_switch() || join(wait, waker).is_ready() {
            budget::refuse(waker);
        }
        return Poll::Pending;
    }
    charge_if_ready(attempt(wait))
}

#[inline(always)]
fn charge_if_ready<T>(result: Poll<T>) -> Poll<T> {
    if result.is_ready() {
        budget::spend();
    }
    result
}

/// `poll_fn`, but not `Unpin`, as the future of an `async fn` is not.
#[inline]
pub(crate) fn poll_pinned<T>(
    poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> impl Future<Output = T> {
    struct PollPinned<F>(F, PhantomPinned);

    impl<T, F: FnMut(&mut Context<'_>) -> Poll<T>> Future for PollPinned<F> {
        type Output = T;

        #[inline(always)]
        fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
            // SAFETY: the closure is called where it is.
            (unsafe { &mut self.get_unchecked_mut().0 })(cx)
        }
    }

    PollPinned(poll, PhantomPinned)
}
