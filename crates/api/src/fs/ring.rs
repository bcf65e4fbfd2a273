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

/// Gives the buffer back if there is no ring.
pub(super) fn start(file: &Arc<File>, plan: Plan, buffer: Vec<u8>) -> Result<Operation, Vec<u8>> {
    let (offset, Ok(length), Some(ring)) = (plan.offset, plan.length.try_into(), current_ring())
    else {
        return Err(buffer);
    };
    let request = match plan.is_write {
        true => Request::Write { offset, length },
        false => Request::Read { offset, length },
    };
    #[allow(unreachable_code, reason = "without io_uring no ring can exist")]
    Ok(ring.start(file, request, buffer))
}
