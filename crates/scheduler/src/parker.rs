//! Putting one thread to sleep: on a condition variable, or in a wait that can be interrupted.
//!
//! std's `park` will not do: its token is shared with user code, and it cannot end a driver's turn.

use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use filch_core::sync::{Condvar, Mutex};

/// Something that a thread can wait in.
pub(crate) trait Interrupt: Send + Sync {
    /// Ends the current wait, or else the next one.
    fn interrupt(&self);
}

/// An unpark that finds the thread awake makes its next park return at once.
#[derive(Default)]
pub(crate) struct Parker {
    state: Mutex<State>,
    condvar: Condvar,
}

#[derive(Default)]
enum State {
    #[default]
    Awake,
    Unparked,
    OnCondvar,
    In(Arc<dyn Interrupt>),
}

impl Parker {
    /// May return early.
    pub(crate) fn park(&self, timeout: Option<Duration>) {
        let mut state = self.state.lock();
        if !matches!(*state, State::Unparked) {
            *state = State::OnCondvar;
            state = self.condvar.wait(state, timeout);
        }
        *state = State::Awake;
    }

    /// Parks by calling `wait`, which an interrupt of `place` must end.
    pub(crate) fn park_in(&self, place: Arc<dyn Interrupt>, wait: impl FnOnce()) {
        if !matches!(self.replace(State::In(place)), State::Unparked) {
            wait();
        }
        self.replace(State::Awake);
    }

    pub(crate) fn unpark(&self) {
        match self.replace(State::Unparked) {
            State::OnCondvar => self.condvar.notify_one(),
            State::In(place) => place.interrupt(),
            State::Awake | State::Unparked => {}
        }
    }

    fn replace(&self, new: State) -> State {
        std::mem::replace(&mut *self.state.lock(), new)
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark();
    }
}
