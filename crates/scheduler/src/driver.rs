//! The scheduler's view of timers and sockets, and the rule that one thread turns them at a time.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;
use std::time::{Duration, Instant};

use filch_core::sync::AtomicU64;

/// A source of wakers.
pub trait Driver: Any + Send + Sync {
    /// Waits for events, at most for `timeout`, and appends their wakers, oldest first. It may
    /// return early. Never called on two threads at once.
    fn turn(&self, timeout: Option<Duration>, woken: &mut Vec<Waker>);

    /// Ends the current turn, or else the next one that would wait.
    fn interrupt(&self);

    /// Whether events can arrive that only a turn would notice.
    fn has_sources(&self) -> bool;

    /// Whether a turn would fire a timer.
    fn has_due_timer(&self, now: Instant) -> bool;

    /// Hands over every waker. There are no turns during or after this.
    fn shut_down(&self, woken: &mut Vec<Waker>);
}

/// Counts the takings and releases of the right to turn the driver: it is odd while someone has it.
#[derive(Default)]
pub(crate) struct Helm(AtomicU64);

/// The right to turn the driver.
pub(crate) struct AtHelm<'a>(&'a Helm);

impl Helm {
    pub(crate) fn try_take(&self) -> Option<AtHelm<'_>> {
        // Ordering: Acquire pairs with the release below, and shows the previous turn's work.
        let taken = self.0.fetch_update(Acquire, Relaxed, |count| {
            count.is_multiple_of(2).then_some(count + 1)
        });
        taken.ok().map(|_| AtHelm(self))
    }

    /// If nobody has it, a number that changes whenever somebody has had it.
    pub(crate) fn vacancy(&self) -> Option<u64> {
        // Ordering: none; this only decides whether to try.
        Some(self.0.load(Relaxed)).filter(|count| count.is_multiple_of(2))
    }
}

impl Drop for AtHelm<'_> {
    fn drop(&mut self) {
        // Ordering: Release pairs with `try_take`.
        self.0.0.fetch_add(1, Release);
    }
}
