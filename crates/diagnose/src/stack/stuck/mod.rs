//! The stack of another thread, on Linux.
//!
//! A stuck thread may be anywhere: in the allocator, the unwinder or the loader, with their locks held.
//! So it never unwinds itself. A signal has it [`copy`] its registers and stack with system calls alone,
//! and it goes on. The thread that asked then [`unwind`]s the copy.

mod copy;
mod request;
mod unwind;

use std::time::Instant;

use super::Trace;

/// The system's id of this thread.
fn this_thread() -> u32 {
    // SAFETY: it takes no arguments, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Where `thread` is now, if it answers soon, and by the `deadline`.
pub(super) fn trace_thread(thread: u32, deadline: Option<Instant>) -> Option<Trace> {
    Some(unwind::trace(&copy::take(thread, deadline)?))
}
