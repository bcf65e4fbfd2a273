//! A work-stealing async runtime.

#[cfg(feature = "io")]
pub mod io;
