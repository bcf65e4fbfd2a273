//! The guards of a [`Mutex`]. Each is made only by the holder of its one permit.

use std::marker::PhantomData;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use filch_core::Site;

use super::Mutex;
use crate::guard::{exclusive_access, format_as_target};
use crate::semaphore::RawSemaphore;

/// Access to the value of a locked [`Mutex`], through `Deref` and `DerefMut`. Dropping it unlocks.
///
/// Its functions are called as in `MutexGuard::map(guard, ..)`, so that they hide no method of the
/// value.
#[clippy::has_significant_drop]
#[must_use = "dropping the guard unlocks the mutex"]
pub struct MutexGuard<'a, T: ?Sized> {
    mutex: &'a Mutex<T>,
}

/// A [`MutexGuard`] that holds its mutex by an `Arc`, and so borrows nothing. [`Mutex::lock_owned`]
/// makes one.
#[clippy::has_significant_drop]
pub struct OwnedMutexGuard<T: ?Sized> {
    mutex: Arc<Mutex<T>>,
}

/// A guard that gives access to a part of a [`Mutex`]'s value, and keeps the whole locked.
/// [`MutexGuard::map`] makes one.
#[clippy::has_significant_drop]
#[must_use = "dropping the guard unlocks the mutex"]
pub struct MappedMutexGuard<'a, T: ?Sized> {
    semaphore: &'a RawSemaphore,
    value: *mut T,
    borrow: PhantomData<&'a mut T>,
}

/// A [`MappedMutexGuard`] that holds its mutex by an `Arc`. [`OwnedMutexGuard::map`] makes one.
#[clippy::has_significant_drop]
#[must_use = "dropping the guard unlocks the mutex"]
pub struct OwnedMappedMutexGuard<T: ?Sized, U: ?Sized = T> {
    whole: OwnedMutexGuard<T>,
    value: *mut U,
}

// SAFETY: sharing the guard shares the value, so unlike the mutex it needs `T: Sync`.
unsafe impl<T: ?Sized + Send + Sync> Sync for MutexGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for OwnedMutexGuard<T> {}
// SAFETY: it is a `&mut T`, and any thread may unlock.
unsafe impl<T: ?Sized + Send> Send for MappedMutexGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Sync> Sync for MappedMutexGuard<'_, T> {}
// SAFETY: it is a `&mut U` and an `OwnedMutexGuard<T>`.
unsafe impl<T: ?Sized + Send, U: ?Sized + Send> Send for OwnedMappedMutexGuard<T, U> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync for OwnedMappedMutexGuard<T, U> {}

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    #[inline]
    pub(super) fn new(mutex: &'a Mutex<T>, site: Site) -> Self {
        mutex.semaphore.hold_alone(site, false);
        Self { mutex }
    }

    /// Turns the guard into one for the part of the value that `f` returns. The whole mutex stays
    /// locked.
    ///
    /// # Examples
    ///
    /// Handing out one field, and keeping the rest private:
    ///
    /// ```
    /// use filch::sync::{MappedMutexGuard, Mutex, MutexGuard};
    ///
    /// struct Account {
    ///     nickname: String,
    ///     balance: u64,
    /// }
    ///
    /// async fn nickname(account: &Mutex<Account>) -> MappedMutexGuard<'_, String> {
    ///     MutexGuard::map(account.lock().await, |account| &mut account.nickname)
    /// }
    ///
    /// # filch::block_on(async {
    /// let account = Mutex::new(Account { nickname: "sam".into(), balance: 9 });
    /// nickname(&account).await.push_str("my");
    /// assert_eq!(account.lock().await.nickname, "sammy");
    /// # });
    /// ```
    pub fn map<U, F>(mut this: Self, f: F) -> MappedMutexGuard<'a, U>
    where
        U: ?Sized,
        F: FnOnce(&mut T) -> &mut U,
    {
        let value: *mut U = f(&mut this);
        MappedMutexGuard::succeed(&this.mutex.semaphore, this, value)
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::{Mutex, MutexGuard};
    ///
    /// # filch::block_on(async {
    /// let session = Mutex::new(None::<u32>);
    /// let mut whole = MutexGuard::try_map(session.lock().await, Option::as_mut).unwrap_err();
    /// *whole = Some(41);
    ///
    /// let id = MutexGuard::try_map(whole, Option::as_mut).unwrap();
    /// assert_eq!(*id, 41);
    /// # });
    /// ```
    pub fn try_map<U, F>(mut this: Self, f: F) -> Result<MappedMutexGuard<'a, U>, Self>
    where
        U: ?Sized,
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(std::ptr::from_mut) {
            Some(value) => Ok(MappedMutexGuard::succeed(
                &this.mutex.semaphore,
                this,
                value,
            )),
            None => Err(this),
        }
    }

    /// The mutex that this guard has locked.
    ///
    /// # Examples
    ///
    /// Unlocking for a while, in a function that was given only the guard:
    ///
    /// ```
    /// use filch::sync::{Mutex, MutexGuard};
    ///
    /// async fn let_others_in<T>(guard: MutexGuard<'_, T>) -> MutexGuard<'_, T> {
    ///     let mutex = MutexGuard::mutex(&guard);
    ///     drop(guard);
    ///     mutex.lock().await
    /// }
    ///
    /// # filch::block_on(async {
    /// let count = Mutex::new(0);
    /// let guard = count.lock().await;
    /// let other = async { *count.lock().await += 1 };
    /// let ((), guard) = filch::join!(other, let_others_in(guard));
    /// assert_eq!(*guard, 1);
    /// # });
    /// ```
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        this.mutex
    }
}

