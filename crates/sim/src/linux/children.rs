//! Child processes that a simulation's threads start, as with `std::process::Command`.
//!
//! A child is not simulated, and takes real time. A thread that waits for its end or its output lets others run,
//! and `descriptors.rs` keeps the virtual clock from outrunning the real one meanwhile.

use std::mem;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;

use libc::c_int;

use super::trap::{Call, raw_call};
use super::{descriptors, disk, waits};
use crate::World;

/// The state of the children that have not been reaped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Children {
    None,
    AllRunning,
    SomeHaveEnded,
}

/// In a run that has started none there are none, whatever other tests of this process have started.
pub(super) fn state(world: &World) -> Children {
    if !world.has_started_process.load(Relaxed) {
        return Children::None;
    }
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeroes are a valid `siginfo_t`, the pointer is to a live one, and the call sets the field that is read.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        match libc::waitid(libc::P_ALL, 0, &raw mut info, options) {
            0 if info.si_pid() == 0 => Children::AllRunning,
            0 => Children::SomeHaveEnded,
            _ => Children::None,
        }
    }
}

/// Notes a call that starts a process. The calls of `pthread_create` are not trapped, so they do not come here.
pub(super) fn note_call(call: &Call) {
    if let libc::SYS_clone | libc::SYS_clone3 | libc::SYS_fork | libc::SYS_vfork = call.number {
        World::with(|world| world.has_started_process.store(true, Relaxed));
    }
}

/// Waits in the simulation until the child of a plain `wait4` has ended, and leaves reaping it to the kernel.
pub(super) fn wait(world: &World, call: &Call) -> Option<i64> {
    let (child, options) = (call.args[0] as c_int, call.args[2] as c_int);
    if options == 0 && state(world) != Children::None && !waits::is_alone(world) {
        // SAFETY: it takes no pointer.
        let opened = unsafe { raw_call(libc::SYS_pidfd_open, [child.into(), 0, 0, 0, 0, 0]) };
        // SAFETY: a descriptor that comes back is new, and so ours to own.
        let end = (opened >= 0).then(|| unsafe { OwnedFd::from_raw_fd(opened as c_int) })?;
        descriptors::await_readable(world, end.as_raw_fd());
    }
    None
}

/// If the call is a read that may block until a child writes, waits in the simulation until it would not, and
/// returns true.
pub(super) fn await_input(world: &World, call: &Call) -> bool {
    let descriptor = call.args[0] as c_int;
    let blocks = || {
        // SAFETY: it takes no pointer.
        let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFL) };
        flags >= 0 && flags & libc::O_NONBLOCK == 0 && flags & libc::O_ACCMODE != libc::O_WRONLY
    };
    let may_wait = call.args[2] != 0
        && state(world) != Children::None
        && !waits::is_alone(world)
        && !disk::is_file(descriptor)
        && blocks();
    if may_wait {
        descriptors::await_readable(world, descriptor);
    }
    may_wait
}
