//! Tokio's names for the parts of a [`Dump`], and the means to trace one future by hand.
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
//!
//! Where one future waits:
//!
//! ```
//! use std::task::Poll;
//!
//! use filch::runtime::dump::Trace;
//!
//! filch::block_on(async {
//!     let mut future = std::pin::pin!(Trace::root(filch::task::yield_now()));
//!     let capture = std::future::poll_fn(|cx| Poll::Ready(Trace::capture(|| future.as_mut().poll(cx))));
//!     let (polled, trace) = capture.await;
//!     assert!(polled.is_pending());
//!     assert_eq!(trace.resolve_backtraces().len(), 1);
//!     future.await;
//! });
//! ```

pub use filch_diagnose::{
    Backtrace, BacktraceFrame, BacktraceSymbol, Dump, Root, Stack as Trace, TaskInfo as Task,
    TraceMeta, trace_with,
};

/// What [`Dump::tasks`] gives.
pub type Tasks = [Task];
