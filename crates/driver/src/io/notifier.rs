//! Readiness that a simulated network reports, in the OS's place.

use std::fmt;
use std::sync::Arc;
use std::task::Waker;

use super::Ready;
use super::readiness::Readiness;

/// Reports the events of a simulated source, as the OS does those of a real one.
#[derive(Clone, Default)]
pub struct Notifier(pub(in crate::io) Arc<Readiness>);

impl Notifier {
    /// Records an event, and appends the wakers that waited for it.
    pub fn deliver(&self, ready: Ready, woken: &mut Vec<Waker>) {
        self.0.deliver(ready, woken);
    }

    /// Fails every wait from here on, and appends the wakers of those under way.
    pub fn shut_down(&self, woken: &mut Vec<Waker>) {
        self.0.shut_down(woken);
    }
}

impl fmt::Debug for Notifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notifier").finish_non_exhaustive()
    }
}

// No user code runs under the driver's locks, so a panic cannot leave its state half-changed.
impl std::panic::UnwindSafe for Notifier {}
impl std::panic::RefUnwindSafe for Notifier {}
