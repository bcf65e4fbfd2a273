//! Traits and utilities for reading and writing.
//!
//! Sockets, files and pipes implement [`AsyncRead`] and [`AsyncWrite`], the async forms of std's `Read`
//! and `Write`. Those traits have only `poll_*` methods, which are for implementing a stream. To *use*
//! one, import an extension trait, which adds methods to await:
//!
//! | Import | For a stream that is | To get |
//! |---|---|---|
//! | `AsyncReadExt` | [`AsyncRead`] | `read`, `read_exact`, `read_to_end`, `read_u32`, `take` |
//! | `AsyncWriteExt` | [`AsyncWrite`] | `write_all`, `write_u32`, `flush`, `shutdown` |
//! | `AsyncBufReadExt` | [`AsyncBufRead`], such as a `BufReader` | `lines`, `read_line`, `read_until` |
//! | `AsyncSeekExt` | [`AsyncSeek`] | `seek`, `rewind` |
//!
//! A function that is generic over the traits works on a socket in production, and on memory in a test.
//! `&[u8]` is a reader, `Vec<u8>` is a writer, and std's `Cursor` is both and can seek.
//!
//! # Examples
//!
//! ```
//! use filch::io::{self, AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
//!
//! async fn shout(
//!     input: impl AsyncRead + Unpin,
//!     mut output: impl AsyncWrite + Unpin,
//! ) -> io::Result<()> {
//!     let mut lines = BufReader::new(input).lines();
//!     while let Some(line) = lines.next_line().await? {
//!         output.write_all(format!("{}!\n", line.to_uppercase()).as_bytes()).await?;
//!     }
//!     output.flush().await
//! }
//!
//! # filch::block_on(async {
//! let mut output = Vec::new();
//! shout("ahoy\nland\n".as_bytes(), &mut output).await?;
//! assert_eq!(output, b"AHOY!\nLAND!\n");
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Which utility to use
//!
//! These and the extension traits need the feature `io-util`.
//!
//! | To | Use |
//! |---|---|
//! | make many small reads or writes cheap, or read lines | `BufReader`, `BufWriter`, or `BufStream` for both |
//! | pass all of one stream to another | `copy`, or `copy_bidirectional` for a proxy |
//! | read and write one stream from two tasks | `split` |
//! | make one stream of a reader and a writer | `join` |
//! | test a protocol without a socket | `duplex` |
//! | stand in for a stream that does not matter | `empty`, `repeat`, `sink` |
//! | use the standard streams (feature `io-std`) | `stdin`, `stdout`, `stderr` |
//! | wait on any other Unix descriptor (feature `net`) | `unix::AsyncFd` |
//!
//! # Cancelling
//!
//! A time-out, or a `select!` in which another branch wins, drops a future half way. A method that
//! reads or writes once, such as `read`, loses nothing then. One that loops, such as `read_exact` or
//! `write_all`, may have moved some bytes and cannot say how many. The *Cancel safety* section of each
//! method has the details. To be able to go on, keep the progress outside the future:
//!
//! ```
//! use std::time::Duration;
//!
//! use filch::io::{self, AsyncReadExt, AsyncWriteExt};
//! use filch::time::timeout;
//!
//! # filch::block_on(async {
//! let (mut peer, mut stream) = io::duplex(64);
//! let mut received = Vec::new();
//!
//! peer.write_all(b"hal").await?;
//! assert!(
//!     timeout(Duration::from_millis(1), stream.read_to_end(&mut received)).await.is_err()
//! );
//!
//! peer.write_all(b"ves").await?;
//! drop(peer);
//! stream.read_to_end(&mut received).await?;
//! assert_eq!(received, b"halves");
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Other libraries, and other tasks
//!
//! The traits have the interface of Tokio's. With the drop-in patched in they are the ones that other
//! libraries know as `tokio::io`, so a library that takes a Tokio stream takes a filch stream as it is.
//!
//! A task has a *budget*: the number of operations that it may complete before it has to yield. Each
//! `copy` function counts against it, and so do sockets, pipes and the streams that this module's
//! functions make. So a loop over one that is always ready still lets other tasks run. Slices, vectors
//! and cursors do not count.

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
