//! The atomics and the lock that the protocols use, which loom replaces in its models.

#[cfg(not(all(test, filch_loom)))]
pub(crate) use {parking_lot::Mutex, std::sync::atomic};

#[cfg(all(test, filch_loom))]
pub(crate) use loom::sync::atomic;

/// Loom's mutex with parking_lot's interface.
#[cfg(all(test, filch_loom))]
#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

#[cfg(all(test, filch_loom))]
impl<T> Mutex<T> {
    pub(crate) fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}