impl<'a, T: ?Sized> MappedMutexGuard<'a, T> {
    /// Takes the permit over from `guard`.
    fn succeed<G>(semaphore: &'a RawSemaphore, guard: G, value: *mut T) -> Self {
        mem::forget(guard);
        Self {
            semaphore,
            value,
            borrow: PhantomData,
        }
    }

    /// Turns the guard into one for the part of the value that `f` returns. The whole mutex stays
    /// locked.
    pub fn map<U, F>(mut this: Self, f: F) -> MappedMutexGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let value: *mut U = f(&mut this);
        MappedMutexGuard::succeed(this.semaphore, this, value)
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
    pub fn try_map<U, F>(mut this: Self, f: F) -> Result<MappedMutexGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(std::ptr::from_mut) {
            Some(value) => Ok(MappedMutexGuard::succeed(this.semaphore, this, value)),
            None => Err(this),
        }
    }
}

impl<T: ?Sized> OwnedMutexGuard<T> {
    pub(super) fn new(mutex: Arc<Mutex<T>>, site: Site) -> Self {
        mutex.semaphore.hold_alone(site, true);
        Self { mutex }
    }

    /// Turns the guard into one for the part of the value that `f` returns. The whole mutex stays
    /// locked.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::{Mutex, OwnedMutexGuard};
    ///
    /// # filch::block_on(async {
    /// let lanes = Arc::new(Mutex::new([0, 0, 0]));
    /// let mut middle = OwnedMutexGuard::map(lanes.clone().lock_owned().await, |all| &mut all[1]);
    /// filch::spawn(async move { *middle = 5 });
    /// assert_eq!(*lanes.lock().await, [0, 5, 0]);
    /// # });
    /// ```
    pub fn map<U, F>(mut this: Self, f: F) -> OwnedMappedMutexGuard<T, U>
    where
        U: ?Sized,
        F: FnOnce(&mut T) -> &mut U,
    {
        let value: *mut U = f(&mut this);
        OwnedMappedMutexGuard { whole: this, value }
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
    pub fn try_map<U, F>(mut this: Self, f: F) -> Result<OwnedMappedMutexGuard<T, U>, Self>
    where
        U: ?Sized,
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(std::ptr::from_mut) {
            Some(value) => Ok(OwnedMappedMutexGuard { whole: this, value }),
            None => Err(this),
        }
    }

    /// The mutex that this guard has locked.
    pub fn mutex(this: &Self) -> &Arc<Mutex<T>> {
        &this.mutex
    }
}

impl<T: ?Sized, U: ?Sized> OwnedMappedMutexGuard<T, U> {
    /// Turns the guard into one for the part of the value that `f` returns. The whole mutex stays
    /// locked.
    pub fn map<S, F>(mut this: Self, f: F) -> OwnedMappedMutexGuard<T, S>
    where
        F: FnOnce(&mut U) -> &mut S,
    {
        let value: *mut S = f(&mut this);
        let whole = this.whole;
        OwnedMappedMutexGuard { whole, value }
    }

    /// Like [`map`](Self::map), but if `f` returns `None`, the error is the original guard, which still
    /// holds the lock.
    pub fn try_map<S, F>(mut this: Self, f: F) -> Result<OwnedMappedMutexGuard<T, S>, Self>
    where
        F: FnOnce(&mut U) -> Option<&mut S>,
    {
        let Some(value) = f(&mut this).map(std::ptr::from_mut) else {
            return Err(this);
        };
        let whole = this.whole;
        Ok(OwnedMappedMutexGuard { whole, value })
    }
}

macro_rules! whole_value_guard {
    ($guard:ty) => {
        impl<T: ?Sized> Deref for $guard {
            type Target = T;

            fn deref(&self) -> &T {
                // SAFETY: the guard holds the only permit.
                unsafe { &*self.mutex.value.get() }
            }
        }

        impl<T: ?Sized> DerefMut for $guard {
            fn deref_mut(&mut self) -> &mut T {
                // SAFETY: the guard holds the only permit.
                unsafe { &mut *self.mutex.value.get() }
            }
        }

        impl<T: ?Sized> Drop for $guard {
            #[inline]
            fn drop(&mut self) {
                self.mutex.semaphore.unlock(1);
            }
        }

        format_as_target!($guard, T);
    };
}

whole_value_guard!(MutexGuard<'_, T>);
whole_value_guard!(OwnedMutexGuard<T>);
exclusive_access!(MappedMutexGuard<'_, T>, T);
exclusive_access!(OwnedMappedMutexGuard<T, U>, U, T);

impl<T: ?Sized> Drop for MappedMutexGuard<'_, T> {
    fn drop(&mut self) {
        self.semaphore.unlock(1);
    }
}
