//! Atomics, locks and cells: the real ones, or loom's under `--cfg filch_loom`.

#[cfg(not(filch_loom))]
pub(crate) use std::sync::{RwLock, RwLockReadGuard, atomic};

#[cfg(not(filch_loom))]
pub(crate) use crate::lock::{Lock, LockGuard};
// Ours has a model of its own. Under the others, its retries would multiply the orders to explore.
#[cfg(filch_loom)]
pub(crate) use filch_core::sync::{Mutex as Lock, MutexGuard as LockGuard};
#[cfg(filch_loom)]
pub(crate) use loom::{
    cell::UnsafeCell,
    sync::{RwLock, RwLockReadGuard, atomic},
};

/// A function that is `const` except under loom, whose constructors are not.
macro_rules! const_fn {
    ($(#[$attribute:meta])* $visibility:vis const fn $($rest:tt)*) => {
        #[cfg(not(filch_loom))]
        $(#[$attribute])* $visibility const fn $($rest)*
        #[cfg(filch_loom)]
        $(#[$attribute])* $visibility fn $($rest)*
    };
}

/// std's cell behind the interface of loom's.
#[cfg(not(filch_loom))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(filch_loom))]
impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    pub(crate) fn with<R>(&self, access: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get())
    }

    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
