//! The atomics, locks and cells that the concurrent protocols use: the real ones, or loom's under
//! `--cfg filch_loom`, so that the models run the code that ships.

#[cfg_attr(filch_loom, path = "model.rs")]
mod real;

pub use real::*;
