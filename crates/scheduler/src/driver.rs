//! The scheduler's view of timers and sockets, and the rule that one thread turns them at a time.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;
use std::time::{Duration, Instant};

use filch_core::sync::AtomicBool;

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

/// Whether somebody has the right to turn the driver.
#[derive(Default)]
pub(crate) struct Helm(AtomicBool);

/// The right to turn the driver.
pub(crate) struct AtHelm<'a>(&'a Helm);

impl Helm {
    pub(crate) fn try_take(&self) -> Option<AtHelm<'_>> {
        // Ordering: Acquire pairs with the release below, and shows the previous turn's work.
        let taken = self
            .0
            .fetch_update(Acquire, Relaxed, |is_taken| (!is_taken).then_some(true));
        taken.ok().map(|_| AtHelm(self))
    }

    pub(crate) fn is_vacant(&self) -> bool {
        // Ordering: none; this only decides whether to go on patrolling.
        !self.0.load(Relaxed)
    }
}

impl Drop for AtHelm<'_> {
    fn drop(&mut self) {
        // Ordering: Release pairs with `try_take`.
        self.0.0.store(false, Release);
    }
}
