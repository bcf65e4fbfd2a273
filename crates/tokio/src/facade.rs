//! All in which the drop-in differs from `filch`. `crates/api/src/facade.rs` has the same names.

#[cfg(unix)]
mod async_fd;

/// Whether `Builder::new_current_thread` runs tasks in `block_on`, rather than on a pool of one.
pub(crate) const CURRENT_THREAD_IS_LOCAL: bool = true;

/// The environment variables for the number of workers. The first that is set counts.
pub(crate) const WORKER_VARIABLES: &[&str] = &["FILCH_WORKER_THREADS", "TOKIO_WORKER_THREADS"];

/// What a sleep too long to count stands for outside a simulation, if not for never. A paused clock gets there.
pub(crate) const LONGEST_SLEEP: Option<std::time::Duration> =
    Some(std::time::Duration::from_hours(30 * 365 * 24));

/// The IO traits and their utilities.
pub(crate) mod io {
    #[allow(deprecated, reason = "whoever calls it gets the warning")]
    pub use filch_io::simplex;
    pub use filch_io::{
        AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt,
        AsyncWrite, AsyncWriteExt, BufReader, BufStream, BufWriter, Chain, DuplexStream, Empty,
        Join, Lines, ReadBuf, ReadHalf, Repeat, SimplexStream, Sink, Split, Take, WriteHalf, copy,
        copy_bidirectional, copy_bidirectional_with_sizes, copy_buf, duplex, empty, join, repeat,
        sink, split,
    };
}

pub(crate) mod macros {
    pub use filch_io::{join_futures as join, pin_variables as pin, try_join_futures as try_join};
    pub use filch_macros::{drop_in_main as main, drop_in_test as test};

    /// The channels charge the budget themselves.
    pub(crate) const SELECT_SPENDS_BUDGET: bool = false;
}

/// Channels, locks and other ways for tasks to wait for each other.
///
/// They work on any executor. On filch they spend the task's budget, and their `blocking_*` methods
/// act in a task as [`block_on`](crate::block_on) does.
pub mod sync {
    pub use filch_sync::{
        AcquireError, Barrier, BarrierWaitResult, MappedMutexGuard, Mutex, MutexGuard, Notify,
        OnceCell, OwnedMappedMutexGuard, OwnedMutexGuard, OwnedRwLockMappedWriteGuard,
        OwnedRwLockReadGuard, OwnedRwLockWriteGuard, OwnedSemaphorePermit, RwLock,
        RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit,
        SetError, SetOnce, SetOnceError, TryAcquireError, TryLockError, broadcast, futures,
        oneshot, watch,
    };

    /// Queues with many senders and one receiver.
    pub mod mpsc {
        pub use filch_sync::mpsc::*;

        const _: () = assert!(
            size_of::<crate::time::Sleep>() <= size_of::<filch_sync::internal::SleepRoom>()
        );

        /// Makes a channel whose senders wait while it holds `buffer` messages.
        ///
        /// # Panics
        ///
        /// If `buffer` is zero, or above [`Semaphore::MAX_PERMITS`](super::Semaphore::MAX_PERMITS).
        #[track_caller]
        pub fn channel<T>(buffer: usize) -> (Sender<T>, Receiver<T>) {
            // `send_timeout` needs a timer, and that crate has none.
            filch_sync::internal::channel_with_timer(buffer, |duration| {
                filch_sync::internal::smallbox!(crate::time::sleep(duration))
            })
        }
    }
}

impl crate::runtime::Builder {
    /// Has no effect, and starts no thread: what libraries know as Tokio is this runtime already.
    pub fn tokio_context(&mut self, _enabled: bool) -> &mut Self {
        self
    }
}
