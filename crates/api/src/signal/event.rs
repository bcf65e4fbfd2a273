//! Something that happens to the whole process, and those who wait for it.
//!
//! Raising counts first and takes the lock later, to wake. A listener reads the count under the
//! lock when it leaves its waker. So either it sees the new count, or its waker is found.

use std::panic::{self, AssertUnwindSafe, RefUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use parking_lot::Mutex;
use slab::Slab;

use crate::io::wait::charged;

#[derive(Default)]
pub(crate) struct Event {
    /// Ordering: always relaxed. It publishes nothing, and the lock orders it against listeners.
    count: AtomicUsize,
    /// For each listener that waits, the count that it has seen and its waker.
    waiting: Mutex<Slab<Option<(usize, Waker)>>>,
}

impl Event {
    /// Listens for occurrences from here on.
    pub(crate) fn listen(self: &Arc<Self>) -> Listener {
        Listener {
            event: self.clone(),
            seen: self.count.load(Relaxed),
            key: self.waiting.lock().insert(None),
        }
    }

    /// Counts an occurrence. Safe in a signal handler. A call of `wake` must follow.
    pub(crate) fn raise(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    /// Wakes the listeners that have not seen the latest occurrence.
    pub(crate) fn wake(&self) {
        let mut waiting = self.waiting.lock();
        let count = self.count.load(Relaxed);
        let behind: Vec<_> = (waiting.iter_mut())
            .filter_map(|(_, waiter)| waiter.take_if(|(seen, _)| *seen != count))
            .collect();
        drop(waiting);
        for (_, waker) in behind {
            // The panic hook has reported it, and the other listeners must still hear.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake())).map_err(mem::forget);
        }
    }
}

// No user code runs under the lock, so a panic leaves nothing half-changed.
impl RefUnwindSafe for Event {}

pub(crate) struct Listener {
    event: Arc<Event>,
    seen: usize,
    key: usize,
}

impl Listener {
    /// Waits for an occurrence not yet seen, and charges the budget. Several count as one.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        charged(cx, |cx| self.poll_uncharged(cx.waker()))
    }

    pub(crate) fn poll_uncharged(&mut self, waker: &Waker) -> Poll<()> {
        // Declared before the guard, so that no waker is dropped under the lock.
        let mut waiter = Some((self.seen, waker.clone()));
        let mut waiting = self.event.waiting.lock();
        let count = self.event.count.load(Relaxed);
        if mem::replace(&mut self.seen, count) != count {
            return Poll::Ready(());
        }
        mem::swap(&mut waiting[self.key], &mut waiter);
        Poll::Pending
    }

    #[cfg(unix)]
    pub(crate) fn forget_waker(&self) {
        // Bound, so that the waker is dropped after the lock is released.
        let _waiter = self.event.waiting.lock()[self.key].take();
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // Bound, so that the waker is dropped after the lock is released.
        let _waiter = self.event.waiting.lock().remove(self.key);
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").finish_non_exhaustive()
    }
}
