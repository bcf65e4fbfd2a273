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
//! otherwise. The *drop-in* is a package named `tokio` that re-exports this crate. With it patched into a
//! workspace, every library that was written for Tokio runs on filch and takes these very types:
//!
//! ```toml
//! [patch.crates-io]
//! tokio = { path = "../filch/crates/tokio" }
//! ```
//!
//! # Where to start
//!
//! If async Rust is new to you, read `docs/guide.md` in the repository first. Each module opens with
//! a table of what to use when.
//!
//! | For | See |
//! |---|---|
//! | starting, joining and cancelling tasks | `task` |
//! | choosing threads, shutting down, dumps and metrics | `runtime` |
//! | channels and locks | `sync` |
//! | sleeping, time-outs and intervals | `time` |
//! | reading, writing and buffering any stream of bytes | [`io`] |
//! | sockets, files, child processes and signals | `net`, `fs`, `process`, `signal` |
//! | tests that try many orders of their tasks | `sim` |
//!
//! # Features
//!
//! They have Tokio's names and meanings. A build with none has the IO traits and `pin!`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sync` | `sync` |
//! | `io-util` | the extension traits, buffers, adapters and `copy` functions of `io` |
//! | `macros` | `select!`, `join!` and `try_join!`; with `rt`, also `#[main]` and `#[test]` |
//! | `rt`, `rt-multi-thread` | `task` and `runtime`. Either has the pool, since the default runtime is one. Each feature below includes it |
//! | `time`, `net`, `fs`, `signal`, `process` | the module of that name. The last four include `io-util` |
//! | `io-std` | the standard streams in `io`, and `io-util` |
//! | `io` | `io-std`, `net`, `fs`, `signal` and `process` |
//! | `stacks` | stacks in dumps and stall reports |
//! | `full`, the default | all of the above |
//! | `futures-io` | futures-io's traits on streams and files. It can make an import of `AsyncReadExt` and the like unused: see `net` |
//! | `taskdump` | `stacks`; awaiting a dump takes them, and `runtime::dump` has Tokio's names for its parts |
//! | `tracing` | with `--cfg tokio_unstable`, the spans and events that tokio-console reads |
//! | `sim`, `test-util` | `sim`, and a clock that can be paused |
//! | `sim-libc` | `sim`, in which on Linux std's clocks, the OS's randomness and name lookup follow the seed too |
//!
//! # Environment variables
//!
//! | Variable | Effect |
//! |---|---|
//! | `FILCH_WORKER_THREADS`, or else `TOKIO_WORKER_THREADS` | the number of workers, unless the program sets it |
//! | `FILCH_STALL_MS` | prints each poll that lasts longer than this to stderr |
//! | `FILCH_STALL_STACKS` | `1` gives those reports the stuck thread's stack, on Linux |
//! | `FILCH_ATTACH` | on Unix, `1` has the process listen for the `filch` command, as in `filch top` |
//! | `FILCH_DUMP_SIGNAL` | has this signal, such as `USR1`, print a dump with stacks to stderr |
//! | `FILCH_TRACE` | records a timeline, and writes it to this file at shutdown and at that signal |
//! | `FILCH_IO_URING` | `0` turns off the short cuts of `fs`, and the system calls that they need |
//! | `FILCH_SEEDS` | runs every `#[test]` of ours in the simulator, under this many seeds |
//! | `FILCH_SEED` | has those tests and `sim::explore` run this seed alone |
//! | `FILCH_STEPS`, `FILCH_SEEDS_TWICE`, `FILCH_SEEDS_SKIP`, `FILCH_SEEDS_TIMEOUT` | replay a shrunk run; run each seed twice; leave tests out; limit a poll's real time |

#[cfg(feature = "rt")]
pub mod runtime;
#[cfg(feature = "rt")]
pub mod task;

// On Windows a child's pipes are files.
#[cfg(any(feature = "fs", all(windows, feature = "process")))]
pub mod fs;
pub mod io;
#[cfg(feature = "net")]
pub mod net;
#[cfg(feature = "process")]
pub mod process;
#[cfg(feature = "signal")]
pub mod signal;
#[cfg(feature = "sim")]
pub mod sim;
#[cfg(feature = "sync")]
pub mod sync;
#[cfg(feature = "time")]
pub mod time;

#[doc(hidden)]
#[path = "macros/mod.rs"]
pub mod __private;
#[cfg(feature = "__os")]
mod sys;

#[cfg(all(feature = "macros", feature = "rt"))]
#[doc(inline)]
pub use __private::entry::{main, test};
#[cfg(feature = "rt")]
pub use {runtime::block_on::block_on, task::spawn};

/// Gives the drop-in a `task` module whose `Builder` has Tokio's form. Its own features cannot tell whether this
/// build has tasks, since a program may switch ours on directly.
#[cfg(all(tokio_unstable, feature = "rt"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __drop_in_task_builder {
    () => {
        /// Spawning tasks and waiting for them.
        pub mod task {
            pub use $crate::task::tokio_form::Builder;
            pub use $crate::task::*;
        }
    };
}

#[cfg(not(all(tokio_unstable, feature = "rt")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __drop_in_task_builder {
    () => {};
}

/// Runs the README's example as a doc test.
#[cfg(all(doctest, feature = "full"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;

/// Runs the guide's programs as doc tests.
#[cfg(all(doctest, feature = "full"))]
#[doc = include_str!("../../../docs/guide.md")]
struct Guide;

/// The guide shows its server in parts, which cannot compile alone. They are marked `rs`, which
/// rustdoc skips, and must be excerpts of the example that is compiled and tested.
///
/// ```
/// // A doc test runs in its package's directory.
/// let guide = std::fs::read_to_string("../../docs/guide.md").unwrap();
/// let unindented = |code: &str| Vec::from_iter(code.lines().map(str::trim)).join("\n");
/// let example = unindented(&std::fs::read_to_string("examples/tickets.rs").unwrap());
///
/// let parts = Vec::from_iter(guide.split("```").filter_map(|block| block.strip_prefix("rs")));
/// assert!(!parts.is_empty());
/// for part in parts {
///     assert!(example.contains(unindented(part).trim()), "the example lacks {part}");
/// }
/// ```
#[cfg(doctest)]
struct GuideServer;
