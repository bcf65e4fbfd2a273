//! A work-stealing async runtime with cheap tasks, which a blocked worker cannot stall.
//!
//! ```
//! let length = filch::spawn(async { "work".len() });
//! let word = filch::spawn(async { String::from("stealing") });
//!
//! assert_eq!(filch::block_on(length)?, 4);
//! assert_eq!(word.join()?, "stealing");
//! # Ok::<(), filch::task::JoinError>(())
//! ```
//!
//! Outside any runtime, as here, tasks go to a default one that is started on first need. To choose
//! its size or to shut it down, make a [`Runtime`](runtime::Runtime) yourself.
//!
//! Where Tokio has an item of the same name, ours has the same path and meaning unless its docs say
//! otherwise, so most programs move over by replacing `tokio::` with `filch::`.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | none | [`task`], [`runtime`] |
//! | `time` | `time` |
//! | `io` | `io`, `net`, `fs`, `signal`, `process` |
//! | `sync` | `sync` |
//! | `macros` | `#[main]`, `#[test]`, `select!`, `join!`, `try_join!`, `pin!` |
//! | `full`, the default | the four above |
//! | `futures-io` | futures-io's traits on streams and files. It can make an import of `AsyncReadExt` and the like unused: see `net` |
//! | `sim` | `sim`, and a clock that can be paused |
//! | `sim-libc` | `sim`, in which on Linux std's clocks, the OS's randomness and name lookup follow the seed too |
//! | `tokio-context` | a Tokio context for libraries that need one |
//!
//! # Environment variables
//!
//! | Variable | Effect |
//! |---|---|
//! | `FILCH_WORKER_THREADS` | the number of workers, unless the program sets it |
//! | `FILCH_STALL_MS` | prints each poll that lasts longer than this to stderr |
//! | `FILCH_STALL_STACKS` | `1` gives those reports the stuck thread's stack, on Linux |
//! | `FILCH_DUMP_SIGNAL` | has this signal, such as `USR1`, print a dump with stacks to stderr |
//! | `FILCH_TRACE` | records a timeline, and writes it to this file at shutdown and at that signal |
//! | `FILCH_IO_URING` | `0` keeps files off io_uring, and has the blocking pool open them |
//! | `FILCH_SEEDS` | runs every `#[test]` of ours in the simulator, under this many seeds |
//! | `FILCH_SEED` | has those tests and `sim::explore` run this seed alone |

// With the drop-in in the place of Tokio, this crate is another name for it, so that there is one
// set of types. The build script tells.
#[cfg(filch_patched)]
pub use tokio::*;
// These expand to paths that begin with `filch`.
#[cfg(all(filch_patched, feature = "macros"))]
pub use filch_macros::{main, test};

#[cfg(not(filch_patched))]
mod facade;
#[cfg(not(filch_patched))]
include!("modules.rs");

// rustfmt does not follow an `include!`.
#[cfg(false)]
#[path = "modules.rs"]
mod formatted;

/// Runs the README's example as a doc test.
#[cfg(all(doctest, feature = "full"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;
