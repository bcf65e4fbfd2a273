//! The guards that borrow their [`RwLock`]. Each is made only by the holder of the permits for it.

use std::marker::PhantomData;
use std::{mem, ptr};

use filch_core::Site;
use filch_core::holds::SharedHold;

use super::RwLock;
use crate::guard::{exclusive_access, shared_access};
use crate::semaphore::RawSemaphore;

/// Shared access to the value of a [`RwLock`], or to a part of it. Dropping it releases the lock.
#[clippy::has_significant_drop]
#[must_use = "dropping the guard releases the lock"]
pub struct RwLockReadGuard<'a, T: ?Sized> {
    /// Dropped first.
    value: SharedHold<T>,
    hold: ReadHold<'a>,
    borrow: PhantomData<&'a T>,
}

/// Exclusive access to the value of a [`RwLock`]. Dropping it releases the lock.
///
/// Apart from `downgrade`, its functions are called as in `RwLockWriteGuard::map(guard, ..)`, so that
/// they hide no method of the value.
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

    /// Turns the guard into one for the part of the value that `f` returns. The lock stays held as it
    /// was.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::{RwLock, RwLockReadGuard};
    ///
    /// # filch::block_on(async {
    /// let address = RwLock::new(String::from("example.org:443"));
    /// let host = RwLockReadGuard::map(address.read().await, |it| it.split(':').next().unwrap());
    /// assert_eq!(&*host, "example.org");
    /// assert!(address.try_write().is_err());
    /// # });
    /// ```
    pub fn map<F, U: ?Sized>(this: Self, f: F) -> RwLockReadGuard<'a, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let value: *const U = f(&this);
        this.hold.guard(this.value.with_value(value))
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
    ///
    /// # Examples
    ///
    /// Returning an entry of a map without cloning it:
    ///
    /// ```
    /// use std::collections::HashMap;
    ///
    /// use filch::sync::{RwLock, RwLockReadGuard};
    ///
    /// # filch::block_on(async {
    /// let capitals = RwLock::new(HashMap::from([("Peru", "Lima")]));
    /// let find = async |country| {
    ///     RwLockReadGuard::try_map(capitals.read().await, |all| all.get(country)).ok()
    /// };
    /// assert_eq!(find("Peru").await.as_deref(), Some(&"Lima"));
    /// assert!(find("Narnia").await.is_none());
    /// # });
    /// ```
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

    /// Turns the guard into one for the part of the value that `f` returns. The lock stays held as it
    /// was.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::{RwLock, RwLockWriteGuard};
    ///
    /// # filch::block_on(async {
    /// let size = RwLock::new((640, 480));
    /// let mut width = RwLockWriteGuard::map(size.write().await, |(width, _)| width);
    /// *width = 800;
    /// drop(width);
    /// assert_eq!(*size.read().await, (800, 480));
    /// # });
    /// ```
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> RwLockMappedWriteGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let value: *mut U = f(&mut this);
        this.hold.guard(value)
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::{RwLock, RwLockWriteGuard};
    ///
    /// # filch::block_on(async {
    /// let stack = RwLock::new(vec![1, 2]);
    /// if let Ok(mut top) = RwLockWriteGuard::try_map(stack.write().await, |all| all.last_mut()) {
    ///     *top *= 10;
    /// }
    /// assert_eq!(*stack.read().await, [1, 20]);
    /// # });
    /// ```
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

    /// Turns the guard into a [`RwLockMappedWriteGuard`] for the whole value, for code that needs that
    /// type.
    pub fn into_mapped(this: Self) -> RwLockMappedWriteGuard<'a, T> {
        this.hold.guard(this.value)
    }

    /// Turns exclusive access into shared access. Other readers may then enter, and no writer gets in
    /// between.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::RwLock;
    ///
    /// # filch::block_on(async {
    /// let report = RwLock::new(String::new());
    /// let mut writer = report.write().await;
    /// writer.push_str("final");
    ///
    /// let reader = writer.downgrade();
    /// assert_eq!(*report.try_read()?, *reader);
    /// assert!(report.try_write().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn downgrade(self) -> RwLockReadGuard<'a, T> {
        self.hold.downgrade(self.value)
    }

    /// Like [`downgrade`](Self::downgrade), but the read guard is for the part of the value that `f`
    /// returns.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::collections::HashMap;
    ///
    /// use filch::sync::{RwLock, RwLockWriteGuard};
    ///
    /// # filch::block_on(async {
    /// let squares = RwLock::new(HashMap::new());
    /// let mut all = squares.write().await;
    /// all.entry(12).or_insert(144);
    ///
    /// let entry = RwLockWriteGuard::downgrade_map(all, |all| &all[&12]);
    /// assert_eq!(*entry, 144);
    /// assert!(squares.try_read().is_ok());
    /// # });
    /// ```
    pub fn downgrade_map<F, U: ?Sized>(this: Self, f: F) -> RwLockReadGuard<'a, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let value: *const U = f(&this);
        this.hold.downgrade(value)
    }

    /// Like [`downgrade_map`](Self::downgrade_map), but if `f` returns `None`, the error is the
    /// original guard, which still has exclusive access.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::{RwLock, RwLockWriteGuard};
    ///
    /// # filch::block_on(async {
    /// let token = RwLock::new(None::<&str>);
    /// let outcome = RwLockWriteGuard::try_downgrade_map(token.write().await, Option::as_ref);
    ///
    /// *outcome.unwrap_err() = Some("renewed");
    /// assert_eq!(*token.read().await, Some("renewed"));
    /// # });
    /// ```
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
    /// Turns the guard into one for the part of the value that `f` returns. The lock stays held as it
    /// was.
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> RwLockMappedWriteGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let value: *mut U = f(&mut this);
        this.hold.guard(value)
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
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
