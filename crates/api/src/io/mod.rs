//! Traits and utilities for reading and writing.
//!
//! The traits, and the utilities built on them, are the ones that other libraries know as `tokio::io`:
//! Tokio's own, which need no runtime, or the drop-in's. So a library that takes a Tokio stream takes
//! a filch stream as it is.
//!
//! ```
//! use filch::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader};
//!
//! # filch::block_on(async {
//! let (mut near, far) = io::duplex(64);
//! near.write_all(b"one line\n").await?;
//! let line = BufReader::new(far).lines().next_line().await?;
//! assert_eq!(line.as_deref(), Some("one line"));
//! # io::Result::Ok(()) }).unwrap();
//! ```
//!
//! # The budget
//!
//! Sockets, files and the `copy` functions charge the task's [budget](crate::task::coop). The streams
//! in memory, such as [`duplex`], [`repeat`] and [`sink`], do not, except with the drop-in. A loop over
//! those alone keeps its worker while they are ready: a `timeout` around it never fires, `abort` does
//! not stop it, and shutdown waits for it. Call
//! [`consume_budget`](crate::task::coop::consume_budget) in it.

pub(crate) mod aligned;
pub(crate) mod blocking_read;
pub(crate) mod detached;
pub(crate) mod endpoints;
#[cfg(feature = "futures-io")]
pub(crate) mod futures_io;
pub(crate) mod loss;
pub(crate) mod os_handle;
mod ready;
pub(crate) mod spool;
mod stdin_reader;
mod stdio;
pub(crate) mod try_later;
#[cfg(unix)]
pub mod unix;
pub(crate) mod wait;
pub(crate) mod write_behind;

pub use ready::{Interest, Ready};
pub use stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

pub use crate::facade::io::*;
