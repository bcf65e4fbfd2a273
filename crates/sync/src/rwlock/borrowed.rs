//! The guards that borrow their [`RwLock`]. Each is made only by the holder of the permits for it.

use std::marker::PhantomData;
use std::{mem, ptr};

use filch_core::Site;
use filch_core::holds::SharedHold;

use super::RwLock;
use crate::guard::{exclusive_access, shared_access};
use crate::semaphore::RawSemaphore;

/// Shared access to the value of a [`RwLock`], or to a part of it.
#[clippy::has_significant_drop]
#[must_use = "dropping the guard releases the lock"]
pub struct RwLockReadGuard<'a, T: ?Sized> {
    /// Dropped first.
    value: SharedHold<T>,
    hold: ReadHold<'a>,
    borrow: PhantomData<&'a T>,
}

/// Exclusive access to the value of a [`RwLock`].
#[clippy::has_significant_drop]
#[must_use = "dropping the guard releases the lock"]
pub struct RwLockWriteGuard<'a, T: ?Sized> {
    hold: WriteHold<'a>,
    value: *mut T,
    borrow: PhantomData<&'a mut T>,
}

/// A [`RwLockWriteGuard`] narrowed to a part of the value.
///
/// It cannot be downgraded: the part may have been reached through a cell, and so not be safe to share.
#[clippy::has_significant_drop]
#[must_use = "dropping the guard releases the lock"]
pub struct RwLockMappedWriteGuard<'a, T: ?Sized> {
    hold: WriteHold<'a>,
    value: *mut T,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: it is a `&T`, and any thread may release the lock.
unsafe impl<T: ?Sized + Sync> Send for RwLockReadGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockReadGuard<'_, T> {}
// SAFETY: it is a `&mut T` that can become a `&T`, and any thread may release the lock.
unsafe impl<T: ?Sized + Send + Sync> Send for RwLockWriteGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockWriteGuard<'_, T> {}
// SAFETY: it is a `&mut T`, and any thread may release the lock.
unsafe impl<T: ?Sized + Send + Sync> Send for RwLockMappedWriteGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockMappedWriteGuard<'_, T> {}

shared_access!(RwLockReadGuard<'_, T>, T);
exclusive_access!(RwLockWriteGuard<'_, T>, T);
exclusive_access!(RwLockMappedWriteGuard<'_, T>, T);

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    #[inline]
    pub(super) fn new(lock: &'a RwLock<T>, site: Site) -> Self {
        ReadHold(&lock.semaphore).guard(lock.semaphore.hold_shared(site, false, lock.value.get()))
    }

    /// Narrows the guard to the part that `f` picks.
    pub fn map<F, U: ?Sized>(this: Self, f: F) -> RwLockReadGuard<'a, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let value: *const U = f(&this);
        this.hold.guard(this.value.with_value(value))
    }

    /// Narrows the guard if `f` picks a part, and otherwise gives it back.
    pub fn try_map<F, U: ?Sized>(this: Self, f: F) -> Result<RwLockReadGuard<'a, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(value) => Ok(this.hold.guard(this.value.with_value(value))),
            None => Err(this),
        }
    }
}

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    #[inline]
    pub(super) fn new(lock: &'a RwLock<T>, site: Site) -> Self {
        lock.semaphore.hold_alone(site, false);
        Self {
            hold: WriteHold {
                semaphore: &lock.semaphore,
                permits: lock.max_readers,
            },
            value: lock.value.get(),
            borrow: PhantomData,
        }
    }

    /// Narrows the guard to the part that `f` picks.
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> RwLockMappedWriteGuard<'a, U>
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
    ) -> Result<RwLockMappedWriteGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(value) => Ok(this.hold.guard(value)),
            None => Err(this),
        }
    }

    /// The same guard as the mapped type, which cannot be downgraded.
    pub fn into_mapped(this: Self) -> RwLockMappedWriteGuard<'a, T> {
        this.hold.guard(this.value)
    }

    /// Turns exclusive access into shared access, with no writer in between.
    pub fn downgrade(self) -> RwLockReadGuard<'a, T> {
        self.hold.downgrade(self.value)
    }

    /// [`downgrade`](Self::downgrade), to the part that `f` picks.
    pub fn downgrade_map<F, U: ?Sized>(this: Self, f: F) -> RwLockReadGuard<'a, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let value: *const U = f(&this);
        this.hold.downgrade(value)
    }

    /// Downgrades to a part if `f` picks one, and otherwise gives the guard back.
    pub fn try_downgrade_map<F, U: ?Sized>(this: Self, f: F) -> Result<RwLockReadGuard<'a, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(value) => Ok(this.hold.downgrade(value)),
            None => Err(this),
        }
    }
}

impl<'a, T: ?Sized> RwLockMappedWriteGuard<'a, T> {
    /// Narrows the guard to the part that `f` picks.
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> RwLockMappedWriteGuard<'a, U>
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
    ) -> Result<RwLockMappedWriteGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(value) => Ok(this.hold.guard(value)),
            None => Err(this),
        }
    }
}

/// One permit.
struct ReadHold<'a>(&'a RawSemaphore);

impl<'a> ReadHold<'a> {
    fn guard<T: ?Sized>(self, value: SharedHold<T>) -> RwLockReadGuard<'a, T> {
        RwLockReadGuard {
            hold: self,
            value,
            borrow: PhantomData,
        }
    }
}

impl Drop for ReadHold<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.unlock_shared();
    }
}

/// Every permit.
struct WriteHold<'a> {
    semaphore: &'a RawSemaphore,
    permits: u32,
}

impl<'a> WriteHold<'a> {
    fn guard<T: ?Sized>(self, value: *mut T) -> RwLockMappedWriteGuard<'a, T> {
        RwLockMappedWriteGuard {
            hold: self,
            value,
            borrow: PhantomData,
        }
    }

    fn downgrade<T: ?Sized>(self, value: *const T) -> RwLockReadGuard<'a, T> {
        let Self { semaphore, permits } = self;
        mem::forget(self);
        let kept = ReadHold(semaphore).guard(semaphore.share_hold(value));
        semaphore.release(permits as usize - 1);
        kept
    }
}

impl Drop for WriteHold<'_> {
    #[inline]
    fn drop(&mut self) {
        self.semaphore.unlock(self.permits as usize);
    }
}
