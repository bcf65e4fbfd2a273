//! Ending a blocked turn from another thread, with no system call unless one is blocked.
//!
//! An interrupt and a turn meet in one word, so one of them sees the other. A new timer and a turn
//! meet in two:
//!
//! | Arming | Turning |
//! |---|---|
//! | lower the time of the earliest timer | publish `wake_at` |
//! | fence | fence |
//! | read `wake_at`, and ring if it is later | read that time |
//!
//! If the arming fence comes first the turn sees the timer, and otherwise the timer sees the turn.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};

use parking_lot::RwLock;

use crate::io::Interrupter;
use crate::time::Nanos;
use filch_core::sync::{AtomicU8, AtomicU64, fence};

const BLOCKED: u8 = 1;
const RUNG: u8 = 2;

#[derive(Default)]
pub(crate) struct Doorbell {
    state: AtomicU8,
    /// When the blocked turn wakes by itself at the latest. Zero while none is blocked.
    wake_at: AtomicU64,
    /// `None` after shutdown and in a simulation.
    waker: RwLock<Option<Interrupter>>,
}

impl Doorbell {
    pub(crate) fn new(waker: Interrupter) -> Doorbell {
        Doorbell {
            waker: RwLock::new(Some(waker)),
            ..Doorbell::default()
        }
    }

    /// Ends the blocked turn, or else the next one that would block.
    pub(crate) fn ring(&self) {
        // Ordering: pairs with `enter` and `leave`, so that the turn that consumes this ring sees
        // what the caller did before it.
        if self.state.fetch_or(RUNG, AcqRel) == BLOCKED
            && let Some(waker) = &*self.waker.read()
        {
            waker.wake().expect("the runtime cannot wake its driver");
        }
    }

    /// Call after lowering the time of the earliest timer to `deadline`.
    pub(crate) fn ring_if_asleep_at(&self, deadline: Nanos) {
        // Ordering: pairs with the fence in `enter`; see the module's docs.
        fence(SeqCst);
        if deadline < self.wake_at.load(Relaxed) {
            self.ring();
        }
    }

    /// Announces a wait, and returns whether it may block. The caller then reads the time of the
    /// earliest timer, waits, and calls `leave`.
    pub(crate) fn enter(&self, wake_at: Nanos) -> bool {
        self.wake_at.store(wake_at, Relaxed);
        // Ordering: pairs with the fence in `ring_if_asleep_at`; see the module's docs.
        fence(SeqCst);
        // Ordering: pairs with `ring`.
        self.state.fetch_or(BLOCKED, AcqRel) & RUNG == 0
    }

    /// Ends a wait, and returns whether the bell was rung.
    pub(crate) fn leave(&self) -> bool {
        // Ordering: a timer that reads the older value rings for nothing, which is harmless.
        self.wake_at.store(0, Relaxed);
        // Ordering: pairs with `ring`.
        self.state.swap(0, AcqRel) & RUNG != 0
    }

    pub(crate) fn close(&self) {
        self.waker.write().take();
    }
}
