//! The wait of a driver that has no descriptors.

use std::time::Duration;

use filch_core::sync::{Condvar, Mutex};

#[derive(Default)]
pub(super) struct Sleeper {
    is_interrupted: Mutex<bool>,
    changed: Condvar,
}

impl Sleeper {
    /// May return early.
    pub(super) fn sleep(&self, timeout: Option<Duration>) {
        let mut is_interrupted = self.is_interrupted.lock();
        match timeout {
            _ if *is_interrupted => {}
            // WebAssembly without threads cannot wait on a condition variable, and nobody could interrupt.
            Some(timeout) if cfg!(all(target_family = "wasm", not(target_feature = "atomics"))) => {
                std::thread::sleep(timeout);
            }
            _ => is_interrupted = self.changed.wait(is_interrupted, timeout),
        }
        *is_interrupted = false;
    }

    /// Ends the current sleep, or else the next one.
    pub(super) fn interrupt(&self) {
        *self.is_interrupted.lock() = true;
        self.changed.notify_one();
    }
}
