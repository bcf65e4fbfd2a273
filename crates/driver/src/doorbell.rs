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
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use crate::io::Sources;
use crate::time::Nanos;
use filch_core::sync::{AtomicU8, AtomicU64, fence};

const BLOCKED: u8 = 1;
const RUNG: u8 = 2;

#[derive(Default)]
pub(crate) struct Doorbell {
    state: AtomicU8,
    /// When the blocked turn wakes by itself at the latest. Zero while none is blocked.
    wake_at: AtomicU64,
    /// What a turn waits for.
    sources: Arc<Sources>,
    /// That of another event loop, which waits in the driver's place.
    host: OnceLock<Waker>,
}

impl Doorbell {
    pub(crate) fn new(sources: Arc<Sources>) -> Doorbell {
        Doorbell {
            state: AtomicU8::new(0),
            wake_at: AtomicU64::new(0),
            sources,
            host: OnceLock::new(),
        }
    }

    /// Has each ring that ends a wait wake `host` too.
    pub(crate) fn also_wake(&self, host: Waker) {
        _ = self.host.set(host);
    }

    /// Ends the blocked turn, or else the next one that would block.
    pub(crate) fn ring(&self) {
        // Ordering: pairs with `enter` and `leave`, so that the turn that consumes this ring sees
        // what the caller did before it.
        if self.state.fetch_or(RUNG, AcqRel) == BLOCKED {
            self.sources.interrupt();
            self.host.get().inspect(|host| host.wake_by_ref());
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
}

#[cfg(all(test, filch_loom))]
mod loom_models {
    use filch_core::sync::AtomicBool;
    use loom::thread;

    use super::*;
    use crate::io::Poller;
    use crate::time::NEVER;

    /// The second ring may find the bell rung already. No wait times out, so one that is not ended is a deadlock.
    #[test]
    fn rings_against_a_turn_end_its_wait_and_show_what_came_before_them() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = model.preemption_bound.or(Some(3));
        model.check(|| {
            let (bell, flags) = (
                Arc::new(Doorbell::default()),
                Arc::<[AtomicBool; 2]>::default(),
            );
            let ringers = [0, 1].map(|index| {
                let (bell, flags) = (bell.clone(), flags.clone());
                thread::spawn(move || {
                    flags[index].store(true, Relaxed);
                    bell.ring();
                })
            });
            let mut poller = Poller::default();
            while !flags.iter().all(|flag| flag.load(Relaxed)) {
                if bell.enter(NEVER) {
                    poller.wait(&bell.sources, None);
                }
                bell.leave();
            }
            ringers
                .into_iter()
                .for_each(|ringer| ringer.join().unwrap());
        });
    }
}
