//! Tokio's names for the parts of a [`Dump`].
//!
//! # Examples
//!
//! ```
//! let runtime = filch::runtime::Builder::new_current_thread().build()?;
//! runtime.block_on(async {
//!     for task in runtime.handle().dump().await.tasks().iter() {
//!         println!("task {}:\n{}", task.id(), task.trace());
//!     }
//! });
//! # Ok::<(), std::io::Error>(())
//! ```

pub use filch_diagnose::{
    Backtrace, BacktraceFrame, BacktraceSymbol, Dump, Stack as Trace, TaskInfo as Task,
};

/// What [`Dump::tasks`] gives.
pub type Tasks = [Task];
