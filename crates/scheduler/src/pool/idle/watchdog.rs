//! A timer that any thread sets and one waits on, made of a condition variable.
//!
//! Setting it has to wake the waiter, so each short spell of work costs a second thread a wake-up or two.
//! Linux has a cheaper one, and uses this only until it has descriptors for that.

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
    /// Whether the waiter will look again by itself, no later than any new setting is due.
    waiter_has_timeout: bool,
    is_closed: bool,
    /// How often the waiter has woken.
    wakes: u64,
}

impl Watchdog {
    pub(super) fn new() -> Self {
        Self::default()
    }

    /// Has it fire after `period`, which is always the same, or never.
    pub(super) fn set(&self, period: Option<Duration>) {
        let mut state = self.state.lock();
        state.due = period.map(|period| clock::now() + period);
        if state.due.is_some() && !state.waiter_has_timeout {
            self.changed.notify_one();
        }
    }

    /// Returns true once it has fired, or false once it is closed.
    #[allow(dead_code, reason = "Linux's watchdog calls only the next")]
    pub(super) fn wait(&self) -> bool {
        self.wait_until_wake(u64::MAX).is_some()
    }

    /// Waits until it has fired, or until the waiter's wake-up number `last`. Returns whether it was that one, or
    /// `None` once it is closed.
    pub(super) fn wait_until_wake(&self, last: u64) -> Option<bool> {
        let mut state = self.state.lock();
        while !state.is_closed {
            let left = (state.due).map(|at| at.saturating_duration_since(clock::now()));
            if left.is_some_and(|left| left.is_zero()) {
                return Some(false);
            }
            state.waiter_has_timeout = left.is_some();
            state = self.changed.wait(state, left);
            state.wakes += 1;
            if state.wakes == last && !state.is_closed {
                return Some(true);
            }
        }
        None
    }

    #[allow(dead_code, reason = "only Linux's watchdog calls it")]
    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }
}
