//! Blocking the calling thread: for a future, or in a function of the user's.

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, Once};
use std::task::{Poll, Waker};

use filch_core::{memory, waits};

use crate::context::{self, Role};
use crate::observe::calls::{self, ListedCall};
use crate::parker::Parker;
use crate::poll::MainFuture;
use filch_core::budget;

/// Polls `future` on this thread until it is ready, and drops it. A worker steps aside meanwhile.
///
/// # Panics
///
/// On a local executor, and on a worker for which no stand-in can be had, outside `block_in_place`.
#[track_caller]
pub fn block_on<F: Future>(future: Pin<&mut Option<F>>) -> F::Output {
    let location = Location::caller();
    wait_aside(|| {
        let call = context::with_current(|runtime| {
            ListedCall::begin(runtime.map(Arc::as_ref), location, true)
        });
        let _cache = memory::enable_thread_cache();
        let mut future = MainFuture(future);
        // A late wake for an earlier call can reach it, and costs one more poll.
        let kept = KEPT.try_with(Cell::take).ok().flatten();
        let (parker, waker) = &*scopeguard::guard(kept.unwrap_or_else(new_parker), keep);
        loop {
            let _head_start = context::with_head_start();
            if let Poll::Ready(output) = call.poll(waker, |waker| future.poll(waker)) {
                return output;
            }
            memory::flush_thread_cache();
            parker.spin_and_park(None);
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
    #[cfg(feature = "sim")]
    let _in_simulation = crate::local::block_in_simulation();
    assert_may_wait("block_in_place");
    step_aside(body)
}

/// Runs `wait`, which may depend on other tasks, only if they will be able to run, or if the program has said
/// with `block_in_place` that it may block.
#[track_caller]
pub(crate) fn wait_aside<R>(wait: impl FnOnce() -> R) -> R {
    assert_may_wait("block_on");
    if let Role::Unreplaced(cause) = context::with_role(Role::clone) {
        static WARNED: Once = Once::new();
        let warning = "a task waits in block_in_place, and no thread can stand in for its worker";
        WARNED.call_once(|| _ = writeln!(io::stderr(), "filch: {warning}: {cause}"));
        return step_aside(wait);
    }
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
        return calls::step_aside(body);
    };
    waits::expire_time();
    let (_replaced, stand_in) = worker.step_aside();
    let _role = context::assume(match stand_in {
        Ok(()) => Role::Outside,
        Err(cause) => Role::Unreplaced(cause.to_string().into()),
    });
    // What it spawns here, it is likely to wait for. Behind a burst, each such task would cost a thread.
    let _head_start = context::with_head_start();
    body()
}

/// Panics if this thread is driving a local executor, whose tasks no other thread can take over.
#[track_caller]
#[inline]
pub fn assert_may_wait(call: &str) {
    assert!(
        !context::is_driving_local_executor(),
        "`{call}` cannot be used on a LocalRuntime, on a current-thread runtime or in a simulation: it would block \
         the only thread that runs their tasks. Use `.await` or `spawn_blocking`, or a multi-threaded runtime"
    );
}

thread_local! {
    /// That of the last call, so that a loop on `blocking_recv` allocates nothing.
    static KEPT: Cell<Option<ParkerAndWaker>> = const { Cell::new(None) };
}

type ParkerAndWaker = (Arc<Parker>, Waker);

fn new_parker() -> ParkerAndWaker {
    let parker = Arc::<Parker>::default();
    (parker.clone(), parker.into())
}

#[inline]
fn keep(parker: ParkerAndWaker) {
    // A model's locks must not outlive it.
    if cfg!(not(filch_loom)) {
        _ = KEPT.try_with(|kept| kept.set(Some(parker)));
    }
}
