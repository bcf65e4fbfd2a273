//! Waiting for real descriptors, with `poll` or `epoll_wait`.
//!
//! The thread asks the kernel with no time-out, and if nothing is ready waits in the simulation until it is worth
//! asking again.

use std::ptr;
use std::time::Duration;

use filch_driver::nanos;
use libc::{c_int, pollfd};

use super::trap::{Call, raw_call, untrapped};
use super::{disk, waits};
use crate::World;
use crate::decisions::Source;
use crate::threads::{Descriptors, Waker};

/// The real milliseconds that the world outside gets before a deadlock is reported. Shrinking a true deadlock
/// spends them in each of its runs, and so gives fewer. Both are guesses.
const OUTSIDERS_MILLIS: c_int = 3000;
const OUTSIDERS_MILLIS_IN_SHRINKING: c_int = 50;
const STEP_MILLIS: c_int = 10;

pub(super) fn poll(world: &World, call: &Call) -> Option<i64> {
    let (timeout_index, descriptors) = match call.number {
        libc::SYS_poll => {
            let (address, len) = (call.args[0] as usize, call.args[1] as u32 as usize);
            (2, Descriptors::List { address, len })
        }
        _ => (3, Descriptors::Epoll(call.args[0] as c_int)),
    };
    let millis = u64::try_from(call.args[timeout_index] as i32).ok();
    if millis == Some(0) || waits::is_alone(world) {
        return None;
    }
    let deadline = millis.map(|millis| world.network.elapsed() + Duration::from_millis(millis));
    let mut args = call.args;
    args[timeout_index] = 0;
    loop {
        // SAFETY: it is the program's own call, but for the time-out.
        let ready = unsafe { raw_call(call.number, args) };
        let left = deadline.map(|deadline| nanos(deadline.saturating_sub(world.network.elapsed())));
        if ready != 0 || left == Some(0) {
            return Some(ready);
        }
        waits::wait(world, Waker::Descriptors(descriptors), left)?;
    }
}

/// Has the waiting threads ask again, if this call may make a descriptor ready.
pub(super) fn note_call(world: &World, call: &Call) {
    let may_make_ready = match call.number {
        libc::SYS_write | libc::SYS_writev | libc::SYS_connect | libc::SYS_shutdown => true,
        libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => true,
        // Libraries read files once in a process, which must not set its first run apart from the others.
        libc::SYS_close => world.threads.is_in_use() && !disk::is_file(call.args[0] as c_int),
        _ => false,
    };
    if may_make_ready {
        wake_all(world);
    }
}

/// Ends the waits for descriptors if something that the simulation does not see, such as a child process, has made
/// one ready. The `last_chance` is before a deadlock is reported. Returns whether there were any.
pub(crate) fn wake_waits_for_ready_descriptors(world: &World, last_chance: bool) -> bool {
    let mut list = Vec::new();
    for descriptors in world.threads.awaited_descriptors() {
        match descriptors {
            // Polling the instance itself takes none of its events.
            Descriptors::Epoll(fd) => list.push(pollfd {
                fd,
                events: libc::POLLIN,
                revents: 0,
            }),
            Descriptors::List { address, len } => list.extend((0..len).map(|index| {
                let first = ptr::with_exposed_provenance::<pollfd>(address);
                // SAFETY: the kernel has read this list, and the call that was lent it does not return before
                // the executor, which is this thread, lets it.
                unsafe { first.add(index).read_unaligned() }
            })),
        }
    }
    if list.is_empty() {
        return false;
    }
    let plan = &world.plan;
    let millis = match plan.source {
        _ if !last_chance => 0,
        Source::Script(_) if !plan.explains => OUTSIDERS_MILLIS_IN_SHRINKING,
        _ => OUTSIDERS_MILLIS,
    };
    let is_ready = || {
        // In short waits, so that a signal neither ends the whole wait nor starts it again.
        (0..=millis / STEP_MILLIS).any(|step| {
            let millis = if step == 0 { 0 } else { STEP_MILLIS };
            // SAFETY: the pointer is to a list of the length that is given.
            unsafe { libc::poll(list.as_mut_ptr(), list.len() as _, millis) > 0 }
        })
    };
    untrapped(is_ready) && wake_all(world)
}

fn wake_all(world: &World) -> bool {
    let is_for_descriptors = |on: &Waker| matches!(on, Waker::Descriptors(_));
    world.threads.wake(usize::MAX, is_for_descriptors) > 0
}
