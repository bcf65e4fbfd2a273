//! Channels, locks and other ways for tasks to wait for each other.
//!
//! These are the types of `tokio::sync`, which needs no runtime, so they are the very ones that
//! other libraries take and return.
//!
//! ```
//! use filch::sync::mpsc;
//!
//! # filch::block_on(async {
//! let (sender, mut receiver) = mpsc::channel(8);
//! filch::spawn(async move { sender.send("hello").await });
//! assert_eq!(receiver.recv().await, Some("hello"));
//! # });
//! ```
//!
//! # Differences from Tokio
//!
//! None of these holds with the drop-in, whose channels and locks are filch's own.
//!
//! - **They do not charge the task's budget.** A loop over a channel that is never empty, or a lock
//!   that is always free, does not yield by itself. It keeps its worker: a `timeout` around it never
//!   fires, `abort` does not stop it, and shutdown waits for it. Call
//!   [`consume_budget`](crate::task::coop::consume_budget) in such a loop, unless it has a `select!`
//!   or awaits a socket or a timer.
//! - **The `blocking_*` methods do not panic in a task.** They block its worker, which on a pool of
//!   one or a [`LocalRuntime`](crate::runtime::LocalRuntime) can be a deadlock. Await the async
//!   method, or call them in [`block_in_place`](crate::task::block_in_place).
//! - **`send_timeout` needs Tokio's timer.** Put `filch::time::timeout` around `send` instead, or
//!   around `reserve` to keep the message when time runs out.

#[doc(no_inline)]
pub use tokio::sync::{
    AcquireError, Barrier, BarrierWaitResult, MappedMutexGuard, Mutex, MutexGuard, Notify,
    OnceCell, OwnedMappedMutexGuard, OwnedMutexGuard, OwnedRwLockMappedWriteGuard,
    OwnedRwLockReadGuard, OwnedRwLockWriteGuard, OwnedSemaphorePermit, RwLock,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit,
    SetError, SetOnce, SetOnceError, TryAcquireError, TryLockError, broadcast, futures, mpsc,
    oneshot, watch,
};
