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
//! - While another worker is idle or still returning from its polls, a task, timer or socket waits
//!   about 2 ms at most for a worker that is stuck in a poll.
//! - Tasks of one priority are served oldest first, except that a task which was just spawned or woken
//!   by another may run straight after it.
//! - A runtime that has been idle for 100 ms makes no system calls.

mod builder;
mod handle;
mod local;
mod pool;
mod scope;

mod dump;
mod metrics;
mod stall;

pub(crate) mod context;
#[cfg(any(feature = "time", feature = "io"))]
pub(crate) mod driver;
#[cfg(feature = "tokio-context")]
mod tokio_context;

pub use builder::Builder;
pub use dump::{Dump, TaskInfo, TaskState};
pub use handle::{EnterGuard, Handle, RuntimeFlavor, TryCurrentError};
pub use local::{LocalOptions, LocalRuntime};
pub use metrics::RuntimeMetrics;
pub use pool::Runtime;
pub use scope::{Scope, ScopedJoinHandle};
pub use stall::Stall;
