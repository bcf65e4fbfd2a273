//! Shutting a runtime down because a task has panicked, and telling those who wait in its `block_on`.

use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use filch_core::sync::{AtomicBool, Mutex};
use filch_core::{Finished, TaskFailure, unwind};
use slab::Slab;

use crate::Runtime;

/// No wake is lost: a caller leaves its waker and then reads the flag, while [`fire`](Self::fire) sets the flag
/// and then takes the wakers, and the lock orders the two.
pub(crate) struct PanicWatch {
    runtime: Weak<Runtime>,
    /// Ordering: the lock of `callers`. A runner that reads it late polls one more task.
    has_fired: AtomicBool,
    callers: Mutex<Slab<Option<Waker>>>,
}

/// A task has panicked, and its runtime has shut down for that.
pub(crate) struct ShutDownByPanic;

impl ShutDownByPanic {
    #[track_caller]
    pub(crate) fn raise(self) -> ! {
        // Tests that were written for Tokio expect this very text.
        panic!(
            "a spawned task panicked and the runtime is configured to shut down on unhandled panic"
        )
    }
}

impl PanicWatch {
    pub(super) fn new(runtime: Weak<Runtime>) -> Self {
        Self {
            runtime,
            has_fired: AtomicBool::new(false),
            callers: Mutex::default(),
        }
    }

    pub(crate) fn has_fired(&self) -> bool {
        self.has_fired.load(Relaxed)
    }

    /// Stops the workers of a pool, and wakes the callers. A local executor is stopped by the one who drives it.
    pub(super) fn fire(&self) {
        self.has_fired.store(true, Relaxed);
        if let Some(runtime) = self.runtime.upgrade() {
            runtime.stop_workers();
        }
        let take = |(_, waker): (usize, &mut Option<Waker>)| waker.take();
        let wakers = Vec::from_iter(self.callers.lock().iter_mut().filter_map(take));
        wakers.into_iter().for_each(unwind::wake);
    }

    /// Returns a function for one caller, which fails if the watch has fired, and else has a waker woken when it does.
    pub(crate) fn add_caller(&self) -> impl Fn(&Waker) -> Result<(), ShutDownByPanic> {
        let key = self.callers.lock().insert(None);
        // The wakers are those of `block_on`, so cloning and dropping them runs no user code.
        let key = scopeguard::guard(key, |key| drop(self.callers.lock().remove(key)));
        move |waker| {
            self.callers.lock()[*key] = Some(waker.clone());
            match self.has_fired() {
                true => Err(ShutDownByPanic),
                false => Ok(()),
            }
        }
    }
}

pub(crate) fn has_panicked(task: &mut Finished) -> bool {
    matches!(task.failure(), Some(TaskFailure::Panicked(_)))
}

#[cfg(all(test, filch_loom))]
mod loom_models {
    use std::future::pending;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::pin::pin;
    use std::sync::Arc;
    use std::task::Poll;

    use filch_core::sync::thread;

    use super::*;
    use crate::loom_models::{UNBOUNDED, model, spawn};
    use crate::test_support::config;
    use crate::{Flavor, block_on};

    #[test]
    fn a_caller_that_begins_to_wait_during_a_panic_is_told_of_it() {
        model(UNBOUNDED, || {
            let watch = Arc::new(PanicWatch::new(Weak::new()));
            let theirs = watch.clone();
            let worker = thread::spawn(move || theirs.fire());
            let check = watch.add_caller();
            block_on(pin!(Some(std::future::poll_fn(|cx| {
                match check(cx.waker()) {
                    Ok(()) => Poll::Pending,
                    Err(ShutDownByPanic) => Poll::Ready(()),
                }
            }))));
            worker.join().unwrap();
        });
    }

    #[test]
    fn a_panic_ends_a_pools_block_on_and_its_worker() {
        model(2, || {
            let mut config = config(Flavor::Pool { workers: 1 });
            config.instruments.shuts_down_on_panic = true;
            let runtime = Runtime::start(config).unwrap();
            drop(spawn::<()>(&runtime, async { resume_unwind(Box::new(())) }));
            let wait = || runtime.block_on(pin!(Some(pending::<()>())));
            let message = catch_unwind(AssertUnwindSafe(wait)).unwrap_err();
            assert!(unwind::message(&*message).is_some_and(|it| it.contains("unhandled panic")));
            runtime.shut_down(None);
            assert_eq!(runtime.alive_tasks(), 0);
        });
    }
}
