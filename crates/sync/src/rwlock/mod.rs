//! [`RwLock`]: a semaphore of which a reader takes one permit and a writer all, and a value.

mod borrowed;
mod owned;

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

use filch_core::Site;
use filch_core::resource_trace::{Attribute, Resource, ResourceType, Update};

pub use self::borrowed::{RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard};
pub use self::owned::{OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard};
use crate::TryLockError;
use crate::blocking::block_on;
use crate::guard::debug_lock;
use crate::operation::{Call, Kind};
use crate::semaphore::RawSemaphore;

const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock for many readers or one writer, which a task can hold across an `.await`.
///
/// Tasks get it strictly in order of arrival, so a waiting writer holds up later readers. A task that
/// reads twice can therefore deadlock. A panic does not poison it.
///
/// # Cancel safety
///
/// Dropping a `read` or `write` future only gives up its place.
pub struct RwLock<T: ?Sized> {
    /// Never closed.
    semaphore: RawSemaphore,
    max_readers: u32,
    value: UnsafeCell<T>,
}

// SAFETY: readers share the value between threads, and a writer may move it to another.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    /// An unlocked lock.
    #[inline]
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self::with_max_readers(value, MAX_READERS)
    }

    /// An unlocked lock that admits at most `max_reads` readers at once.
    ///
    /// # Panics
    ///
    /// If that is 0, or over `u32::MAX >> 3`.
    #[track_caller]
    pub fn with_max_readers(value: T, max_reads: u32) -> Self {
        let attributes = [
            Attribute::MaxReaders(max_reads.into()),
            Attribute::Locked(false),
            Attribute::Readers(Update::Set(0)),
        ];
        Self::with_resource(
            value,
            max_reads,
            Resource::new(ResourceType::RwLock, &attributes),
        )
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`. tokio-console does not show it.
        pub const fn const_new(value: T) -> Self {
            Self::const_with_max_readers(value, MAX_READERS)
        }
    }

    const_fn! {
        /// [`with_max_readers`](Self::with_max_readers), for a `static`. tokio-console does not show it.
        #[track_caller]
        pub const fn const_with_max_readers(value: T, max_reads: u32) -> Self {
            Self::with_resource(value, max_reads, Resource::none())
        }
    }

    const_fn! {
        #[track_caller]
        const fn with_resource(value: T, max_reads: u32, resource: Resource) -> Self {
            assert!(max_reads != 0, "a RwLock may not be created with 0 readers");
            assert!(max_reads <= MAX_READERS, "a RwLock admits at most u32::MAX >> 3 readers");
            Self {
                semaphore: RawSemaphore::with_permits(max_reads as usize, resource),
                max_readers: max_reads,
                value: UnsafeCell::new(value),
            }
        }
    }

    /// Gives up the lock for its value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> {
        let call = Call::here(Kind::Read);
        (self.semaphore).acquire(call, 1, move |_| RwLockReadGuard::new(self, call.site))
    }

    /// Takes shared access if that needs no waiting.
    #[track_caller]
    pub fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(RwLockReadGuard::new(self, Site::here()))
    }

    /// [`read`](Self::read) for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_read(&self) -> RwLockReadGuard<'_, T> {
        block_on("blocking_read", self.read())
    }

    /// [`read`](Self::read), for a guard that borrows nothing.
    #[track_caller]
    pub fn read_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockReadGuard<T>> {
        let call = Call::here(Kind::Read);
        async move {
            self.semaphore.acquire(call, 1, drop).await;
            OwnedRwLockReadGuard::new(self, call.site)
        }
    }

    /// [`try_read`](Self::try_read), for a guard that borrows nothing.
    #[track_caller]
    pub fn try_read_owned(self: Arc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, 1)?;
        Ok(OwnedRwLockReadGuard::new(self, Site::here()))
    }

    /// [`blocking_read`](Self::blocking_read), for a guard that borrows nothing.
    #[track_caller]
    pub fn blocking_read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T> {
        block_on("blocking_read_owned", self.read_owned())
    }

    /// Waits for exclusive access.
    #[inline]
    #[track_caller]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> {
        let call = Call::here(Kind::Write);
        (self.semaphore).acquire(call, self.max_readers, move |_| {
            RwLockWriteGuard::new(self, call.site)
        })
    }

    /// Takes exclusive access if that needs no waiting.
    #[track_caller]
    pub fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, self.max_readers)?;
        Ok(RwLockWriteGuard::new(self, Site::here()))
    }

    /// [`write`](Self::write) for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_write(&self) -> RwLockWriteGuard<'_, T> {
        block_on("blocking_write", self.write())
    }

    /// [`write`](Self::write), for a guard that borrows nothing.
    #[track_caller]
    pub fn write_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockWriteGuard<T>> {
        let call = Call::here(Kind::Write);
        async move {
            (self.semaphore.acquire(call, self.max_readers, drop)).await;
            OwnedRwLockWriteGuard::new(self, call.site)
        }
    }

    /// [`try_write`](Self::try_write), for a guard that borrows nothing.
    #[track_caller]
    pub fn try_write_owned(self: Arc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        TryLockError::unless_acquired(&self.semaphore, self.max_readers)?;
        Ok(OwnedRwLockWriteGuard::new(self, Site::here()))
    }

    /// [`blocking_write`](Self::blocking_write), for a guard that borrows nothing.
    #[track_caller]
    pub fn blocking_write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T> {
        block_on("blocking_write_owned", self.write_owned())
    }

    /// The value, which an exclusive borrow reaches without locking.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T> From<T> for RwLock<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "RwLock", self.try_read().ok())
    }
}
