//! Threads and disks: the system calls of a simulation's threads are trapped, and some are answered here.
//!
//! | File | Job |
//! |---|---|
//! | `trap.rs` | turns each call into a [`Call`], whether the C library makes it or the program itself |
//! | `spawn.rs` | makes the threads that are started in a simulation part of it |
//! | `waits.rs` | futexes, sleeps and polls, which end a thread's turn |
//! | `disk/` | calls that change files |

mod disk;
mod spawn;
mod trap;
mod waits;

use std::cell::Cell;
use std::sync::Arc;

pub use self::disk::Disk;
pub(crate) use self::spawn::start_job;
use self::trap::Call;
pub(crate) use self::trap::{trap_this_thread, untrapped};
pub(crate) use self::waits::{note_clock_reading, wake_waits_that_outsiders_ended};
use crate::threads::Waker;
use crate::world::IS_DEAD;
use crate::{World, c_library};

pub(crate) const WHY_NOT: &str = "it needs the kernel's syscall user dispatch, which came with Linux 5.11, \
    and which emulators such as qemu and gVisor lack";

thread_local! {
    /// Whether the run that this thread was part of has ended, and had disks.
    static HAS_OUTLIVED_DISKS: Cell<bool> = const { Cell::new(false) };
}

/// The result of a call, or `None` if the kernel is to answer it.
fn answer(call: &Call) -> Option<i64> {
    let Some(world) = World::with(Arc::clone) else {
        // A thread that has outlived its run must not bring back a folder that has been removed.
        return (IS_DEAD.get() || HAS_OUTLIVED_DISKS.get()).then(|| disk::refuse_change(call))?;
    };
    match call.number {
        libc::SYS_futex => waits::futex(&world, call),
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => waits::sleep(&world, call),
        libc::SYS_sched_yield => waits::yield_turn(&world),
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => waits::poll(&world, call, 3),
        libc::SYS_poll => waits::poll(&world, call, 2),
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
        number => {
            if number == libc::SYS_write {
                world
                    .threads
                    .wake(usize::MAX, |on| *on == Waker::Descriptor);
            }
            disk::answer(&world, call)
        }
    }
}

fn failure(errno: i32) -> Option<i64> {
    Some(-i64::from(errno))
}
