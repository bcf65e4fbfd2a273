//! The `blocking_*` methods, in a build that has the runtime.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use filch_core::budget;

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
