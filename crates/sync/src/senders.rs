//! How many strong and weak senders a channel has.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use filch_core::sync::AtomicUsize;

/// No count can overflow, since each sender also holds an `Arc`, which would abort first.
pub(crate) struct Senders {
    strong: AtomicUsize,
    weak: AtomicUsize,
}

impl Senders {
    pub(crate) fn one() -> Self {
        Self {
            strong: AtomicUsize::new(1),
            weak: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub(crate) fn strong(&self) -> usize {
        // Ordering: pairs with `remove_strong`. Whoever reads 0 sees every message.
        self.strong.load(Acquire)
    }

    pub(crate) fn weak(&self) -> usize {
        self.weak.load(Relaxed)
    }

    #[inline]
    pub(crate) fn add_strong(&self) {
        self.strong.fetch_add(1, Relaxed);
    }

    /// Adds a strong sender, unless the last has gone.
    pub(crate) fn upgrade(&self) -> bool {
        let add = |count| (count != 0).then_some(count + 1);
        self.strong.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// True for the last.
    #[inline]
    pub(crate) fn remove_strong(&self) -> bool {
        // Ordering: the last sender closes the channel, and has to come after the others' messages.
        self.strong.fetch_sub(1, AcqRel) == 1
    }

    pub(crate) fn add_weak(&self) {
        self.weak.fetch_add(1, Relaxed);
    }

    pub(crate) fn remove_weak(&self) {
        self.weak.fetch_sub(1, Relaxed);
    }
}
