//! Values that are set once: [`OnceCell`] and [`SetOnce`], and the slot that both keep theirs in.

mod once_cell;
mod set_once;

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub use self::once_cell::{OnceCell, SetError};
pub use self::set_once::{SetOnce, SetOnceError};
use crate::primitives::Lock;
use filch_core::sync::AtomicBool;
use filch_core::sync::UnsafeCell;

/// Like std's `OnceLock`, which cannot be made full in a `const`.
struct Slot<T> {
    /// While it is true, the value is there, and changes only through `&mut self`.
    is_full: AtomicBool,
    writer: Lock<()>,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: threads share the value, and one may set what another drops.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

impl<T> Slot<T> {
    const_fn! {
        const fn empty() -> Self {
            let value = UnsafeCell::new(MaybeUninit::uninit());
            Self { is_full: AtomicBool::new(false), writer: Lock::new(()), value }
        }
    }

    const_fn! {
        const fn full(value: T) -> Self {
            let value = UnsafeCell::new(MaybeUninit::new(value));
            Self { is_full: AtomicBool::new(true), writer: Lock::new(()), value }
        }
    }

    fn get(&self) -> Option<&T> {
        // Ordering: pairs with the store in `set`.
        let is_full = self.is_full.load(Acquire);
        // SAFETY: it is full, and stays as it is while `self` is borrowed.
        let borrow = |value: *const MaybeUninit<T>| unsafe { (*value).assume_init_ref() };
        is_full.then(|| self.value.with(borrow))
    }

    fn get_mut(&mut self) -> Option<&mut T> {
        let is_full = self.is_full.load(Relaxed);
        // SAFETY: it is full, and the borrow is exclusive.
        is_full.then(|| (self.value).with_mut(|value| unsafe { (*value).assume_init_mut() }))
    }

    fn set(&self, new: T) -> Result<(), T> {
        let _writer = self.writer.lock();
        if self.is_full.load(Relaxed) {
            return Err(new);
        }
        // SAFETY: nobody reads an empty slot, and the lock keeps other writers out.
        (self.value).with_mut(|value| unsafe { value.write(MaybeUninit::new(new)) });
        self.is_full.store(true, Release);
        Ok(())
    }

    fn take(&mut self) -> Option<T> {
        let was_full = self.is_full.swap(false, Relaxed);
        // SAFETY: it was full, and now counts as empty, so the value is read only this once.
        was_full.then(|| (self.value).with_mut(|value| unsafe { (*value).assume_init_read() }))
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        self.take();
    }
}

/// The traits that both cells have by way of `new`, `new_with` and `get`.
macro_rules! value_traits {
    ($cell:ident) => {
        impl<T> Default for $cell<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> From<T> for $cell<T> {
            fn from(value: T) -> Self {
                Self::new_with(Some(value))
            }
        }

        impl<T: Clone> Clone for $cell<T> {
            fn clone(&self) -> Self {
                Self::new_with(self.get().cloned())
            }
        }

        impl<T: PartialEq> PartialEq for $cell<T> {
            fn eq(&self, other: &Self) -> bool {
                self.get() == other.get()
            }
        }

        impl<T: Eq> Eq for $cell<T> {}

        impl<T: std::fmt::Debug> std::fmt::Debug for $cell<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut cell = f.debug_struct(stringify!($cell));
                cell.field("value", &self.get()).finish()
            }
        }
    };
}

use value_traits;
