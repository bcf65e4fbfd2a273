//! Carries the cargo features of `filch` to the drop-in. **Internal: depend on `filch` instead.**
//!
//! In a patched tree `filch` re-exports the drop-in, so that is where its features have to take
//! effect. But its manifest cannot name a feature that the real Tokio lacks. So it switches the
//! feature on here, and the drop-in's build script asks this crate's.

// A build script cannot add a dependency, so the drop-in takes this one from here.
#[cfg(feature = "futures-io")]
pub use futures_io::*;
