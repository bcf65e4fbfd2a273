//! Channels and locks for tasks, with the interface of `tokio::sync`. **Internal: depend on `filch`
//! instead.**
//!
//! They work on any executor. On filch they spend the task's budget, so a loop on one that is always
//! ready still yields. The `blocking_*` methods act in a task as `block_on` does.
//!
//! Start with `wait/`, the queue of waiting futures, and `operation.rs`, through which every poll
//! passes. `lock.rs` is the lock under both. Four protocols are built on the queue, and the other
//! types on those, apart from [`oneshot`], which needs no lock:
//!
//! | Protocol | Under |
//! |---|---|
//! | `semaphore/raw.rs` | [`Semaphore`], [`Mutex`], [`RwLock`], [`OnceCell`] |
//! | `event.rs` | [`watch`], [`broadcast`], [`Barrier`], [`SetOnce`], every `closed()` but [`oneshot`]'s |
//! | `notify.rs` | [`Notify`] |
//! | `mpsc/chan.rs` | both kinds of [`mpsc`] channel |
//!
//! Wakers and the destructors of messages never run under one of this crate's locks, so they may call
//! back. The exceptions that the interface forces are a [`broadcast`] message's `clone`, and the
//! closures and borrows of [`watch`].

#[macro_use]
mod primitives;

mod asking;
#[cfg_attr(not(feature = "rt"), path = "blocking_without_runtime.rs")]
mod blocking;
#[cfg(not(filch_loom))]
mod lock;
mod operation;
mod wait;

mod event;
mod notify;
mod semaphore;

mod barrier;
pub mod broadcast;
pub mod mpsc;
mod mutex;
mod once;
pub mod oneshot;
mod rwlock;
pub mod watch;

mod guard;
mod panics;
mod senders;

#[cfg(all(test, filch_loom))]
mod loom_models;

pub use barrier::{Barrier, BarrierWaitResult};
pub use mutex::{
    MappedMutexGuard, Mutex, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard, TryLockError,
};
pub use notify::Notify;
pub use once::{OnceCell, SetError, SetOnce, SetOnceError};
pub use rwlock::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard,
};
pub use semaphore::{
    AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit, TryAcquireError,
};

/// The futures of [`Notify`], which have names so that they can be stored in a struct.
///
/// The other async methods here return futures with no name. To store one of those, box it.
pub mod futures {
    pub use crate::notify::{Notified, OwnedNotified};
}

/// What `filch` needs, and does not pass on.
#[cfg(feature = "time")]
#[doc(hidden)]
pub mod internal {
    pub use smallbox::smallbox;

    pub use crate::mpsc::timeout::{Sleep, SleepRoom, Timer, channel_with_timer};
}
