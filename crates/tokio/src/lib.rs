//! **This is not Tokio.** It is the filch runtime with Tokio's name and stable API, so that an
//! application and all its libraries move to filch by a change to `Cargo.toml`:
//!
//! ```toml
//! [dependencies]
//! tokio = { version = "1.999", features = ["full"] }
//!
//! [patch.crates-io]
//! tokio = { path = "../filch/crates/tokio" }
//! ```
//!
//! filch's `docs/migrating.md` has the table of differences. What filch adds, such as
//! [`Runtime::dump`](runtime::Runtime::dump), is here too. The pages below are shared with the crate
//! `filch`: where an example says `filch::`, write `tokio::`.
//!
//! Every feature of Tokio's is accepted. `test-util` adds the paused clock and the module `sim`, and
//! the others change nothing: the whole API is always there.

// The names under which the shared source knows its dependencies.
#[cfg(feature = "futures-io")]
extern crate filch_features as futures_io;
extern crate self as tokio;

mod facade;
include!("../../api/src/modules.rs");

/// Empty, as in Tokio: the utilities for streams are in the crate `tokio-stream`.
pub mod stream {}

/// Not part of Tokio's API, but editors import std's types from here, and so some libraries do.
#[doc(hidden)]
pub mod macros {
    pub mod support {
        pub use std::future::{Future, IntoFuture, poll_fn};
        pub use std::pin::Pin;
        pub use std::task::{Context, Poll, ready};
    }
}
