//! A number that changes only under its channel's lock, and can be read without it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(super) struct Gauge(AtomicUsize);

impl Gauge {
    pub(super) fn new(value: usize) -> Self {
        Self(AtomicUsize::new(value))
    }

    #[inline(always)]
    pub(super) fn get(&self) -> usize {
        // Ordering: pairs with `set`, so that what came before a change is seen with it.
        self.0.load(Acquire)
    }

    /// The caller must hold the lock, as for [`add`](Self::add) and [`subtract`](Self::subtract).
    #[inline(always)]
    pub(super) fn set(&self, value: usize) {
        // Ordering: pairs with `get`.
        self.0.store(value, Release);
    }

    #[inline(always)]
    pub(super) fn add(&self, amount: usize) {
        self.set(self.get() + amount);
    }

    #[inline(always)]
    pub(super) fn subtract(&self, amount: usize) {
        self.set(self.get() - amount);
    }
}
