//! The channels and locks of the drop-in, which are in `filch-sync`: beside Tokio's, and on a runtime.
//! The tests that need neither are in that crate.

mod on_a_runtime;
#[cfg(not(filch_patched))]
mod oracle;
#[cfg(not(filch_patched))]
mod scenarios;
#[cfg(not(filch_patched))]
mod shapes;
