//! Something that happens outside every runtime, such as a signal, and those who wait for it.
//!
//! Raising counts first and takes the lock later, to wake. A listener reads the count under the
//! lock when it leaves its waker. So either it sees the new count, or its waker is found.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::{fmt, mem, ptr};

use filch_core::Site;
use filch_core::waits::{self, Age, Kind};
use slab::Slab;

use crate::sys::detached::{PerProcess, lock, wake_all};
use crate::sys::wait::charged;

#[derive(Default)]
pub(crate) struct Event {
    /// Ordering: the lock orders it against listeners. It is sequentially consistent for the sake of the
    /// relay's bell, on Unix.
    count: AtomicUsize,
    /// The count as it was when listeners were last woken, or one of them saw it change. Written under the
    /// lock.
    noticed: AtomicUsize,
    /// For each listener that waits, the count that it has seen and its waker.
    waiting: Mutex<Slab<Option<(usize, Waker)>>>,
}

impl Event {
    /// Listens for occurrences from here on.
    pub(crate) fn listen(self: &Arc<Self>) -> Listener {
        Listener {
            event: self.clone(),
            seen: self.count.load(SeqCst),
            key: lock(&self.waiting).insert(None),
            process: this_process(),
        }
    }

    /// Counts an occurrence. Safe in a signal handler. A call of `wake` must follow.
    pub(crate) fn raise(&self) {
        self.count.fetch_add(1, SeqCst);
    }

    /// Wakes the listeners that have not seen the latest occurrence.
    pub(crate) fn wake(&self) {
        self.wake_if(|is_behind| is_behind);
    }

    /// Wakes every listener, even those for which nothing has happened.
    #[cfg(unix)]
    pub(crate) fn wake_all(&self) {
        self.wake_if(|_| true);
    }

    fn wake_if(&self, is_chosen: fn(bool) -> bool) {
        let mut waiting = lock(&self.waiting);
        let count = self.count.load(SeqCst);
        self.noticed.store(count, SeqCst);
        let behind: Vec<_> = (waiting.iter_mut())
            .filter_map(|(_, waiter)| waiter.take_if(|(seen, _)| is_chosen(*seen != count)))
            .collect();
        drop(waiting);
        wake_all(behind.into_iter().map(|(_, waker)| waker));
    }

    #[cfg(windows)]
    pub(crate) fn has_listeners(&self) -> bool {
        !lock(&self.waiting).is_empty()
    }
}

pub(crate) struct Listener {
    event: Arc<Event>,
    seen: usize,
    key: usize,
    /// The process that made it.
    process: usize,
}

impl Listener {
    /// Waits for an occurrence not yet seen, and charges the budget. Several count as one.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        charged(cx, |cx| self.poll_uncharged(cx.waker()))
    }

    pub(crate) fn poll_uncharged(&mut self, waker: &Waker) -> Poll<()> {
        // Declared before the guard, so that no waker is dropped under the lock.
        let mut waiter = Some((self.seen, waker.clone()));
        let mut waiting = lock(&self.event.waiting);
        let count = self.event.count.load(SeqCst);
        let subject = Arc::as_ptr(&self.event).addr() as u64;
        if mem::replace(&mut self.seen, count) != count {
            self.event.noticed.store(count, SeqCst);
            waits::end(Kind::Signal, subject);
            return Poll::Ready(());
        }
        mem::swap(&mut waiting[self.key], &mut waiter);
        waits::note(Kind::Signal, Site::NONE, subject, Age::Continued, waker);
        Poll::Pending
    }

    /// Has a new listener also hear of earlier occurrences, if nobody has noticed them yet.
    #[cfg(unix)]
    pub(crate) fn include_unnoticed(&mut self) {
        self.seen = self.event.noticed.load(SeqCst);
    }

    /// Whether there has been an occurrence that it has not seen. Takes no lock.
    pub(crate) fn is_behind(&self) -> bool {
        self.event.count.load(SeqCst) != self.seen
    }

    /// Whether it was made before a fork. Nothing wakes it then, and its lock may be held for good.
    pub(crate) fn is_inherited(&self) -> bool {
        self.process != this_process()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // Bound, so that the waker is dropped after the lock is released.
            let _waiter = lock(&self.event.waiting).remove(self.key);
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").finish_non_exhaustive()
    }
}

/// A number that changes at a fork. Unlike the process's id, it costs no system call.
fn this_process() -> usize {
    static MARK: PerProcess<u8> = PerProcess::new();
    ptr::from_ref(MARK.get()).addr()
}
