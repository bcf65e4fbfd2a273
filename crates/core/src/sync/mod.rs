//! The atomics, locks and cells that the concurrent protocols use: the real ones, or loom's under
//! `--cfg filch_loom`, so that the models run the code that ships.

#[cfg_attr(filch_loom, path = "model.rs")]
mod real;

pub use real::*;

/// What stays real under loom, for statics and for counters that no model is about.
pub mod plain {
    #[cfg(target_has_atomic = "64")]
    pub use std::sync::atomic::AtomicU64;

    #[cfg(not(target_has_atomic = "64"))]
    pub use portable_atomic::AtomicU64;
}
