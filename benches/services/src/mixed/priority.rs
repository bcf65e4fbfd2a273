//! The kernel's scheduling policies. On Linux each thread has its own, which new threads and
//! processes inherit.

use std::{io, panic, thread};

/// Runs `work` on a new thread, at real-time priority if that is permitted. It must start no process.
pub(super) fn in_real_time<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let raised = || {
        _ = set(libc::SCHED_FIFO, 1);
        work()
    };
    thread::scope(|scope| scope.spawn(raised).join())
        .unwrap_or_else(|why| panic::resume_unwind(why))
}

pub(super) fn is_real_time() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sched_getscheduler(0) == libc::SCHED_FIFO }
}

/// From now on, this thread gives way to any ordinary one.
pub(super) fn become_idle() -> io::Result<()> {
    set(libc::SCHED_IDLE, 0)
}

fn set(policy: libc::c_int, priority: libc::c_int) -> io::Result<()> {
    // SAFETY: the struct holds only integers.
    let mut parameters: libc::sched_param = unsafe { std::mem::zeroed() };
    parameters.sched_priority = priority;
    // SAFETY: the pointer is valid for the call.
    match unsafe { libc::sched_setscheduler(0, policy, &parameters) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
