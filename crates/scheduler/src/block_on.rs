//! Blocking the calling thread: for a future, or in a function of the user's.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::task::{Poll, Wake, Waker};

use filch_core::memory;

use crate::context::{self, Role};
use crate::parker::Parker;
use crate::poll::MainFuture;
use crate::tuning::EVENT_CREDIT;
use filch_core::budget;

/// Polls `future` on this thread until it is ready, and drops it. A worker steps aside meanwhile.
///
/// # Panics
///
/// On a local executor, and on a worker for which no stand-in can be had.
#[track_caller]
pub fn block_on<F: Future>(future: Pin<&mut Option<F>>) -> F::Output {
    wait_aside(|| {
        let _cache = memory::enable_thread_cache();
        let mut future = MainFuture(future);
        let thread = ThreadWaker::take();
        scopeguard::defer!(ThreadWaker::keep(&thread));
        let waker = Waker::from(thread.clone());
        let mut credit = None;
        loop {
            let _credit = credit.map(context::with_credit);
            if let Poll::Ready(output) = future.poll(&waker) {
                return output;
            }
            memory::flush_thread_cache();
            thread.parker.park(None);
            credit = Some(thread.credit.swap(0, Relaxed)).filter(|&credit| credit > 0);
        }
    })
}

/// Runs `body`, which may block, while another thread takes this worker's share of the tasks.
///
/// # Panics
///
/// On a local executor.
#[track_caller]
pub fn block_in_place<R>(body: impl FnOnce() -> R) -> R {
    assert_may_wait("block_in_place");
    step_aside(body)
}

/// Runs `wait`, which may depend on other tasks, only if they will be able to run.
#[track_caller]
pub(crate) fn wait_aside<R>(wait: impl FnOnce() -> R) -> R {
    assert_may_wait("block_on");
    let waited = step_aside(|| match context::with_role(Role::clone) {
        Role::Unreplaced(cause) => Err(cause),
        _ => Ok(wait()),
    });
    match waited {
        Ok(result) => result,
        Err(cause) => panic!(
            "waiting here could deadlock, since no thread can stand in for this worker: {cause}"
        ),
    }
}

fn step_aside<R>(body: impl FnOnce() -> R) -> R {
    let _unlimited = budget::suspend();
    let Role::Worker(worker) = context::with_role(Role::clone) else {
        return body();
    };
    let (_replaced, stand_in) = worker.step_aside();
    let _role = context::assume(match stand_in {
        Ok(()) => Role::Outside,
        Err(cause) => Role::Unreplaced(cause.to_string().into()),
    });
    // What it spawns here, it is likely to wait for. Behind the backlog, each such task would cost a thread.
    let _credit = context::with_credit(EVENT_CREDIT);
    body()
}

/// Panics if this thread is driving a local executor, whose tasks no other thread can take over.
#[track_caller]
pub fn assert_may_wait(call: &str) {
    assert!(
        !context::is_driving_local_executor(),
        "`{call}` cannot be used on a LocalRuntime, on a current-thread runtime or in a simulation: it would block \
         the only thread that runs their tasks. Use `.await` or `spawn_blocking`, or a multi-threaded runtime"
    );
}

/// Wakes a thread in `block_on`. If that is for a request, as when `main` runs the accept loop, the thread
/// carries the request on.
#[derive(Default)]
struct ThreadWaker {
    parker: Parker,
    /// Ordering: the parker's lock shows it to the thread.
    credit: AtomicU8,
}

thread_local! {
    /// That of the last call, so that a loop on `blocking_recv` allocates nothing.
    static KEPT: Cell<Option<Arc<ThreadWaker>>> = const { Cell::new(None) };
}

impl ThreadWaker {
    /// A late wake for an earlier call can reach it, and costs one more poll.
    fn take() -> Arc<Self> {
        KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default()
    }

    fn keep(this: &Arc<Self>) {
        // A model's locks must not outlive it.
        if cfg!(not(filch_loom)) {
            _ = KEPT.try_with(|kept| kept.set(Some(this.clone())));
        }
    }
}

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let Some(credit) = context::spend_credit() {
            self.credit.fetch_max(credit, Relaxed);
        }
        self.parker.unpark();
    }
}
