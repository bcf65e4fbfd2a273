//! When a timer may fire: not before its deadline, and a little later if that saves a wake-up.

use std::time::{Duration, Instant};

use super::{Nanos, nanos};

/// A turn wakes for timers only at multiples of this. It is about what the wake-up itself takes.
pub(crate) const TIMER_STEP: Nanos = 16_000;

/// A timer may be late by its length over this.
const SLACK_DIVISOR: Nanos = 64;

/// The time that a timer is set for. One made from an `Instant` alone is not put off.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// It never fires before this.
    pub at: Instant,
    /// How far off that was when it was set.
    pub length: Duration,
}

impl Deadline {
    /// How long it may be put off, such that the rounding to a step stays within the allowance too.
    #[inline]
    pub(super) fn slack(&self, max_slack: Nanos) -> Nanos {
        (nanos(self.length) / SLACK_DIVISOR)
            .min(max_slack)
            .saturating_sub(TIMER_STEP)
    }
}

impl From<Instant> for Deadline {
    fn from(at: Instant) -> Deadline {
        Deadline {
            at,
            length: Duration::ZERO,
        }
    }
}
