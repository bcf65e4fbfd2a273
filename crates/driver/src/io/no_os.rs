//! Takes the place of `os` in a build that has timers but no descriptors.

use std::task::Waker;
use std::time::Duration;

use super::sleeper::Sleeper;
use crate::time::Nanos;

#[derive(Default)]
pub(crate) struct Poller(());

/// There are never any.
#[derive(Default)]
pub(crate) struct Sources(Sleeper);

impl Poller {
    /// The time-out with which the next wait ends at `deadline`.
    pub(crate) fn aim_at(&mut self, deadline: Nanos, now: Nanos) -> Duration {
        Duration::from_nanos(deadline - now)
    }

    pub(crate) fn wait(&mut self, sources: &Sources, timeout: Option<Duration>) {
        sources.0.sleep(timeout);
    }

    pub(crate) fn deliver(&self, _: &Sources, _: &mut Vec<Waker>) {}

    pub(crate) fn deliver_all(&mut self, _: &Sources, _: &mut Vec<Waker>) {}
}

impl Sources {
    pub(crate) fn any(&self) -> bool {
        false
    }

    pub(crate) fn on_open(&self, _: Box<dyn FnOnce() + Send>) {}

    pub(crate) fn interrupt(&self) {
        self.0.interrupt();
    }

    pub(crate) fn shut_down(&self, _: &mut Vec<Waker>) {}
}
