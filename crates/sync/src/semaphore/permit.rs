//! Permits that go back to their semaphore when they are dropped.

use std::sync::Arc;
use std::{fmt, ptr};

use filch_core::Site;
use filch_core::holds::HeldPermits;

use super::Semaphore;

/// Some permits of a [`Semaphore`]. Dropping this returns them.
#[must_use]
#[clippy::has_significant_drop]
#[derive(Debug)]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
    permits: Permits,
}

/// A [`SemaphorePermit`] that keeps its semaphore alive.
#[must_use]
#[clippy::has_significant_drop]
#[derive(Debug)]
pub struct OwnedSemaphorePermit {
    semaphore: Arc<Semaphore>,
    permits: Permits,
}

impl<'a> SemaphorePermit<'a> {
    #[inline]
    pub(super) fn new(semaphore: &'a Semaphore, count: u32, site: Site) -> Self {
        semaphore.trace_taken(count as usize);
        let permits = Permits::held(semaphore, count as usize, site, false);
        Self { semaphore, permits }
    }

    /// Keeps the permits from the semaphore for good.
    pub fn forget(mut self) {
        self.permits.take();
    }

    /// Takes over the permits of `other`.
    ///
    /// # Panics
    ///
    /// If they are another semaphore's.
    #[track_caller]
    pub fn merge(&mut self, mut other: Self) {
        assert_same(self.semaphore, other.semaphore);
        self.permits.merge(&mut other.permits);
    }

    /// Splits off `n` permits, if there are that many.
    #[track_caller]
    pub fn split(&mut self, n: usize) -> Option<Self> {
        self.permits.subtract(n)?;
        Some(Self {
            semaphore: self.semaphore,
            permits: Permits::held(self.semaphore, n, Site::here(), false),
        })
    }

    /// Where the permits came from.
    pub fn semaphore(&self) -> &Semaphore {
        self.semaphore
    }

    /// How many permits this holds.
    pub fn num_permits(&self) -> usize {
        self.permits.count()
    }
}

impl OwnedSemaphorePermit {
    #[inline]
    pub(super) fn new(semaphore: Arc<Semaphore>, count: u32, site: Site) -> Self {
        semaphore.trace_taken(count as usize);
        let permits = Permits::held(&semaphore, count as usize, site, true);
        Self { semaphore, permits }
    }

    /// Keeps the permits from the semaphore for good.
    pub fn forget(mut self) {
        self.permits.take();
    }

    /// Takes over the permits of `other`.
    ///
    /// # Panics
    ///
    /// If they are another semaphore's.
    #[track_caller]
    pub fn merge(&mut self, mut other: Self) {
        assert_same(&self.semaphore, &other.semaphore);
        self.permits.merge(&mut other.permits);
    }

    /// Splits off `n` permits, if there are that many.
    #[track_caller]
    pub fn split(&mut self, n: usize) -> Option<Self> {
        self.permits.subtract(n)?;
        Some(Self {
            semaphore: self.semaphore.clone(),
            permits: Permits::held(&self.semaphore, n, Site::here(), true),
        })
    }

    /// Where the permits came from.
    pub fn semaphore(&self) -> &Arc<Semaphore> {
        &self.semaphore
    }

    /// How many permits this holds.
    pub fn num_permits(&self) -> usize {
        self.permits.count()
    }
}

impl Drop for SemaphorePermit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.semaphore.add_permits(self.permits.take());
    }
}

impl Drop for OwnedSemaphorePermit {
    #[inline]
    fn drop(&mut self) {
        self.semaphore.add_permits(self.permits.take());
    }
}

#[track_caller]
fn assert_same(one: &Semaphore, other: &Semaphore) {
    assert!(
        ptr::eq(one, other),
        "permits of different semaphores cannot be merged"
    );
}

/// How many permits there are. Dumps show them as held for as long as there are any.
struct Permits(Option<HeldPermits>);

impl Permits {
    #[inline(always)]
    fn held(semaphore: &Semaphore, count: usize, site: Site, is_owned: bool) -> Self {
        Self((count > 0).then(|| semaphore.0.hold_permits(site, is_owned, count)))
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.as_ref().map_or(0, HeldPermits::get)
    }

    /// Leaves none, and returns how many there were.
    #[inline(always)]
    fn take(&mut self) -> usize {
        Self(self.0.take()).count()
    }

    fn merge(&mut self, other: &mut Self) {
        match &mut self.0 {
            Some(held) => held.set(held.get() + other.take()),
            None => self.0 = other.0.take(),
        }
    }

    /// `None` if there are fewer than `count`.
    fn subtract(&mut self, count: usize) -> Option<()> {
        match (self.count().checked_sub(count)?, &mut self.0) {
            (left @ 1.., Some(held)) => held.set(left),
            _ => self.0 = None,
        }
        Some(())
    }
}

impl fmt::Debug for Permits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.count().fmt(f)
    }
}
