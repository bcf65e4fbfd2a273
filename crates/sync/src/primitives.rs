//! What differs in this crate under `--cfg filch_loom`, besides the primitives of [`filch_core::sync`].

#[cfg(not(filch_loom))]
pub(crate) use crate::lock::{Lock, LockGuard};
// In the models, the retries of `lock.rs` would only multiply the orders to explore.
#[cfg(filch_loom)]
pub(crate) use filch_core::sync::{Mutex as Lock, MutexGuard as LockGuard};

/// A function that is `const` except under loom, whose constructors are not.
macro_rules! const_fn {
    ($(#[$attribute:meta])* $visibility:vis const fn $($rest:tt)*) => {
        #[cfg(not(filch_loom))]
        $(#[$attribute])* $visibility const fn $($rest)*
        #[cfg(filch_loom)]
        $(#[$attribute])* $visibility fn $($rest)*
    };
}
