//! The guards that keep their [`RwLock`] alive. Each is made only by the holder of the permits for it.

use std::ptr;
use std::sync::Arc;

use filch_core::Site;
use filch_core::holds::SharedHold;

use super::RwLock;
use crate::guard::{exclusive_access, shared_access};

/// A [`RwLockReadGuard`](super::RwLockReadGuard) that keeps its lock alive.
#[clippy::has_significant_drop]
pub struct OwnedRwLockReadGuard<T: ?Sized, U: ?Sized = T> {
    /// Dropped first.
    value: SharedHold<U>,
    hold: ReadHold<T>,
}

/// A [`RwLockWriteGuard`](super::RwLockWriteGuard) that keeps its lock alive.
#[clippy::has_significant_drop]
pub struct OwnedRwLockWriteGuard<T: ?Sized> {
    hold: WriteHold<T>,
    value: *mut T,
}

/// A [`RwLockMappedWriteGuard`](super::RwLockMappedWriteGuard) that keeps its lock alive.
#[clippy::has_significant_drop]
pub struct OwnedRwLockMappedWriteGuard<T: ?Sized, U: ?Sized = T> {
    hold: WriteHold<T>,
    value: *mut U,
}

// SAFETY: it is an `Arc<RwLock<T>>` and a `&U`.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Sync> Send for OwnedRwLockReadGuard<T, U> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync for OwnedRwLockReadGuard<T, U> {}
// SAFETY: it is an `Arc<RwLock<T>>` and a `&mut T`.
unsafe impl<T: ?Sized + Send + Sync> Send for OwnedRwLockWriteGuard<T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for OwnedRwLockWriteGuard<T> {}
// SAFETY: it is an `Arc<RwLock<T>>` and a `&mut U`.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Send
    for OwnedRwLockMappedWriteGuard<T, U>
{
}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync
    for OwnedRwLockMappedWriteGuard<T, U>
{
}

shared_access!(OwnedRwLockReadGuard<T, U>, U, T);
exclusive_access!(OwnedRwLockWriteGuard<T>, T);
exclusive_access!(OwnedRwLockMappedWriteGuard<T, U>, U, T);

impl<T: ?Sized> OwnedRwLockReadGuard<T> {
    pub(super) fn new(lock: Arc<RwLock<T>>, site: Site) -> Self {
        let value = lock.semaphore.hold_shared(site, true, lock.value.get());
        ReadHold(lock).guard(value)
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    /// Narrows the guard to the part that `f` picks.
    pub fn map<F, V: ?Sized>(this: Self, f: F) -> OwnedRwLockReadGuard<T, V>
    where
        F: FnOnce(&U) -> &V,
    {
        let value: *const V = f(&this);
        this.hold.guard(this.value.with_value(value))
    }

    /// Narrows the guard if `f` picks a part, and otherwise gives it back.
    pub fn try_map<F, V: ?Sized>(this: Self, f: F) -> Result<OwnedRwLockReadGuard<T, V>, Self>
    where
        F: FnOnce(&U) -> Option<&V>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(value) => Ok(this.hold.guard(this.value.with_value(value))),
            None => Err(this),
        }
    }

    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.hold.0
    }
}

impl<T: ?Sized> OwnedRwLockWriteGuard<T> {
    pub(super) fn new(lock: Arc<RwLock<T>>, site: Site) -> Self {
        lock.semaphore.hold_alone(site, true);
        Self {
            value: lock.value.get(),
            hold: WriteHold {
                permits: lock.max_readers,
                lock,
            },
        }
    }

    /// Narrows the guard to the part that `f` picks.
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> OwnedRwLockMappedWriteGuard<T, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let value: *mut U = f(&mut this);
        this.hold.guard(value)
    }

    /// Narrows the guard if `f` picks a part, and otherwise gives it back.
    pub fn try_map<F, U: ?Sized>(
        mut this: Self,
        f: F,
    ) -> Result<OwnedRwLockMappedWriteGuard<T, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(value) => Ok(this.hold.guard(value)),
            None => Err(this),
        }
    }

    /// The same guard as the mapped type, which cannot be downgraded.
    pub fn into_mapped(this: Self) -> OwnedRwLockMappedWriteGuard<T> {
        this.hold.guard(this.value)
    }

    /// Turns exclusive access into shared access, with no writer in between.
    pub fn downgrade(self) -> OwnedRwLockReadGuard<T> {
        self.hold.downgrade(self.value)
    }

    /// [`downgrade`](Self::downgrade), to the part that `f` picks.
    pub fn downgrade_map<F, U: ?Sized>(this: Self, f: F) -> OwnedRwLockReadGuard<T, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let value: *const U = f(&this);
        this.hold.downgrade(value)
    }

    /// Downgrades to a part if `f` picks one, and otherwise gives the guard back.
    pub fn try_downgrade_map<F, U: ?Sized>(
        this: Self,
        f: F,
    ) -> Result<OwnedRwLockReadGuard<T, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(value) => Ok(this.hold.downgrade(value)),
            None => Err(this),
        }
    }

    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.hold.lock
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    /// Narrows the guard to the part that `f` picks.
    pub fn map<F, V: ?Sized>(mut this: Self, f: F) -> OwnedRwLockMappedWriteGuard<T, V>
    where
        F: FnOnce(&mut U) -> &mut V,
    {
        let value: *mut V = f(&mut this);
        this.hold.guard(value)
    }

    /// Narrows the guard if `f` picks a part, and otherwise gives it back.
    pub fn try_map<F, V: ?Sized>(
        mut this: Self,
        f: F,
    ) -> Result<OwnedRwLockMappedWriteGuard<T, V>, Self>
    where
        F: FnOnce(&mut U) -> Option<&mut V>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(value) => Ok(this.hold.guard(value)),
            None => Err(this),
        }
    }

    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.hold.lock
    }
}

/// One permit.
struct ReadHold<T: ?Sized>(Arc<RwLock<T>>);

impl<T: ?Sized> ReadHold<T> {
    fn guard<U: ?Sized>(self, value: SharedHold<U>) -> OwnedRwLockReadGuard<T, U> {
        OwnedRwLockReadGuard { hold: self, value }
    }
}

impl<T: ?Sized> Drop for ReadHold<T> {
    fn drop(&mut self) {
        self.0.semaphore.unlock_shared();
    }
}

/// Every permit.
struct WriteHold<T: ?Sized> {
    lock: Arc<RwLock<T>>,
    permits: u32,
}

impl<T: ?Sized> WriteHold<T> {
    fn guard<U: ?Sized>(self, value: *mut U) -> OwnedRwLockMappedWriteGuard<T, U> {
        OwnedRwLockMappedWriteGuard { hold: self, value }
    }

    fn downgrade<U: ?Sized>(mut self, value: *const U) -> OwnedRwLockReadGuard<T, U> {
        let kept = ReadHold(self.lock.clone()).guard(self.lock.semaphore.share_hold(value));
        self.permits -= 1;
        drop(self);
        kept
    }
}

impl<T: ?Sized> Drop for WriteHold<T> {
    fn drop(&mut self) {
        self.lock.semaphore.unlock(self.permits as usize);
    }
}
