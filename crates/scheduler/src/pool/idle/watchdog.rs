//! A timer that any thread sets and one waits on, made of a condition variable.
//!
//! Setting it has to wake the waiter, so each short spell of work costs a second thread a wake-up or two.
//! Linux has a cheaper one, and uses this only while it has no descriptors for that.

use crate::clock::Instant;
use std::time::Duration;

use filch_core::sync::{Condvar, Mutex};

use crate::clock;

#[derive(Default)]
pub(super) struct Watchdog {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    due: Option<Instant>,
    /// When the waiter will look again by itself.
    waiter_wakes_at: Option<Instant>,
    is_closed: bool,
}

impl Watchdog {
    pub(super) fn new() -> Self {
        Self::default()
    }

    /// Only Linux's has a use for descriptors.
    #[allow(dead_code, reason = "Linux's watchdog does not pass the call on")]
    pub(super) fn take_descriptors(&self) {}

    /// Has it fire after `period`, or never.
    pub(super) fn set(&self, period: Option<Duration>) {
        let mut state = self.state.lock();
        state.due = period.map(|period| clock::now() + period);
        if (state.due).is_some_and(|due| state.waiter_wakes_at.is_none_or(|at| due < at)) {
            self.changed.notify_one();
        }
    }

    /// Returns true once it has fired, or false once it is closed.
    pub(super) fn wait(&self) -> bool {
        let mut state = self.state.lock();
        while !state.is_closed {
            let left = (state.due).map(|at| at.saturating_duration_since(clock::now()));
            if left.is_some_and(|left| left.is_zero()) {
                return true;
            }
            state.waiter_wakes_at = state.due;
            state = self.changed.wait(state, left);
        }
        false
    }

    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }
}
