//! Making, inspecting and stopping runtimes.
//!
//! A runtime polls tasks, and wakes them when their timers and sockets are ready. Most programs get
//! one from `#[filch::main]`, and need nothing from this module.
//!
//! | To | Use |
//! |---|---|
//! | run a few tasks from code that is not async | [`spawn`](crate::spawn) and [`block_on`](crate::block_on) alone: a default runtime starts when it is needed |
//! | own a pool of worker threads, and decide when it stops | [`Runtime`] |
//! | run tasks that are not `Send`, on this thread | [`LocalRuntime`] |
//! | choose the number of threads, their names or hooks | [`Builder`] |
//! | spawn on a runtime from another thread | [`Handle`] |
//! | run tasks that borrow local variables | [`Runtime::scope`] |
//! | see what the tasks are doing | [`Handle::dump`] and [`Handle::metrics`] |
//!
//! # Examples
//!
//! A pool of two workers, with a hook that runs on each of its threads:
//!
//! ```
//! use std::cell::Cell;
//!
//! thread_local!(static IS_PREPARED: Cell<bool> = const { Cell::new(false) });
//!
//! let runtime = filch::runtime::Builder::new()
//!     .worker_threads(2)
//!     .on_thread_start(|| IS_PREPARED.set(true))
//!     .build()?;
//! assert_eq!(runtime.metrics().num_workers(), 2);
//! assert!(runtime.spawn(async { IS_PREPARED.get() }).join()?);
//! # std::io::Result::Ok(())
//! ```
//!
//! A runtime without workers, whose tasks run on the thread that calls `block_on`:
//!
//! ```
//! let runtime = filch::runtime::Builder::new_current_thread().build()?;
//! let task = runtime.spawn(async { std::thread::current().id() });
//! assert!(!task.is_finished());
//! assert_eq!(runtime.block_on(task)?, std::thread::current().id());
//! # std::io::Result::Ok(())
//! ```
//!
//! A bad setting is an error:
//!
//! ```
//! let refused = filch::runtime::Builder::new().worker_threads(0).build();
//! assert_eq!(refused.unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
//! ```
//!
//! # What the scheduler promises
//!
//! - A task that is woken is polled again, unless it has ended. That poll sees all that was done
//!   before the wake.
//! - A future is never polled on two threads at once. It and its output are each dropped exactly
//!   once, even at shutdown. The future is dropped with its runtime current.
//! - A worker that is stuck in a long poll does not strand its ready tasks, due timers or ready
//!   sockets. On Linux an idle worker takes them over after about 2 ms, or 6 ms the first time
//!   in a pool that is nearly idle. A busy worker takes up to 8 of its own polls longer to do so.
//! - If every worker is stuck, a [standby thread](Builder::standby_threads) takes over, as a rule
//!   within a millisecond. A pool of one worker has none by default.
//! - On a pool, a task that is woken by a timer, a socket or another thread goes ahead of tasks that
//!   compute for long. It waits for them for about 100 µs, or until the poll that is under way ends.
//!   It also goes ahead of a burst, which is a large batch of tasks that were spawned at once.
//! - Tasks that compute for long, and new ones, still get at least a ninth of the time.
//! - The tasks of a burst are started about as fast as those already started finish.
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
///
/// # Examples
///
/// ```
/// use filch::net::TcpListener;
/// use filch::runtime::Runtime;
///
/// let runtime = Runtime::new()?;
/// let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
/// drop(runtime);
///
/// let error = filch::block_on(listener.accept()).unwrap_err();
/// assert!(filch::runtime::is_rt_shutdown_err(&error));
/// # std::io::Result::Ok(())
/// ```
pub fn is_rt_shutdown_err(error: &std::io::Error) -> bool {
    #[cfg(feature = "__driver")]
    return filch_driver::is_shut_down_error(error);
    #[cfg(not(feature = "__driver"))]
    {
        let _ = error;
        false
    }
}
