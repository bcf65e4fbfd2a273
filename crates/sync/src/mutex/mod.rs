//! [`Mutex`]: a semaphore of one permit, and a value.

mod guards;

use std::cell::UnsafeCell;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use filch_core::Site;
use filch_core::resource_trace::{Attribute, Resource, ResourceType};

pub use self::guards::{MappedMutexGuard, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard};
use crate::blocking::block_on;
use crate::guard::debug_lock;
use crate::operation::{Call, Kind};
use crate::semaphore::RawSemaphore;

/// A lock that a task can hold across an `.await`.
///
/// Tasks get it strictly in order of arrival. A panic does not poison it.
///
/// # Cancel safety
///
/// Dropping a `lock` future only gives up its place.
pub struct Mutex<T: ?Sized> {
    /// Never closed.
    semaphore: RawSemaphore,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time has the value.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// An unlocked mutex.
    #[inline]
    #[track_caller]
    pub fn new(t: T) -> Self {
        let resource = Resource::new(ResourceType::Mutex, &[Attribute::Locked(false)]);
        Self {
            semaphore: RawSemaphore::with_permits(1, resource),
            value: UnsafeCell::new(t),
        }
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`. tokio-console does not show it.
        pub const fn const_new(t: T) -> Self {
            Self { semaphore: RawSemaphore::with_permits(1, Resource::none()), value: UnsafeCell::new(t) }
        }
    }

    /// Gives up the mutex for its value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        let call = Call::here(Kind::Lock);
        (self.semaphore).acquire(call, 1, move |_| MutexGuard::new(self, call.site))
    }

    /// Takes the lock if it is free.
    #[track_caller]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(MutexGuard::new(self, Site::here()))
    }

    /// [`lock`](Self::lock) for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_lock(&self) -> MutexGuard<'_, T> {
        block_on("blocking_lock", self.lock())
    }

    /// [`lock`](Self::lock), for a guard that borrows nothing.
    #[track_caller]
    pub fn lock_owned(self: Arc<Self>) -> impl Future<Output = OwnedMutexGuard<T>> {
        let call = Call::here(Kind::Lock);
        async move {
            self.semaphore.acquire(call, 1, drop).await;
            OwnedMutexGuard::new(self, call.site)
        }
    }

    /// [`try_lock`](Self::try_lock), for a guard that borrows nothing.
    #[track_caller]
    pub fn try_lock_owned(self: Arc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(OwnedMutexGuard::new(self, Site::here()))
    }

    /// [`blocking_lock`](Self::blocking_lock), for a guard that borrows nothing.
    #[track_caller]
    pub fn blocking_lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T> {
        block_on("blocking_lock_owned", self.lock_owned())
    }

    /// The value, which an exclusive borrow reaches without locking.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "Mutex", self.try_lock().ok())
    }
}

/// A [`Mutex`] or [`RwLock`](crate::RwLock) could not be had without waiting.
#[derive(Debug)]
pub struct TryLockError(());

impl TryLockError {
    #[inline]
    pub(crate) fn unless_acquired(semaphore: &RawSemaphore, permits: u32) -> Result<(), Self> {
        (semaphore.try_acquire(permits as usize)).map_err(|_| Self(()))
    }
}

impl fmt::Display for TryLockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("operation would block")
    }
}

impl Error for TryLockError {}
