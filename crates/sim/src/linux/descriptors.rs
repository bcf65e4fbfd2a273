//! Waiting for real descriptors, with `poll` or `epoll_wait`.
//!
//! The thread asks the kernel with no time-out, and if nothing is ready waits in the simulation until it is worth
//! asking again.

use std::ptr;
use std::time::Duration;

use filch_driver::nanos;
use libc::{c_int, pollfd};

use super::children::{self, Children};
use super::trap::{Call, raw_call, untrapped};
use super::{disk, waits};
use crate::World;
use crate::decisions::Source;
use crate::run::Plan;
use crate::threads::wait::{Descriptors, Waker};

/// The real time that the world outside gets before a deadlock is reported. The runs that repeat and shrink a
/// failure would each spend it again, and so give less. Both are guesses.
const OUTSIDERS_TIME: Duration = Duration::from_secs(3);
const OUTSIDERS_TIME_AGAIN: Duration = Duration::from_millis(50);

/// Real time is spent in short waits, so that a signal neither ends the whole wait nor starts it again.
const STEP: Duration = Duration::from_millis(10);

pub(super) fn poll(world: &World, call: &Call) -> Option<i64> {
    let (timeout_index, descriptors) = match call.number {
        libc::SYS_poll => {
            let (address, len) = (call.args[0] as usize, call.args[1] as u32 as usize);
            (2, Descriptors::List { address, len })
        }
        _ => (3, Descriptors::Readable(call.args[0] as c_int)),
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

/// Waits in the simulation until `fd` can be read, or the run has ended. It gives up the turn at least once, so
/// that the order of a run does not depend on whether a child process has been quick.
pub(super) fn await_readable(world: &World, fd: c_int) {
    let on = Waker::Descriptors(Descriptors::Readable(fd));
    while waits::wait(world, on, None).is_some()
        && !is_any_ready(&mut [readable(fd)], Duration::ZERO)
    {}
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
            // Polling an epoll instance itself takes none of its events.
            Descriptors::Readable(fd) => list.push(readable(fd)),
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
    let is_ready = || match last_chance {
        true => {
            while children::state(world) == Children::AllRunning {
                if is_any_ready(&mut list, STEP) {
                    return true;
                }
            }
            is_any_ready(&mut list, outsiders_time(&world.plan))
        }
        false if children::state(world) == Children::None => {
            is_any_ready(&mut list, Duration::ZERO)
        }
        // The jump that the clock is about to make is first spent in earnest, or a time-out around a child would
        // fire at once.
        false => {
            let jump = world.network.time_to_next(world.threads.next_deadline());
            is_any_ready(&mut list, jump.unwrap_or_default())
        }
    };
    untrapped(is_ready) && wake_all(world)
}

fn outsiders_time(plan: &Plan) -> Duration {
    let is_shrinking = matches!(plan.source, Source::Script(_)) && !plan.explains;
    match is_shrinking || plan.repeats_deadlock {
        true => OUTSIDERS_TIME_AGAIN,
        false => OUTSIDERS_TIME,
    }
}

/// Waits for up to this much real time.
fn is_any_ready(list: &mut [pollfd], mut time: Duration) -> bool {
    loop {
        let step = time.min(STEP);
        let limit = libc::timespec {
            tv_sec: 0,
            tv_nsec: step.subsec_nanos().into(),
        };
        // SAFETY: the pointers are to a list of the length that is given, and to a live time. There is no mask.
        let ready = unsafe {
            libc::ppoll(
                list.as_mut_ptr(),
                list.len() as _,
                &raw const limit,
                ptr::null(),
            )
        };
        time -= step;
        if ready > 0 || time.is_zero() {
            return ready > 0;
        }
    }
}

fn readable(fd: c_int) -> pollfd {
    pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    }
}

fn wake_all(world: &World) -> bool {
    let is_for_descriptors = |on: &Waker| matches!(on, Waker::Descriptors(_));
    world.threads.wake(usize::MAX, is_for_descriptors) > 0
}
