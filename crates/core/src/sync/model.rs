//! loom's primitives, with the interface of the real ones.

use std::time::Duration;

pub use loom::thread;

pub use loom::cell::UnsafeCell;
pub use loom::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence,
};
pub use loom::sync::{MutexGuard, RwLock, RwLockReadGuard};

/// Thread-locals of the model's threads, which all share one real thread.
#[macro_export]
macro_rules! thread_local {
    ($($(#[$attr:meta])* static $name:ident: $type:ty = $init:expr;)*) => {
        ::loom::thread_local! { $($(#[$attr])* static $name: $type = $init;)* }
    };
}

/// A lock that is not poisoned.
#[derive(Debug, Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    /// Takes the lock.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().expect("the model panicked")
    }
}

/// A condition variable that never times out, so that no time-out can hide a lost wake-up.
#[derive(Debug, Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    /// Waits for a notification.
    pub fn wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        _timeout: Option<Duration>,
    ) -> MutexGuard<'a, T> {
        self.0.wait(guard).expect("the model panicked")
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
