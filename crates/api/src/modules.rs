// The root of both `filch` and the drop-in, which each include this file. All that differs between
// them is in the module `facade`, of which each has its own.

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
#[cfg(feature = "time")]
pub mod time;

#[cfg(feature = "macros")]
#[doc(hidden)]
#[path = "macro_support.rs"]
pub mod __private;
mod env;
#[cfg(feature = "macros")]
mod macro_exports;

#[cfg(feature = "macros")]
pub use facade::macros::{join, pin, try_join};
#[cfg(feature = "sync")]
pub use facade::sync;
#[cfg(feature = "macros")]
#[doc(inline)]
pub use macro_exports::{main, test};
pub use task::spawn;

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
