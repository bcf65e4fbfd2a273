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
//! | `tokio-context` | a Tokio context for libraries that need one |
//!
//! # Environment variables
//!
//! | Variable | Effect |
//! |---|---|
//! | `FILCH_WORKER_THREADS` | the number of workers, unless the program sets it |
//! | `FILCH_STALL_MS` | prints each poll that lasts longer than this to stderr |
//! | `FILCH_SEED` | has `sim::explore` run this seed alone |

pub mod runtime;
pub mod task;

#[cfg(feature = "io")]
pub mod fs;
#[cfg(feature = "io")]
pub mod io;
#[cfg(feature = "io")]
pub mod net;
#[cfg(feature = "io")]
pub mod process;
#[cfg(feature = "io")]
pub mod signal;
#[cfg(feature = "sim")]
pub mod sim;
#[cfg(feature = "sync")]
pub mod sync;
#[cfg(feature = "time")]
pub mod time;

mod env;
#[cfg(feature = "macros")]
mod macros;

#[cfg(feature = "macros")]
#[doc(hidden)]
pub use macros::support as __private;
#[cfg(feature = "macros")]
#[doc(inline)]
pub use macros::{main, test};
pub use task::spawn;
#[cfg(feature = "macros")]
#[doc(no_inline)]
pub use tokio::{join, pin, try_join};

/// Runs a future to completion on the calling thread.
///
/// The future need not be `Send`. This starts no runtime: tasks, timers and sockets that the future
/// makes go to the current runtime, or else to the default one.
///
/// Inside a task it acts as if in [`block_in_place`](task::block_in_place), so other tasks keep
/// running. The task's own other `select!` or `join!` branches are frozen meanwhile.
///
/// # Panics
///
/// In a task of a [`LocalRuntime`](runtime::LocalRuntime) or a simulation, and in a task for which no
/// thread can stand in: see [`max_blocking_threads`](runtime::Builder::max_blocking_threads).
///
/// # Examples
///
/// ```
/// let numbers = std::rc::Rc::new([1, 2, 3]);
/// assert_eq!(filch::block_on(async { numbers.len() }), 3);
/// ```
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    filch_scheduler::block_on(std::pin::pin!(Some(future)))
}

/// Runs the README's example as a doc test.
#[cfg(all(doctest, feature = "full"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;
