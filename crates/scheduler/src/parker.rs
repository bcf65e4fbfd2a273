//! Putting one thread to sleep: on a condition variable, or in a wait that can be interrupted.
//!
//! std's `park` will not do: its token is shared with user code, and it cannot end a driver's turn.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::task::Wake;
use std::time::Duration;

use filch_core::sync::{Condvar, Mutex};

use crate::clock;
use crate::tuning::{SLICE, SPIN};

/// After a spin that was in vain, this many parks go without. On one core every spin is, and then costs a park
/// well under a microsecond on average.
const PARKS_AFTER_VAIN_SPIN: u8 = 32;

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
    /// Whether `state` is `Unparked`, for a thread that spins.
    ///
    /// Ordering: none. It is a hint, and the park that follows takes the lock.
    is_unparked: AtomicBool,
    /// How many parks must pass before one may spin.
    ///
    /// Ordering: none; only the thread that parks uses it.
    parks_until_spin: AtomicU8,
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
        #[cfg(feature = "sim")]
        crate::local::switch_point();
        let mut state = self.state.lock();
        if !matches!(*state, State::Unparked) {
            *state = State::OnCondvar;
            state = self.condvar.wait(state, timeout);
        }
        *state = State::Awake;
        self.is_unparked.store(false, Relaxed);
    }

    /// [`park`](Self::park), after [a spin](Self::spin_before).
    pub(crate) fn spin_and_park(&self, timeout: Option<Duration>) {
        self.spin_before(|| {
            self.park(timeout);
            true
        });
    }

    /// Calls `park`, which must park here, and return whether only an unpark can have ended that. While unparks come
    /// in quick succession, it first spins for one, which spares both threads a system call.
    pub(crate) fn spin_before(&self, park: impl FnOnce() -> bool) {
        if SPIN.is_zero() || cfg!(target_family = "wasm") || clock::is_simulated() {
            park();
            return;
        }
        let (start, mut until_spin) = (clock::recent(), self.parks_until_spin.load(Relaxed));
        if until_spin == 0 {
            let end = clock::now() + 2 * SPIN;
            while !self.is_unparked.load(Relaxed) && until_spin == 0 {
                (0..8).for_each(|_| std::hint::spin_loop());
                if clock::now() >= end {
                    until_spin = PARKS_AFTER_VAIN_SPIN;
                }
            }
        }
        let would_have_paid = park() && clock::recent() - start < SLICE;
        let until_spin = until_spin.saturating_sub(1).max((!would_have_paid).into());
        self.parks_until_spin.store(until_spin, Relaxed);
    }

    /// Parks by calling `wait`, which an interrupt of `place` must end. Returns whether it had to.
    pub(crate) fn park_in(&self, place: Arc<dyn Interrupt>, wait: impl FnOnce()) -> bool {
        let waits = !matches!(self.replace(State::In(place)), State::Unparked);
        if waits {
            wait();
        }
        self.replace(State::Awake);
        waits
    }

    pub(crate) fn unpark(&self) {
        match self.replace(State::Unparked) {
            State::OnCondvar => self.condvar.notify_one(),
            State::In(place) => place.interrupt(),
            State::Awake | State::Unparked => {}
        }
    }

    fn replace(&self, new: State) -> State {
        #[cfg(feature = "sim")]
        crate::local::switch_point();
        let mut state = self.state.lock();
        self.is_unparked
            .store(matches!(new, State::Unparked), Relaxed);
        std::mem::replace(&mut *state, new)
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
