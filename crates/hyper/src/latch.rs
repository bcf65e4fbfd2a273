//! A signal from the server to all its connections, which costs them one load per poll.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Poll, Waker};

use filch::sync::SetOnce;

/// Starts out lowered, and stays raised once it has been.
#[derive(Default)]
pub(crate) struct Latch(SetOnce<()>);

impl Latch {
    pub(crate) fn raise(&self) {
        _ = self.0.set(());
    }

    /// Runs `work` until it ends or the latch is raised. `work` is polled first, so it gets to see
    /// what arrived before that.
    pub(crate) async fn interrupts<F: Future>(&self, mut work: Pin<&mut F>) -> Option<F::Output> {
        let mut raised = pin!(self.0.wait());
        let mut registered: Option<Waker> = None;
        poll_fn(|cx| {
            if let Poll::Ready(output) = work.as_mut().poll(cx) {
                return Poll::Ready(Some(output));
            }
            // Polling `raised` takes a lock that all connections share.
            if (registered.as_ref()).is_some_and(|waker| waker.will_wake(cx.waker()))
                && !self.0.initialized()
            {
                return Poll::Pending;
            }
            registered = Some(cx.waker().clone());
            raised.as_mut().poll(cx).map(|_| None)
        })
        .await
    }
}
