//! Takes the place of `os` in a build that has timers but no descriptors: a turn waits on a condition variable.

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use filch_core::sync::{Condvar, Mutex};

use crate::time::Nanos;

pub(crate) struct Poller(Interrupter);

/// Ends the poller's wait, or else its next one.
#[derive(Clone, Default)]
pub(crate) struct Interrupter(Arc<(Mutex<bool>, Condvar)>);

/// There are never any.
#[derive(Default)]
pub(crate) struct Sources(());

impl Poller {
    pub(crate) fn new() -> io::Result<(Poller, Sources, Interrupter)> {
        let interrupter = Interrupter::default();
        Ok((Poller(interrupter.clone()), Sources(()), interrupter))
    }

    /// The time-out with which the next wait ends at `deadline`.
    pub(crate) fn aim_at(&mut self, deadline: Nanos, now: Nanos) -> Duration {
        Duration::from_nanos(deadline - now)
    }

    pub(crate) fn wait(&mut self, timeout: Option<Duration>) {
        let (is_interrupted, changed) = &*self.0.0;
        let mut is_interrupted = is_interrupted.lock();
        match timeout {
            _ if *is_interrupted => {}
            // WebAssembly without threads cannot wait on a condition variable, and nobody could interrupt.
            Some(timeout) if cfg!(all(target_family = "wasm", not(target_feature = "atomics"))) => {
                std::thread::sleep(timeout);
            }
            _ => is_interrupted = changed.wait(is_interrupted, timeout),
        }
        *is_interrupted = false;
    }

    pub(crate) fn deliver(&self, _: &Sources, _: &mut Vec<Waker>) {}
}

impl Interrupter {
    pub(crate) fn wake(&self) -> io::Result<()> {
        let (is_interrupted, changed) = &*self.0;
        *is_interrupted.lock() = true;
        changed.notify_one();
        Ok(())
    }
}

impl Sources {
    pub(crate) fn any(&self) -> bool {
        false
    }

    pub(crate) fn shut_down(&self, _: &mut Vec<Waker>) {}
}
