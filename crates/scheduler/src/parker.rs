//! Putting one thread to sleep, on a condition variable or in the driver.
//!
//! std's `park` will not do: its token is shared with user code, and it cannot end a driver's turn.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use filch_core::sync::{Condvar, Mutex};

use crate::Driver;
use crate::driver::AtHelm;

/// An unpark that finds the thread awake makes its next park return at once.
#[derive(Default)]
pub(crate) struct Parker {
    state: Mutex<State>,
    condvar: Condvar,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Awake,
    Unparked,
    OnCondvar,
    InDriver,
}

impl Parker {
    /// May return early.
    pub(crate) fn park(&self, timeout: Option<Duration>) {
        let mut state = self.state.lock();
        if *state != State::Unparked {
            *state = State::OnCondvar;
            state = self.condvar.wait(state, timeout);
        }
        *state = State::Awake;
    }

    /// Like `park`, and also returns with the wakers of any events.
    pub(crate) fn park_in(
        &self,
        driver: &dyn Driver,
        _: &AtHelm<'_>,
        timeout: Option<Duration>,
        woken: &mut Vec<Waker>,
    ) {
        if self.replace(State::InDriver) != State::Unparked {
            driver.turn(timeout, woken);
        }
        self.replace(State::Awake);
    }

    /// `driver` is the one that the thread may be parked in.
    pub(crate) fn unpark(&self, driver: Option<&dyn Driver>) {
        match self.replace(State::Unparked) {
            State::OnCondvar => self.condvar.notify_one(),
            State::InDriver => driver.expect("the thread is in a driver").interrupt(),
            State::Awake | State::Unparked => {}
        }
    }

    fn replace(&self, new: State) -> State {
        std::mem::replace(&mut *self.state.lock(), new)
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark(None);
    }
}
