//! Finding the driver that a timer or socket belongs to.

use filch_driver::Driver;
use filch_scheduler::{Runtime, context};

use super::context::default_runtime;

/// Calls `f` with the current or else the default runtime's driver, and this thread's timer shard.
/// `f` must run no user code.
#[inline]
#[cfg_attr(
    windows,
    allow(dead_code, reason = "files and children need no driver there")
)]
pub(crate) fn with_driver<R>(f: impl FnOnce(&Driver, usize) -> R) -> R {
    context::with_current(|runtime| with_driver_of(runtime.unwrap_or_else(|| default_runtime()), f))
}

/// Like [`with_driver`], for the default runtime.
#[cfg(feature = "time")]
pub(crate) fn with_default_driver<R>(f: impl FnOnce(&Driver, usize) -> R) -> R {
    with_driver_of(default_runtime(), f)
}

/// Like [`with_driver`], if there is a current runtime.
#[cfg(feature = "time")]
#[inline]
pub(crate) fn try_with_driver<R>(f: impl FnOnce(&Driver, usize) -> R) -> Option<R> {
    context::with_current(|runtime| Some(with_driver_of(runtime?, f)))
}

#[inline]
fn with_driver_of<R>(runtime: &Runtime, f: impl FnOnce(&Driver, usize) -> R) -> R {
    f(runtime.driver(), runtime.timer_shard())
}
