//! Threads and disks: the system calls of a simulation's threads are trapped, and some are answered here.
//!
//! | File | Job |
//! |---|---|
//! | `trap.rs` | turns each call into a [`Call`], whether the C library makes it or the program itself |
//! | `spawn.rs` | makes the threads that are started in a simulation part of it |
//! | `waits.rs` | futexes and sleeps, which end a thread's turn |
//! | `descriptors.rs` | `poll` and `epoll_wait`, which do too |
//! | `children.rs` | waits for a child process, and for what it writes |
//! | `disk/` | calls that change files |

mod children;
mod descriptors;
mod disk;
mod spawn;
mod trap;
mod waits;

use std::sync::Arc;

pub(crate) use self::descriptors::wake_waits_for_ready_descriptors;
pub use self::disk::Disk;
pub(crate) use self::spawn::start_job;
use self::trap::Call;
pub(crate) use self::trap::{trap_this_thread, untrapped};
pub(crate) use self::waits::{note_clock_reading, wake_waits_that_outsiders_ended};
use crate::{World, c_library};

pub(crate) const WHY_NOT: &str = "it needs the kernel's syscall user dispatch, which came with Linux 5.11, \
    and which emulators such as qemu and gVisor lack";

/// The result of a call, or `None` if the kernel is to answer it.
fn answer(call: &Call) -> Option<i64> {
    let Some(world) = World::with(Arc::clone) else {
        return disk::outlived::answer(call);
    };
    match call.number {
        libc::SYS_futex => waits::futex(&world, call),
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => waits::sleep(&world, call),
        libc::SYS_sched_yield => waits::yield_turn(&world),
        libc::SYS_poll | libc::SYS_epoll_wait | libc::SYS_epoll_pwait => {
            descriptors::poll(&world, call)
        }
        libc::SYS_wait4 => children::wait(&world, call),
        libc::SYS_read | libc::SYS_readv if children::await_input(&world, call) => None,
        libc::SYS_exit => spawn::end_thread(world),
        // These would act behind the simulation's back. Programs do without them, as they do in a sandbox.
        libc::SYS_timerfd_create
        | libc::SYS_io_uring_setup
        | libc::SYS_io_setup
        | libc::SYS_openat2 => failure(libc::ENOSYS),
        libc::SYS_getrandom if call.args[0] != 0 => {
            // SAFETY: the caller has lent the kernel this buffer to be written.
            Some(unsafe { c_library::getrandom(call.pointer(0), call.args[1] as usize, 0) } as i64)
        }
        _ => {
            descriptors::note_call(&world, call);
            disk::answer(&world, call)
        }
    }
}

fn failure(errno: i32) -> Option<i64> {
    Some(-i64::from(errno))
}
