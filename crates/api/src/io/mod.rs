//! Traits and utilities for reading and writing.
//!
//! They have the interface of Tokio's. With the drop-in patched in they are the ones that other libraries
//! know as `tokio::io`, so a library that takes a Tokio stream takes a filch stream as it is.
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
//! Every stream here, and each `copy` function, charges the task's budget, so a loop over one that is always
//! ready still lets other tasks run.

#[cfg(all(target_os = "freebsd", feature = "net"))]
pub mod bsd;
#[cfg(feature = "io-std")]
mod stdio;
#[cfg(all(unix, feature = "net"))]
pub mod unix;

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

#[cfg(feature = "net")]
pub use filch_driver::{Interest, Ready};
pub use filch_io::*;

#[cfg(feature = "io-std")]
pub use self::stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
