//! Permits that go back to their semaphore when they are dropped.

use std::sync::Arc;
use std::{fmt, ptr};

use filch_core::Site;
use filch_core::holds::HeldPermits;

use super::Semaphore;

/// One or more permits of a [`Semaphore`]. Dropping this returns them.
///
/// Bind it to a name such as `_permit`. With `let _ = ..` it is dropped at once.
#[must_use]
#[clippy::has_significant_drop]
#[derive(Debug)]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
    permits: Permits,
}

/// A [`SemaphorePermit`] that holds its semaphore by an `Arc`, and so borrows nothing.
/// [`Semaphore::acquire_owned`] makes one.
///
/// # Examples
///
/// ```
/// use std::sync::Arc;
///
/// use filch::sync::Semaphore;
///
/// /// It counts towards the limit for as long as it exists.
/// struct Connection {
///     _permit: filch::sync::OwnedSemaphorePermit,
/// }
///
/// let limit = Arc::new(Semaphore::new(1));
/// let connect = || limit.clone().try_acquire_owned().map(|_permit| Connection { _permit });
///
/// let open = connect()?;
/// assert!(connect().is_err());
/// drop(open);
/// assert!(connect().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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

    /// Drops this without returning its permits, so the semaphore has that many fewer from now on.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Semaphore;
    ///
    /// let retries = Semaphore::new(3);
    /// let mut attempts = 0;
    /// while let Ok(permit) = retries.try_acquire() {
    ///     permit.forget();
    ///     attempts += 1;
    /// }
    /// assert_eq!(attempts, 3);
    /// ```
    pub fn forget(mut self) {
        self.permits.take();
    }

    /// Adds the permits of `other` to this value, so that all are returned together.
    ///
    /// # Panics
    ///
    /// If `other` came from a different semaphore.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::Semaphore;
    ///
    /// let pages = Semaphore::new(8);
    /// let mut buffer = pages.try_acquire_many(2)?;
    /// buffer.merge(pages.try_acquire_many(3)?);
    /// assert_eq!(buffer.num_permits(), 5);
    ///
    /// drop(buffer);
    /// assert_eq!(pages.available_permits(), 8);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn merge(&mut self, mut other: Self) {
        assert_same(self.semaphore, other.semaphore);
        self.permits.merge(&mut other.permits);
    }

    /// Moves `n` of the permits into a new value. If this holds fewer, it returns `None` and keeps them
    /// all.
    ///
    /// # Examples
    ///
    /// Returning a part early:
    ///
    /// ```
    /// use filch::sync::Semaphore;
    ///
    /// let kilobytes = Semaphore::new(64);
    /// let mut estimate = kilobytes.try_acquire_many(64)?;
    /// drop(estimate.split(40));
    ///
    /// assert_eq!((estimate.num_permits(), kilobytes.available_permits()), (24, 40));
    /// assert!(estimate.split(25).is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn split(&mut self, n: usize) -> Option<Self> {
        self.permits.subtract(n)?;
        Some(Self {
            semaphore: self.semaphore,
            permits: Permits::held(self.semaphore, n, Site::here(), false),
        })
    }

    /// The semaphore that the permits came from.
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

    /// Drops this without returning its permits, so the semaphore has that many fewer from now on.
    pub fn forget(mut self) {
        self.permits.take();
    }

    /// Adds the permits of `other` to this value, so that all are returned together.
    ///
    /// # Panics
    ///
    /// If `other` came from a different semaphore.
    #[track_caller]
    pub fn merge(&mut self, mut other: Self) {
        assert_same(&self.semaphore, &other.semaphore);
        self.permits.merge(&mut other.permits);
    }

    /// Moves `n` of the permits into a new value. If this holds fewer, it returns `None` and keeps them
    /// all.
    #[track_caller]
    pub fn split(&mut self, n: usize) -> Option<Self> {
        self.permits.subtract(n)?;
        Some(Self {
            semaphore: self.semaphore.clone(),
            permits: Permits::held(&self.semaphore, n, Site::here(), true),
        })
    }

    /// The semaphore that the permits came from.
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
