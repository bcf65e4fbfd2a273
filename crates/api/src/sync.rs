//! Channels, locks and other ways for tasks to wait for each other.
//!
//! Waiting on one of these suspends the task and leaves its thread free for others. They work on any
//! executor. On filch most operations also count against the task's *budget*, the number of operations
//! that it may complete before it has to yield. So a loop over a channel that is never empty still lets
//! other tasks run.
//!
//! # Passing messages
//!
//! | To | Use | If the receiver is slow |
//! |---|---|---|
//! | send jobs or events to one task | [`mpsc::channel`] | senders wait |
//! | do the same from code that cannot wait, such as a destructor | [`mpsc::unbounded_channel`] | memory grows |
//! | send one result or reply | [`oneshot`] | the message is kept for it |
//! | give every message to each of several tasks | [`broadcast`] | it misses the oldest, and is told |
//! | publish a current state, such as settings | [`watch`] | it sees only the latest |
//!
//! A common design gives some state to one task. Others send it requests over `mpsc`, and each request
//! carries a `oneshot` sender for the reply. The state then needs no lock:
//!
//! ```
//! use std::collections::HashMap;
//!
//! use filch::sync::{mpsc, oneshot};
//!
//! # filch::block_on(async {
//! let (requests, mut inbox) = mpsc::channel::<(&str, oneshot::Sender<usize>)>(16);
//! filch::spawn(async move {
//!     let mut ids = HashMap::new();
//!     while let Some((name, reply)) = inbox.recv().await {
//!         let unused = ids.len();
//!         // The caller may have stopped waiting, which is no error here.
//!         _ = reply.send(*ids.entry(name).or_insert(unused));
//!     }
//! });
//!
//! let mut ids = Vec::new();
//! for name in ["oak", "elm", "oak"] {
//!     let (reply, answer) = oneshot::channel();
//!     requests.send((name, reply)).await?;
//!     ids.push(answer.await?);
//! }
//! assert_eq!(ids, [0, 1, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Sharing state
//!
//! | To | Use |
//! |---|---|
//! | change a value briefly, with no `.await` meanwhile | [`std::sync::Mutex`] |
//! | keep a value to one task across an `.await` | [`Mutex`] |
//! | do the same, but let readers share it | [`RwLock`] |
//! | limit how many tasks do something at once | [`Semaphore`] |
//! | wake a task, with no data | [`Notify`] |
//! | compute a value on first use | [`OnceCell`] |
//! | wait for a value that another task sets once | [`SetOnce`] |
//! | have a group of tasks wait until all have arrived | [`Barrier`] |
//!
//! # Cancelling
//!
//! A future is cancelled by dropping it, as a time-out does, and as `select!` does to the branches that
//! lose. The *Cancel safety* section of each method says what is lost then. In short, receiving loses
//! no message, a cancelled `send` drops its message, and a wait for a lock loses its place in the
//! queue.
//!
//! ```
//! use std::time::Duration;
//!
//! use filch::sync::mpsc;
//! use filch::time::timeout;
//!
//! # filch::block_on(async {
//! let (sender, mut receiver) = mpsc::channel(1);
//! assert!(timeout(Duration::from_millis(1), receiver.recv()).await.is_err());
//!
//! // The cancelled `recv` does not swallow the next message.
//! sender.send("late").await?;
//! assert_eq!(receiver.recv().await, Some("late"));
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Synchronous code
//!
//! Methods that are not async, such as `try_send` and the `send` of every channel but the bounded
//! `mpsc`, can be called from any thread. The `blocking_*` methods put the calling thread to sleep in
//! place of an `.await`. They are meant for ordinary threads and `spawn_blocking`. A task on a
//! multi-threaded runtime may call them too, and another thread then takes over its worker's other
//! tasks. On a runtime of one thread they panic.
//!
//! ```
//! use filch::sync::mpsc;
//!
//! let (samples, mut inbox) = mpsc::channel(2);
//! let total = filch::spawn(async move {
//!     let mut total = 0;
//!     while let Some(sample) = inbox.recv().await {
//!         total += sample;
//!     }
//!     total
//! });
//!
//! // This is an ordinary thread.
//! for sample in 1..=10 {
//!     samples.blocking_send(sample)?;
//! }
//! drop(samples);
//! assert_eq!(total.join()?, 55);
//! # Ok::<(), Box<dyn std::error::Error>>(())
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
/// Prefer the bounded [`channel`](mpsc::channel). When it is full its senders wait, in order of
/// arrival, so a slow receiver slows its producers down. An
/// [`unbounded_channel`](mpsc::unbounded_channel) never makes them wait. It suits code that cannot
/// wait, provided that something else limits the number of messages.
///
/// When the last sender is dropped, the receiver gets the remaining messages and then `None`. When the
/// receiver is dropped, sending fails, and unread messages are dropped. To lose none,
/// [`close`](mpsc::Receiver::close) the receiver and read until `None`.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// # filch::block_on(async {
/// let (lengths, mut receiver) = mpsc::channel(2);
/// for word in ["heron", "owl", "kestrel"] {
///     let lengths = lengths.clone();
///     filch::spawn(async move { lengths.send(word.len()).await });
/// }
/// // While this sender exists, the loop below cannot end.
/// drop(lengths);
///
/// let mut letters = 0;
/// while let Some(length) = receiver.recv().await {
///     letters += length;
/// }
/// assert_eq!(letters, 15);
/// # });
/// ```
pub mod mpsc {
    pub use filch_sync::mpsc::*;

    /// Makes a channel that holds up to `buffer` messages.
    ///
    /// Memory is allocated as messages arrive, so a large limit costs nothing until it is used.
    ///
    /// # Panics
    ///
    /// If `buffer` is zero, or above [`Semaphore::MAX_PERMITS`](super::Semaphore::MAX_PERMITS).
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = mpsc::channel(1);
    /// sender.send('a').await?;
    /// assert!(sender.try_send('b').is_err());
    ///
    /// // Receiving makes room.
    /// assert_eq!(receiver.recv().await, Some('a'));
    /// assert!(sender.try_send('b').is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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
