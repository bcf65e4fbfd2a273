//! Waiting for a future on the calling thread.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use filch_core::memory;

use crate::parker::Parker;
use crate::stand_in::step_aside;
use crate::{budget, context};

/// Polls `future` on this thread until it is ready, and drops it. A runner steps aside meanwhile.
///
/// # Panics
///
/// On a local runtime, and on a runner for which no stand-in can be had.
#[track_caller]
pub fn block_on<F: Future>(future: Pin<&mut Option<F>>) -> F::Output {
    wait_aside(|| {
        let mut future = Main(future);
        let parker = Arc::new(Parker::default());
        let waker = Waker::from(parker.clone());
        loop {
            budget::refill();
            if let Poll::Ready(output) = future.poll(&waker) {
                memory::trim_thread_cache();
                return output;
            }
            parker.park(None);
        }
    })
}

/// Runs `wait`, which may depend on other tasks, only if they will be able to run.
#[track_caller]
pub(crate) fn wait_aside<R>(wait: impl FnOnce() -> R) -> R {
    assert_may_wait("block_on");
    match step_aside(|stand_in| stand_in.map(|()| wait())) {
        Ok(result) => result,
        Err(cause) => panic!(
            "waiting here could deadlock, since no thread can stand in for this worker: {cause}"
        ),
    }
}

/// Panics if this thread is running a local runtime, whose tasks no other thread can take over.
#[track_caller]
pub fn assert_may_wait(call: &str) {
    assert!(
        !context::with_post(|post| post.is_some_and(|post| post.scheduler.is_local())),
        "`{call}` cannot be used on a LocalRuntime or in a simulation: it would block the only thread that runs \
         their tasks. Use `.await` or `spawn_blocking`, or a multi-threaded runtime"
    );
}

/// The future that a `block_on` was given. It lives in the outermost caller's frame, so that a large one
/// is never copied, but is dropped with this, while the runtime's context is still there.
pub(crate) struct Main<'a, F>(pub(crate) Pin<&'a mut Option<F>>);

impl<F: Future> Main<'_, F> {
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<F::Output> {
        self.0
            .as_mut()
            .as_pin_mut()
            .expect("a future was given")
            .poll(&mut Context::from_waker(waker))
    }
}

impl<F> Drop for Main<'_, F> {
    fn drop(&mut self) {
        self.0.set(None);
    }
}
