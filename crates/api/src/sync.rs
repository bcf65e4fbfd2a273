//! Channels, locks and other ways for tasks to wait for each other.
//!
//! They work on any executor. On filch they spend the task's budget, so a loop over a channel that is never
//! empty still lets other tasks run. In a task, their `blocking_*` methods act as `block_on` does.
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

pub use filch_sync::{
    AcquireError, Barrier, BarrierWaitResult, MappedMutexGuard, Mutex, MutexGuard, Notify,
    OnceCell, OwnedMappedMutexGuard, OwnedMutexGuard, OwnedRwLockMappedWriteGuard,
    OwnedRwLockReadGuard, OwnedRwLockWriteGuard, OwnedSemaphorePermit, RwLock,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit,
    SetError, SetOnce, SetOnceError, TryAcquireError, TryLockError, broadcast, futures, oneshot,
    watch,
};

/// Channels from any number of senders to one receiver.
///
/// A [`channel`](mpsc::channel) holds a limited number of messages, and senders wait for room in order of
/// arrival. An [`unbounded_channel`](mpsc::unbounded_channel) never makes them wait.
///
/// When the last sender is dropped, the receiver gets the remaining messages and then `None`. When the
/// receiver is dropped, sending fails, and unread messages are dropped. To lose none, `close` the
/// receiver and read until `None`.
pub mod mpsc {
    pub use filch_sync::mpsc::*;

    /// Makes a channel that holds up to `buffer` messages. Memory is taken as they come.
    ///
    /// # Panics
    ///
    /// If `buffer` is zero, or above [`Semaphore::MAX_PERMITS`](super::Semaphore::MAX_PERMITS).
    #[cfg(feature = "time")]
    #[track_caller]
    pub fn channel<T>(buffer: usize) -> (Sender<T>, Receiver<T>) {
        use filch_sync::internal::{SleepRoom, channel_with_timer, smallbox};

        // With its spans for tokio-console a sleep is larger, and is boxed.
        const _: () = assert!(
            cfg!(all(tokio_unstable, feature = "tracing"))
                || size_of::<crate::time::Sleep>() <= size_of::<SleepRoom>()
        );
        // `send_timeout` needs a timer, and that crate has none.
        channel_with_timer(buffer, |duration| smallbox!(crate::time::sleep(duration)))
    }
}
