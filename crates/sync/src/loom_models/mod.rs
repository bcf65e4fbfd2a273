//! Loom models, one race each. Loom itself reports a racing access to a node or a value, and a lost
//! wake-up as a deadlock. Wakers are taken two at a time here, so three waiters make two batches.

#![expect(
    clippy::arc_with_non_send_sync,
    reason = "loom's threads share one real thread"
)]

mod channels;
mod events;
mod locks;
mod notify;
mod visibility;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use loom::cell::Cell;
use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};

fn model(body: impl Fn() + Send + Sync + 'static) {
    model_within(3, body);
}

/// Explores up to this many preemptions, unless `LOOM_MAX_PREEMPTIONS` says otherwise.
fn model_within(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(body);
}

/// Runs `body` on another thread, with a clone of `shared`.
fn beside<S: Clone + 'static, T: 'static>(
    shared: &S,
    body: impl FnOnce(S) -> T + 'static,
) -> JoinHandle<T> {
    let shared = shared.clone();
    thread::spawn(move || body(shared))
}

/// Polls only when it has been woken.
#[derive(Default)]
struct Task {
    is_woken: Mutex<bool>,
    woken: Condvar,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock().unwrap() = true;
        self.woken.notify_one();
    }
}

impl Task {
    fn new() -> Arc<Self> {
        Arc::default()
    }

    fn poll<F: Future>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }

    /// Finishes a future that this task has polled and found pending.
    fn resume<F: Future>(self: &Arc<Self>, mut future: Pin<&mut F>) -> F::Output {
        loop {
            let mut is_woken = self.is_woken.lock().unwrap();
            while !*is_woken {
                is_woken = self.woken.wait(is_woken).unwrap();
            }
            *is_woken = false;
            drop(is_woken);
            if let Poll::Ready(output) = self.poll(future.as_mut()) {
                return output;
            }
        }
    }
}

fn block_on<F: Future>(future: F) -> F::Output {
    let (task, mut future) = (Task::new(), pin!(future));
    match task.poll(future.as_mut()) {
        Poll::Ready(output) => output,
        Poll::Pending => task.resume(future),
    }
}

/// Polls with a waker that orders nothing.
fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// A future that has been polled, and waits.
struct Waiting<F>(Arc<Task>, Pin<Box<F>>);

impl<F: Future> Waiting<F> {
    fn new(future: F) -> Self {
        let (task, mut future) = (Task::new(), Box::pin(future));
        assert!(task.poll(future.as_mut()).is_pending());
        Self(task, future)
    }

    fn finish(mut self) -> F::Output {
        self.0.resume(self.1.as_mut())
    }
}

/// Plain memory, on which loom reports any access that is not ordered.
fn data() -> Cell<u32> {
    Cell::new(0)
}
