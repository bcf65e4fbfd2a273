//! [`Semaphore`] and its errors.

mod claim;
mod permit;
mod raw;

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use filch_core::Site;
use filch_core::resource_trace::{Attribute, Resource, ResourceType, Update};

pub(crate) use self::claim::Claim;
pub use self::permit::{OwnedSemaphorePermit, SemaphorePermit};
pub(crate) use self::raw::RawSemaphore;
use crate::blocking::block_on;
use crate::operation::{Call, Kind};

/// A pool of permits, which limits how many tasks do something at once.
///
/// Requests are served strictly in order of arrival: one for many permits holds up later ones for few.
///
/// # Cancel safety
///
/// Dropping an `acquire` future gives up its place, and passes on any permits that it had collected.
pub struct Semaphore(RawSemaphore);

impl Semaphore {
    /// The most permits that a semaphore can hold.
    pub const MAX_PERMITS: usize = raw::MAX_PERMITS;

    /// A semaphore with this many permits.
    ///
    /// # Panics
    ///
    /// If that is over [`MAX_PERMITS`](Self::MAX_PERMITS).
    #[track_caller]
    pub fn new(permits: usize) -> Self {
        let attributes = [Attribute::Permits(Update::Set(permits as u64))];
        let resource = Resource::new(ResourceType::Semaphore, &attributes);
        Self(RawSemaphore::with_permits(permits, resource))
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`. tokio-console does not show it.
        #[track_caller]
        pub const fn const_new(permits: usize) -> Self {
            Self(RawSemaphore::with_permits(permits, Resource::none()))
        }
    }

    /// How many permits are free.
    pub fn available_permits(&self) -> usize {
        self.0.available()
    }

    /// Adds `n` permits, which go to waiters first.
    ///
    /// # Panics
    ///
    /// If more than [`MAX_PERMITS`](Self::MAX_PERMITS) would be free.
    #[track_caller]
    #[inline]
    pub fn add_permits(&self, n: usize) {
        raw::assert_within_limit(n);
        (self.0.resource).update(Attribute::Permits(Update::Add(n as u64)));
        self.0.release(n);
    }

    /// Removes up to `n` free permits, and returns how many.
    pub fn forget_permits(&self, n: usize) -> usize {
        let forgotten = self.0.forget(n);
        self.trace_taken(forgotten);
        forgotten
    }

    #[inline]
    fn trace_taken(&self, permits: usize) {
        (self.0.resource).update(Attribute::Permits(Update::Subtract(permits as u64)));
    }

    /// Waits for a permit. Fails if the semaphore is closed.
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_many(1)
    }

    /// Waits for `n` permits. Fails if the semaphore is closed.
    #[inline]
    #[track_caller]
    pub fn acquire_many(
        &self,
        n: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_as(Call::here(Kind::Acquire), n)
    }

    #[inline]
    pub(crate) fn acquire_as(
        &self,
        call: Call,
        n: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.0.acquire(call, n, move |result| {
            result.map(|()| SemaphorePermit::new(self, n, call.site))
        })
    }

    /// Takes a permit if one is free.
    #[inline]
    #[track_caller]
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes `n` permits if that many are free.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.0.try_acquire(n as usize)?;
        Ok(SemaphorePermit::new(self, n, Site::here()))
    }

    /// [`acquire`](Self::acquire) for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_acquire(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        block_on("blocking_acquire", self.acquire())
    }

    /// [`acquire_many`](Self::acquire_many) for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, AcquireError> {
        block_on("blocking_acquire_many", self.acquire_many(n))
    }

    /// [`acquire`](Self::acquire), for a permit that borrows nothing.
    #[track_caller]
    pub fn acquire_owned(
        self: Arc<Self>,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        self.acquire_many_owned(1)
    }

    /// [`acquire_many`](Self::acquire_many), for a permit that borrows nothing.
    #[track_caller]
    pub fn acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        let call = Call::here(Kind::Acquire);
        async move {
            self.0.acquire(call, n, |result| result).await?;
            Ok(OwnedSemaphorePermit::new(self, n, call.site))
        }
    }

    /// [`try_acquire`](Self::try_acquire), for a permit that borrows nothing.
    #[track_caller]
    pub fn try_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// [`try_acquire_many`](Self::try_acquire_many), for a permit that borrows nothing.
    #[track_caller]
    pub fn try_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.0.try_acquire(n as usize)?;
        Ok(OwnedSemaphorePermit::new(self, n, Site::here()))
    }

    /// [`blocking_acquire`](Self::blocking_acquire), for a permit that borrows nothing.
    #[track_caller]
    pub fn blocking_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        block_on("blocking_acquire_owned", self.acquire_owned())
    }

    /// [`blocking_acquire_many`](Self::blocking_acquire_many), for a permit that borrows nothing.
    #[track_caller]
    pub fn blocking_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        block_on("blocking_acquire_many_owned", self.acquire_many_owned(n))
    }

    /// Makes every request fail, those that are waiting too. Permits that are held stay valid.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.available_permits())
            .field("closed", &self.is_closed())
            .finish()
    }
}

/// The semaphore is closed.
#[derive(Debug)]
pub struct AcquireError(());

impl fmt::Display for AcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TryAcquireError::Closed.fmt(f)
    }
}

impl Error for AcquireError {}

/// Why permits could not be had at once.
#[derive(Debug, PartialEq, Eq)]
pub enum TryAcquireError {
    /// The semaphore is closed.
    Closed,
    /// Too few are free.
    NoPermits,
}

impl fmt::Display for TryAcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "semaphore closed",
            Self::NoPermits => "no permits available",
        })
    }
}

impl Error for TryAcquireError {}
