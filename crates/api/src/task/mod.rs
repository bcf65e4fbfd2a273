//! Spawning tasks and waiting for them.
//!
//! A task is a future that the runtime polls until it ends, whether or not anybody waits for it.
//! Many tasks share a few threads, and a task gives its thread back only at an `.await`.
//!
//! | To | Use |
//! |---|---|
//! | run a future beside the caller, on any worker | [`spawn()`] |
//! | give that task a name or a priority | [`Builder`] |
//! | run any number of tasks, and take their results as they end | [`JoinSet`] |
//! | run a future that is not `Send` | [`spawn_local`], in a [`LocalSet`] or a [`LocalRuntime`](crate::runtime::LocalRuntime) |
//! | run tasks that borrow local variables | [`Runtime::scope`](crate::runtime::Runtime::scope) |
//! | call a function that blocks | [`spawn_blocking`], or [`block_in_place`] if it must borrow |
//! | let other tasks run during a long computation | [`consume_budget`] in its loop |
//! | give all the code of one request a value, without passing it | [`task_local!`](crate::task_local) |
//!
//! # Cancelling a task
//!
//! Dropping a [`JoinHandle`] does not stop its task. [`JoinHandle::abort`] does, and so do dropping
//! an [`AbortOnDrop`] or a [`JoinSet`], and the runtime's shutdown. The task's future is then dropped
//! at the `.await` where it is waiting: its destructors run, and the code after that `.await` does
//! not.
//!
//! # Panics in a task
//!
//! A task's panic does not harm the worker or other tasks. A panic in a poll, or in the future's
//! destructor, ends the task, and its [`JoinHandle`] returns a [`JoinError`] with the payload. If
//! both panic, the first payload is kept. Some panics have no handle to go to: one in a waker, or
//! in the destructor of an output or payload that nobody took. The panic hook prints those, and
//! nothing else happens. To have a task's panic shut its runtime down, set
//! [`unhandled_panic`](crate::runtime::Builder::unhandled_panic).
//!
//! # Examples
//!
//! ```
//! use filch::task::spawn_blocking;
//!
//! # filch::block_on(async {
//! let download = filch::spawn(async { vec![3, 1, 2] });
//! let mut numbers = download.await?;
//!
//! // Work that would keep a worker for long goes to another pool of threads.
//! let sorted = spawn_blocking(move || {
//!     numbers.sort();
//!     numbers
//! });
//! assert_eq!(sorted.await?, [1, 2, 3]);
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

mod builder;
pub mod coop;
mod error;
mod id;
mod join_handle;
pub mod join_set;
mod local_set;
mod spawn;
mod task_local;
#[doc(hidden)]
pub mod tokio_form;
mod yield_now;

pub use builder::Builder;
#[doc(no_inline)]
pub use coop::{Unconstrained, consume_budget, unconstrained};
pub use error::JoinError;
pub use filch_core::Priority;
pub use id::{Id, id, try_id};
pub(crate) use join_handle::join;
pub use join_handle::{AbortHandle, AbortOnDrop, JoinHandle};
#[doc(inline)]
pub use join_set::JoinSet;
pub use local_set::{LocalEnterGuard, LocalSet};
pub use spawn::{block_in_place, spawn, spawn_blocking, spawn_local};
pub(crate) use spawn::{is_large, spawn_with};
pub use task_local::LocalKey;
pub use yield_now::yield_now;

pub mod futures {
    //! The named futures that this module's methods return.

    pub use super::task_local::TaskLocalFuture;
}
