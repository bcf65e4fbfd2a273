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
pub struct Condvar {
    /// Held from before a waiter lets go of its own lock until it waits, so that no notification is missed.
    waiters: std::sync::Mutex<usize>,
    /// Not parking_lot's, which lists its sleepers in one table for the process. A forked child would inherit
    /// the entries, and overwrite them as its threads reuse their stacks.
    notified: std::sync::Condvar,
}

impl Condvar {
    /// Waits for a notification, or until `timeout` if there is one. It may return early.
    pub fn wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, T> {
        const SOUND: &str = "nothing panics under this lock";
        let mut waiters = self.waiters.lock().expect(SOUND);
        *waiters += 1;
        let mutex = MutexGuard::mutex(&guard);
        drop(guard);
        waiters = match timeout {
            Some(timeout) => self.notified.wait_timeout(waiters, timeout).expect(SOUND).0,
            None => self.notified.wait(waiters).expect(SOUND),
        };
        *waiters -= 1;
        drop(waiters);
        mutex.lock()
    }

    /// Wakes one waiter.
    pub fn notify_one(&self) {
        if self.has_waiters() {
            self.notified.notify_one();
        }
    }

    /// Wakes every waiter.
    pub fn notify_all(&self) {
        if self.has_waiters() {
            self.notified.notify_all();
        }
    }

    /// Asking spares a system call.
    fn has_waiters(&self) -> bool {
        self.waiters.lock().is_ok_and(|waiters| *waiters > 0)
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
