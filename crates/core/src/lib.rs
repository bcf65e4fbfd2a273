//! filch's task, with its budget and the record of what it waits for and holds. **Internal: depend on `filch` instead.**
//!
//! A task is one allocation that holds a header and a future, and later the future's outcome.
//! This crate knows no threads and no queues: a woken task is passed to a [`Schedule`].
//!
//! Four kinds of handle point to a task, and each owns one reference to it:
//!
//! | Handle | How many | What it may do |
//! |---|---|---|
//! | [`Runnable`] | at most one | poll or drop the future |
//! | [`JoinHandle`] | at most one | take the outcome |
//! | [`TaskRef`] | any number | abort the task and read its metadata |
//! | `Waker` | any number | wake it |
//!
//! The reference of the `Runnable`, called the run reference, lasts from the spawn until the task
//! is complete, also while the task is suspended and no `Runnable` exists.
//!
//! Start with `state.rs` for the protocol, then `cell.rs` for who may touch which field.

// The other crates wait for this one, so the message is not buried under their errors.
#[cfg(all(target_family = "wasm", feature = "os"))]
compile_error!(
    "on WebAssembly, filch has only the features `sync`, `macros`, `io-util`, `rt`, `time`, `sim` and \
     `test-util`; switch the others off, including `full`, which is filch's default"
);

mod cell;
mod state;

mod join;
mod last_holder;
mod runnable;
mod task_ref;
mod usage;
mod waker;

pub mod budget;
pub mod current;
pub mod id;
pub mod memory;
mod meta;
mod next_slot;
mod owned_tasks;
pub mod sync;
mod task_list;
pub mod unwind;

mod frozen;
pub mod holds;
#[cfg_attr(not(feature = "taskdump"), path = "no_leaves.rs")]
pub mod leaves;
mod probe;
pub mod resource_trace;
mod site;
pub mod task_trace;
pub mod waits;

#[cfg(all(test, filch_loom))]
mod loom_models;

pub use cell::{TaskFailure, new_local_task, new_task, new_task_from};
pub use frozen::Frozen;
pub use id::Id;
pub use join::JoinHandle;
pub use meta::{Label, Meta, Priority};
pub use next_slot::NextSlot;
pub use owned_tasks::{OwnedTasks, Schedule};
pub use probe::Prober;
pub use runnable::{Finished, Polled, Runnable};
pub use site::Site;
pub use task_ref::TaskRef;
pub use usage::Usage;
pub use waker::clone_task_waker;

/// Tells the compiler that the branch which calls it is rarely taken.
#[cold]
#[inline]
pub fn cold_path() {}
