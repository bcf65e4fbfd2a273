//! The system's clock, counted from the driver's start.

use std::time::Instant;

use super::{Nanos, nanos};

pub(crate) struct Clock {
    origin: Instant,
}

impl Clock {
    pub(crate) fn new() -> Clock {
        Clock {
            origin: Instant::now(),
        }
    }

    pub(crate) fn now(&self) -> Nanos {
        self.reading_at(Instant::now())
    }

    #[inline]
    pub(crate) fn instant(&self) -> Instant {
        Instant::now()
    }

    /// What this clock shows when the system's shows `system`.
    #[inline]
    pub(crate) fn reading_at(&self, system: Instant) -> Nanos {
        self.to_nanos(system)
    }

    #[inline]
    pub(crate) fn to_nanos(&self, instant: Instant) -> Nanos {
        nanos(instant.saturating_duration_since(self.origin))
    }

    /// Only the clock of feature `sim` can be paused.
    #[inline]
    pub(crate) fn paused_at(&self) -> Option<Nanos> {
        None
    }

    #[inline]
    pub(crate) fn is_altered(&self) -> bool {
        false
    }

    #[inline]
    pub(crate) fn catch_up(&self) {}

    #[inline]
    pub(crate) fn caught_up_to(&self) -> Nanos {
        0
    }
}
