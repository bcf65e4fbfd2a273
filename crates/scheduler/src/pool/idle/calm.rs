//! When a nearly idle pool may set its watchdog further ahead.
//!
//! A timer that is due before the kernel's next tick has the hardware reprogrammed, once to set it and once to clear
//! it. In a virtual machine that takes longer than a light request does. So a pool that keeps waking one worker for a
//! short while *relaxes*: it sets the watchdog beyond the tick. The first time that this keeps work waiting, the
//! pool goes back to the short period for a long while.

use std::time::Duration;

use crate::clock::Instant;
use crate::tuning::{CALM_WAKE_UPS, RELAXED_WATCHDOG_PERIOD, WATCHDOG_PERIOD};

pub(super) struct Calm {
    /// How many more times the pool must wake from rest before it relaxes.
    wake_ups_left: u16,
    is_relaxed: bool,
    /// When a worker last woke under the relaxed period, if it is still awake.
    awake_since: Option<Instant>,
}

impl Default for Calm {
    fn default() -> Self {
        Self {
            wake_ups_left: CALM_WAKE_UPS,
            is_relaxed: false,
            awake_since: None,
        }
    }
}

impl Calm {
    /// The period for a watchdog that is about to be set. `ends_rest` says that it was not set, and that one runner
    /// has woken while others sleep on.
    pub(super) fn next_period(&mut self, now: Instant, ends_rest: bool) -> Duration {
        if (self.awake_since.take()).is_some_and(|since| since + WATCHDOG_PERIOD <= now) {
            self.wake_ups_left = u16::MAX;
        }
        self.is_relaxed = ends_rest && self.wake_ups_left == 0;
        self.wake_ups_left = self.wake_ups_left.saturating_sub(ends_rest.into());
        self.note_awake(now);
        match self.is_relaxed {
            true => RELAXED_WATCHDOG_PERIOD,
            false => WATCHDOG_PERIOD,
        }
    }

    pub(super) fn is_relaxed(&self) -> bool {
        self.is_relaxed
    }

    pub(super) fn note_awake(&mut self, now: Instant) {
        self.awake_since = self.is_relaxed.then(|| self.awake_since.unwrap_or(now));
    }

    pub(super) fn note_all_asleep(&mut self) {
        self.awake_since = None;
    }

    /// The watchdog has found a runner stuck, so more are likely to be.
    pub(super) fn note_alarm(&mut self) {
        self.wake_ups_left = self.wake_ups_left.saturating_add(CALM_WAKE_UPS);
    }
}
