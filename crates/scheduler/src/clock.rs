//! The scheduler's clock. In its unit tests it moves only by hand, and under loom it stands still, since
//! a model must behave the same on every run.

use std::time::Instant;

#[cfg(not(test))]
#[inline]
pub(crate) fn now() -> Instant {
    Instant::now()
}

#[cfg(test)]
pub(crate) fn now() -> Instant {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    *START + ELAPSED.get()
}

#[cfg(test)]
thread_local!(static ELAPSED: std::cell::Cell<std::time::Duration> = Default::default());

/// Moves this thread's clock.
#[cfg(all(test, not(filch_loom)))]
pub(crate) fn advance(by: std::time::Duration) {
    ELAPSED.set(ELAPSED.get() + by);
}
