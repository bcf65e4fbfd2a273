//! Filled in by `cargo xtask conformance`.
#![allow(warnings)]

include!(concat!(env!("FILCH_GENERATED"), "/tokio-stream.rs"));
