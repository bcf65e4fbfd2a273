//! A driver's ring, which is made when a file first needs it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use parking_lot::Mutex;

use super::Ring;
use crate::io::Sources;

#[derive(Default)]
pub(crate) struct OnDemand {
    /// Holds `None` once it is known that there is to be no ring.
    ring: OnceLock<Option<Arc<Ring>>>,
    /// Held while that is being decided.
    deciding: Mutex<()>,
    /// Ordering: none. Whoever forbids it then starts or joins the runtime's threads.
    is_forbidden: AtomicBool,
}

impl OnDemand {
    #[inline]
    pub(crate) fn get(&self) -> Option<&Arc<Ring>> {
        self.ring.get()?.as_ref()
    }

    pub(crate) fn get_or_make(&self, sources: &Sources) -> Option<&Arc<Ring>> {
        if self.ring.get().is_none() {
            let _deciding = self.deciding.lock();
            if self.ring.get().is_none() {
                match Ring::new(sources) {
                    // A shortage of descriptors passes, so the next operation tries again.
                    Err(error)
                        if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {}
                    made => drop(self.ring.set(made.ok())),
                }
            }
        }
        self.get()
    }

    /// Makes none from here on.
    pub(crate) fn forbid(&self) {
        let _deciding = self.deciding.lock();
        let _ = self.ring.set(None);
        self.is_forbidden.store(true, Relaxed);
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.is_forbidden.load(Relaxed)
    }

    pub(crate) fn shut_down(&self, woken: &mut Vec<Waker>) {
        self.forbid();
        if let Some(ring) = self.get() {
            ring.shut_down(woken);
        }
    }
}
