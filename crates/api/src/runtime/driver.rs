//! Joins the driver to the scheduler, neither of which knows the other.

use std::any::Any;
use std::io;
use std::task::Waker;
use std::time::{Duration, Instant};

use filch_driver::Driver;
use filch_scheduler::{Scheduler, context};

pub(crate) struct Attached {
    pub(crate) driver: Driver,
    #[cfg(feature = "sim")]
    pub(crate) is_simulated: bool,
}

/// A driver with a timer shard for each worker, and one for all other threads.
pub(super) fn start(workers: usize) -> io::Result<Box<Attached>> {
    let driver = Driver::new(workers + 1).map_err(|error| {
        io::Error::new(error.kind(), format!("could not start the driver: {error}"))
    })?;
    Ok(Box::new(Attached {
        driver,
        #[cfg(feature = "sim")]
        is_simulated: false,
    }))
}

#[inline]
pub(crate) fn of(scheduler: &Scheduler) -> &Attached {
    let driver = scheduler
        .driver()
        .and_then(|driver| (driver as &dyn Any).downcast_ref());
    driver.expect("every runtime is built with this driver")
}

/// Calls `f` with the current or else the default runtime's driver, and this thread's timer shard.
/// `f` must run no user code.
#[inline]
pub(crate) fn with_driver<R>(f: impl FnOnce(&Driver, usize) -> R) -> R {
    context::with_current(|scheduler| {
        with_driver_of(
            scheduler.unwrap_or_else(|| &super::context::default_runtime().0),
            f,
        )
    })
}

/// Like [`with_driver`], for the default runtime.
#[cfg(feature = "time")]
pub(crate) fn with_default_driver<R>(f: impl FnOnce(&Driver, usize) -> R) -> R {
    with_driver_of(&super::context::default_runtime().0, f)
}

/// Like [`with_driver`], if there is a current runtime.
#[cfg(feature = "sim")]
#[inline]
pub(crate) fn try_with_driver<R>(f: impl FnOnce(&Driver, usize) -> R) -> Option<R> {
    context::with_current(|scheduler| Some(with_driver_of(scheduler?, f)))
}

#[inline]
fn with_driver_of<R>(scheduler: &Scheduler, f: impl FnOnce(&Driver, usize) -> R) -> R {
    f(
        &of(scheduler).driver,
        scheduler.current_worker().map_or(0, |index| index + 1),
    )
}

impl filch_scheduler::Driver for Attached {
    fn turn(&self, timeout: Option<Duration>, woken: &mut Vec<Waker>) {
        self.driver.turn(timeout, woken);
    }

    fn interrupt(&self) {
        self.driver.interrupt();
    }

    fn has_sources(&self) -> bool {
        self.driver.has_sources()
    }

    fn has_due_timer(&self, now: Instant) -> bool {
        self.driver.has_due_timer(now)
    }

    fn shut_down(&self, woken: &mut Vec<Waker>) {
        self.driver.shut_down(woken);
    }
}
