//! Letting another event loop do the driver's waiting.

use std::task::Waker;
use std::time::Duration;

use super::{Driver, SCAN_LIMIT};
use crate::time::NEVER;

impl Driver {
    /// A descriptor that is readable when a source has an event, or an interrupt has ended a wait. It stays open
    /// until shutdown.
    #[cfg(all(unix, feature = "io"))]
    pub fn descriptor(&self) -> std::io::Result<std::os::fd::RawFd> {
        self.0.sources.descriptor()
    }

    /// Has `waker` woken by each interrupt that ends a wait. A driver has one such waker: the first.
    pub fn wake_on_interrupt(&self, waker: Waker) {
        self.0.doorbell.also_wake(waker);
    }

    /// Counts as blocked in a turn from now on, so that an interrupt or an earlier timer ends the wait. Returns the
    /// time until a turn is due. It may be called again, but not during a turn.
    pub fn wait_elsewhere(&self) -> Option<Duration> {
        let parts = &*self.0;
        let expected = parts.timers.refresh_next_due(NEVER, SCAN_LIMIT);
        if !parts.doorbell.enter(expected) {
            return Some(Duration::ZERO);
        }
        let next = parts.timers.next_due().min(expected);
        (next != NEVER).then(|| Duration::from_nanos(next.saturating_sub(parts.clock.now())))
    }

    /// Ends that wait, and appends the wakers of all events, so that the descriptor is no longer readable.
    pub fn stop_waiting_elsewhere(&self, woken: &mut Vec<Waker>) {
        self.0.doorbell.leave();
        if let Some(poller) = &mut *self.0.poller.lock() {
            poller.deliver_all(&self.0.sources, woken);
        }
    }
}
