//! The primitives of an ordinary build.

pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, fence};
pub use std::sync::{RwLock, RwLockReadGuard};
pub use std::thread;
use std::time::Duration;

pub use parking_lot::{Mutex, MutexGuard};

pub use super::plain::AtomicU64;

/// Thread-locals with constant initialisers and no destructors.
///
/// Their `with` is always inlined. That of std is not if its closure is large, and then reaches the
/// variable through a function pointer, which costs a tenth of a spawn.
#[macro_export]
macro_rules! thread_local {
    ($($(#[$attr:meta])* static $name:ident: $type:ty = $init:expr;)*) => {$(
        $(#[$attr])*
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        struct $name;

        impl $name {
            #[inline(always)]
            fn with<R>(&self, f: impl FnOnce(&$type) -> R) -> R {
                ::std::thread_local!(static KEY: $type = const { $init });
                const { assert!(!::std::mem::needs_drop::<$type>()) };
                let value = KEY.with(::std::ptr::from_ref);
                // SAFETY: with no destructor, the variable lasts as long as this thread.
                f(unsafe { &*value })
            }
        }
    )*};
}

/// A condition variable. Any wait may end early.
#[derive(Debug, Default)]
pub struct Condvar(parking_lot::Condvar);

impl Condvar {
    /// Waits for a notification, or until `timeout` if there is one.
    pub fn wait<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, T> {
        match timeout {
            Some(timeout) => drop(self.0.wait_for(&mut guard, timeout)),
            None => self.0.wait(&mut guard),
        }
        guard
    }

    /// Wakes one waiter.
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    /// Wakes every waiter.
    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// An `UnsafeCell` whose accesses loom can check.
#[derive(Debug)]
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    /// A cell that holds `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    /// Lends `read` a pointer to the value.
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    /// Lends `write` a pointer to the value.
    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
