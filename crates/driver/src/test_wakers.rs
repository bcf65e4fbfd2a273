//! Wakers that tests can tell apart and count.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Wake, Waker};

#[derive(Default)]
pub(crate) struct Probe {
    wakes: AtomicUsize,
}

impl Probe {
    pub(crate) fn new() -> Arc<Probe> {
        Arc::default()
    }

    pub(crate) fn waker(self: &Arc<Self>) -> Waker {
        self.clone().into()
    }

    pub(crate) fn wakes(&self) -> usize {
        self.wakes.load(SeqCst)
    }

    /// How many of its wakers exist.
    pub(crate) fn held(self: &Arc<Self>) -> usize {
        Arc::strong_count(self) - 1
    }
}

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, SeqCst);
    }
}

/// Wakes what `collect` hands over.
pub(crate) fn wake_from(collect: impl FnOnce(&mut Vec<Waker>)) {
    let mut woken = Vec::new();
    collect(&mut woken);
    woken.into_iter().for_each(Waker::wake);
}
