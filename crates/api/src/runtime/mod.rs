//! Making, inspecting and stopping runtimes.
//!
//! A [`Runtime`] is a fixed pool of workers. A [`LocalRuntime`] runs tasks on the calling thread, so
//! they need not be `Send`. A [`Builder`] configures either, and a [`Handle`] reaches either from any
//! thread.
//!
//! # What the scheduler promises
//!
//! - Every wake happens before a later poll, unless the task has ended.
//! - A future is never polled on two threads at once. It and its output are dropped once, shutdown
//!   included, and the future inside its runtime.
//! - A ready task, due timer or ready socket waits about 2 ms for a worker that is stuck in a poll if
//!   another is idle, and at most 8 of that one's polls more if it is busy. The figure is Linux's.
//! - If every worker is stuck, a [standby thread](Builder::standby_threads) takes over, as a rule within
//!   a millisecond. A pool of one worker has none by default.
//! - On a pool, a task that a timer, a socket or another thread wakes waits for about 100 µs, or one poll, of
//!   tasks that compute, and does not wait for a burst. Heavy and new tasks keep a ninth of the time.
//! - A burst of tasks is let in about as fast as it is finished.
//! - A runtime that has been idle for 100 ms makes no system calls.

pub(crate) mod block_on;
mod builder;
#[cfg(feature = "taskdump")]
pub mod dump;
pub mod event_loop;
mod handle;
mod id;
mod local;
mod pool;
mod scope;

mod metrics;
#[cfg_attr(not(feature = "stacks"), path = "no_stacks.rs")]
mod stacks;

pub(crate) mod context;
#[cfg(any(feature = "time", feature = "fs", feature = "net", feature = "process"))]
pub(crate) mod driver;

pub use builder::{Builder, RngSeed, UnhandledPanic};
pub use filch_diagnose::stall::Stall;
pub use filch_diagnose::{Dump, TaskInfo, TaskKind, TaskState, Wait, WaitKind};
pub use filch_scheduler::instruments::TaskMeta;
pub use handle::{EnterGuard, Handle, RuntimeFlavor, TryCurrentError};
pub use id::Id;
pub use local::{LocalOptions, LocalRuntime};
pub use metrics::{
    HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram,
    LogHistogramBuilder, RuntimeMetrics,
};
pub use pool::Runtime;
pub use scope::{Scope, ScopedJoinHandle};

/// The index of the calling thread among its runtime's workers, or `None` if it is not one of them.
///
/// The thread that is running the tasks of a [`LocalRuntime`] or a current-thread runtime is worker 0. A task
/// may be on another worker after each `.await`. A standby thread, or one that stands in for a blocked worker, has
/// the index of some worker, so two tasks can see the same index at once.
///
/// # Examples
///
/// ```
/// use filch::runtime::{Builder, worker_index};
///
/// let runtime = Builder::new().worker_threads(1).build()?;
/// assert_eq!(runtime.spawn(async { worker_index() }).join()?, Some(0));
/// assert_eq!(worker_index(), None);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn worker_index() -> Option<usize> {
    filch_scheduler::context::worker_index()
}

/// Whether `error` comes from using a socket or the like whose runtime has shut down.
pub fn is_rt_shutdown_err(error: &std::io::Error) -> bool {
    #[cfg(feature = "__driver")]
    return filch_driver::is_shut_down_error(error);
    #[cfg(not(feature = "__driver"))]
    {
        let _ = error;
        false
    }
}
