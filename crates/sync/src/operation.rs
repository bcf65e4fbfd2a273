//! The entry point of every operation that can wait: it charges the budget, and sees each `Pending`.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use filch_scheduler::budget;

/// What an operation waits for.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Kind {
    Lock,
    Read,
    Write,
    Acquire,
    Initialize,
    MpscSend,
    MpscRecv,
    OneshotRecv,
    OneshotClosed,
    BroadcastRecv,
    WatchChanged,
    WatchClosed,
    Barrier,
    // The free ones are together, so that one comparison finds them.
    MpscClosed,
    BroadcastClosed,
    Notified,
    SetOnce,
}

impl Kind {
    /// The same operations are free as in Tokio. Programs rely on it: they poll a `Notified` once to
    /// learn whether it has been notified.
    #[inline(always)]
    fn is_free(self) -> bool {
        matches!(
            self,
            Kind::MpscClosed | Kind::BroadcastClosed | Kind::Notified | Kind::SetOnce
        )
    }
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
    let charged = !kind.is_free() && budget::charge(waker).is_ready();
    if !charged && !kind.is_free() && budget::refusal_is_switch() {
        return Poll::Pending;
    }
    let result = attempt(charged || kind.is_free());
    if charged && result.is_pending() {
        budget::refund();
    }
    result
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
