//! The `blocking_*` methods, in a build that has no runtime and so no worker to keep free.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The body of every `blocking_*` method.
pub(crate) fn block_on<F: Future>(_call: &str, future: F) -> F::Output {
    let mut future = pin!(future);
    // An operation that need not wait is spared the allocation of a waker.
    let mut poll = |waker: &Waker| future.as_mut().poll(&mut Context::from_waker(waker));
    if let Poll::Ready(output) = poll(Waker::noop()) {
        return output;
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match poll(&waker) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
