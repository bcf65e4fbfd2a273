//! Filled in by `cargo xtask conformance`.
#![allow(warnings)]

// One file, written as the root of a crate, says `crate::time`.
use tokio::time;

include!(concat!(env!("FILCH_GENERATED"), "/tokio.rs"));
