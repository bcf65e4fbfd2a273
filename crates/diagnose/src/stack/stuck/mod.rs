//! The stack of another thread, on Linux.
//!
//! A stuck thread may be anywhere: in the allocator, the unwinder or the loader, with their locks held.
//! So it never unwinds itself. A signal has it [`copy`] its registers and stack with system calls alone,
//! and it goes on. The thread that asked then [`unwind`]s the copy.

mod copy;
mod request;
mod unwind;

use super::Stack;

/// The system's id of this thread.
pub(super) fn this_thread() -> u32 {
    // SAFETY: it takes no arguments, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Where `thread` is now, if it answers.
pub(super) fn capture_thread(thread: u32) -> Option<Stack> {
    let copy = copy::take(thread)?;
    Some(Stack::new(vec![unwind::trace(&copy)], true))
}
