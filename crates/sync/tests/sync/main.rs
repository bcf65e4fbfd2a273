//! What the crate promises on any executor, and with none.

#![cfg(not(filch_loom))]

#[cfg(all(tokio_unstable, feature = "tracing"))]
mod console;
mod limits;
mod memory;
mod misuse;
mod polled_again;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

fn poll_with<F: Future + ?Sized>(future: Pin<&mut F>, waker: &Waker) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(waker))
}

/// The output of a future that does not have to wait.
#[track_caller]
fn now<F: Future>(future: F) -> F::Output {
    match poll_with(std::pin::pin!(future), Waker::noop()) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("the future is not ready"),
    }
}

/// The future, after a poll that found it pending.
#[track_caller]
fn waiting<F: Future>(future: F, waker: &Waker) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(poll_with(future.as_mut(), waker).is_pending());
    future
}

/// A waker that calls `action` when it is woken.
fn on_wake(action: impl Fn() + Send + Sync + 'static) -> Waker {
    struct OnWake<F>(F);

    impl<F: Fn()> Wake for OnWake<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }

    Arc::new(OnWake(action)).into()
}
