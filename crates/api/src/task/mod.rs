//! Spawning tasks and waiting for them.
//!
//! A task is a future that the runtime polls until it ends, whether or not anybody waits for it.
//!
//! # Panics in a task
//!
//! No panic takes a worker down. One in a poll, or in the future's destructor, ends the task and comes
//! back through its [`JoinHandle`] with its payload; if both panic, the first is kept. A panic in the
//! destructor of an output or payload that nobody took, or in a waker, has nobody to go to: the panic
//! hook reports it, and it ends there. With [`unhandled_panic`](crate::runtime::Builder::unhandled_panic), a
//! task's panic shuts its runtime down.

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
