//! **This is not Tokio.** It is the filch runtime with Tokio's name and API, so that an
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
//! Every item here is the item of the same path in the crate [`filch`], which has the documentation: where
//! an example says `filch::`, write `tokio::`. filch's `docs/migrating.md` lists the differences from Tokio.
//! The one exception is `task::Builder` under `--cfg tokio_unstable`, which then has Tokio's form: its `spawn`
//! returns a `Result`.

pub use filch::*;
filch::__drop_in_attributes!();
filch::__drop_in_task_builder!();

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
