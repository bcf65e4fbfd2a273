//! The guards that keep their [`RwLock`] alive. Each is made only by the holder of the permits for it.

use std::ptr;
use std::sync::Arc;

use filch_core::Site;
use filch_core::holds::SharedHold;

use super::RwLock;
use crate::guard::{exclusive_access, shared_access};

/// A [`RwLockReadGuard`](super::RwLockReadGuard) that holds its lock by an `Arc`, and so borrows
/// nothing. [`RwLock::read_owned`] makes one.
#[clippy::has_significant_drop]
pub struct OwnedRwLockReadGuard<T: ?Sized, U: ?Sized = T> {
    /// Dropped first.
    value: SharedHold<U>,
    hold: ReadHold<T>,
}

/// A [`RwLockWriteGuard`](super::RwLockWriteGuard) that holds its lock by an `Arc`, and so borrows
/// nothing. [`RwLock::write_owned`] makes one.
#[clippy::has_significant_drop]
pub struct OwnedRwLockWriteGuard<T: ?Sized> {
    hold: WriteHold<T>,
    value: *mut T,
}

/// A [`RwLockMappedWriteGuard`](super::RwLockMappedWriteGuard) that holds its lock by an `Arc`.
/// [`OwnedRwLockWriteGuard::map`] makes one.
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
    /// Turns the guard into one for the part of the value that `f` returns. The lock stays held as it
    /// was.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::{OwnedRwLockReadGuard, RwLock};
    ///
    /// # filch::block_on(async {
    /// let packet = Arc::new(RwLock::new(vec![0xff, 2, 3]));
    /// let body = OwnedRwLockReadGuard::map(packet.read_owned().await, |packet| &packet[1..]);
    /// let checksum = filch::spawn(async move { body.iter().sum::<u8>() });
    /// assert_eq!(checksum.await?, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn map<F, V: ?Sized>(this: Self, f: F) -> OwnedRwLockReadGuard<T, V>
    where
        F: FnOnce(&U) -> &V,
    {
        let value: *const V = f(&this);
        this.hold.guard(this.value.with_value(value))
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
    pub fn try_map<F, V: ?Sized>(this: Self, f: F) -> Result<OwnedRwLockReadGuard<T, V>, Self>
    where
        F: FnOnce(&U) -> Option<&V>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(value) => Ok(this.hold.guard(this.value.with_value(value))),
            None => Err(this),
        }
    }

    /// The lock that this guard holds.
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

    /// Turns the guard into one for the part of the value that `f` returns. The lock stays held as it
    /// was.
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> OwnedRwLockMappedWriteGuard<T, U>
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
    ) -> Result<OwnedRwLockMappedWriteGuard<T, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(value) => Ok(this.hold.guard(value)),
            None => Err(this),
        }
    }

    /// Turns the guard into an [`OwnedRwLockMappedWriteGuard`] for the whole value, for code that needs
    /// that type.
    pub fn into_mapped(this: Self) -> OwnedRwLockMappedWriteGuard<T> {
        this.hold.guard(this.value)
    }

    /// Turns exclusive access into shared access. Other readers may then enter, and no writer gets in
    /// between.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::RwLock;
    ///
    /// # filch::block_on(async {
    /// let epoch = Arc::new(RwLock::new(1));
    /// let mut writer = epoch.clone().write_owned().await;
    /// *writer += 1;
    /// let reader = writer.downgrade();
    /// let announced = filch::spawn(async move { *reader });
    ///
    /// *epoch.write().await += 1;
    /// assert_eq!(announced.await?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn downgrade(self) -> OwnedRwLockReadGuard<T> {
        self.hold.downgrade(self.value)
    }

    /// Like [`downgrade`](Self::downgrade), but the read guard is for the part of the value that `f`
    /// returns.
    pub fn downgrade_map<F, U: ?Sized>(this: Self, f: F) -> OwnedRwLockReadGuard<T, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let value: *const U = f(&this);
        this.hold.downgrade(value)
    }

    /// Like [`downgrade_map`](Self::downgrade_map), but if `f` returns `None`, the error is the
    /// original guard, which still has exclusive access.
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

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.hold.lock
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    /// Turns the guard into one for the part of the value that `f` returns. The lock stays held as it
    /// was.
    pub fn map<F, V: ?Sized>(mut this: Self, f: F) -> OwnedRwLockMappedWriteGuard<T, V>
    where
        F: FnOnce(&mut U) -> &mut V,
    {
        let value: *mut V = f(&mut this);
        this.hold.guard(value)
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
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

    /// The lock that this guard holds.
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
