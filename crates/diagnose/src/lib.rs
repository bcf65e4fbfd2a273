//! Dumps, stall reports, stacks, timelines and the attach socket for filch. **Internal: depend on `filch` instead.**
//!
//! The scheduler and the tasks only publish what they do. This crate reads that, and makes reports of it.
//! Its types are part of filch's public API, so what only the runtime needs is in functions.

#[cfg(unix)]
pub mod attach;
mod dump;
pub mod stall;
pub mod timeline;

pub mod endpoints;
#[cfg_attr(not(feature = "stacks"), path = "no_stack.rs")]
mod stack;

mod settings;
#[cfg(unix)]
mod signal;
mod text;

#[cfg(feature = "stacks")]
pub use dump::dump_with_stacks;
pub use dump::{Dump, TaskInfo, TaskKind, TaskState, Wait, WaitKind, dump, title};
pub use settings::start_runtime;
#[cfg(feature = "taskdump")]
pub use stack::Stack;
#[cfg(feature = "taskdump")]
pub use stack::awaited::{Backtrace, BacktraceFrame, BacktraceSymbol, awaitable_dump};
#[cfg(feature = "taskdump")]
pub use stack::by_hand::{Root, TraceMeta, trace_with};
