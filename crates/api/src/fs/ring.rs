//! Which operations go to the current runtime's io_uring.

use std::fs::File;
use std::sync::Arc;
use std::task::Waker;

use filch_core::current;
pub(super) use filch_driver::ring::Operation;
use filch_driver::ring::{Request, Ring};
use filch_scheduler::{Runtime, context};

use super::transfer::Plan;
use crate::runtime::context::default_runtime;
use crate::runtime::driver::with_driver;

/// Whether there is a ring, and a caller with this waker is sure not to block the only thread that
/// could reap it. Another executor nested in a task would, and with the blocking pool it does not.
pub(super) fn can_be_awaited_by(waker: &Waker) -> bool {
    let is_beside_a_pool =
        |runtime: &Runtime| runtime.workers() > 1 && runtime.current_worker().is_none();
    let is_safe = current::is_own_waker(waker)
        || context::with_current(|runtime| {
            is_beside_a_pool(runtime.unwrap_or_else(|| default_runtime()))
        });
    is_safe && current_ring().is_some()
}

fn current_ring() -> Option<Arc<Ring>> {
    with_driver(|driver, _| {
        // A paused clock waits for blocking jobs, and would run ahead of the ring.
        #[cfg(feature = "sim")]
        if driver.is_paused() {
            return None;
        }
        driver.ring().cloned()
    })
}

/// The means to start `plan`, unless there is no ring.
pub(super) fn for_transfer(plan: Plan) -> Option<impl FnOnce(Arc<File>, Vec<u8>) -> Operation> {
    let (offset, length) = (plan.offset, u32::try_from(plan.length).ok()?);
    let request = match plan.is_write {
        true => Request::Write { offset, length },
        false => Request::Read { offset, length },
    };
    let ring = current_ring()?;
    Some(move |file, buffer| ring.start(file, request, buffer))
}
