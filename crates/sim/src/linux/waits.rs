//! The calls with which a thread waits. They end its turn, and their time-outs are on the virtual clock.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed, Ordering::SeqCst};
use std::time::Duration;

use filch_driver::{Nanos, nanos};
use libc::{clockid_t, timespec};

use super::trap::{self, Call, raw_call};
use super::{failure, spawn};
use crate::threads::THIS;
use crate::threads::wait::{Futex, Wait, Waker, Woke};
use crate::{Simulation, World, c_library, seed_process};

/// The real time for which a lock may be held by a thread outside the simulation, such as another test's.
const OUTSIDERS_TIME: Duration = Duration::from_millis(100);

/// What the locks of std and of the C library hold while they have waiters.
const CONTENDED: u32 = 2;

/// A thread that reads the clock this often with no wait is taken to spin until some time has passed, and
/// sleeps. The executor gets longer, since no task runs meanwhile. A yield counts as many readings.
const READINGS_OF_A_SPIN: u32 = 1000;
const READINGS_OF_A_SPIN_IN_A_POLL: u32 = 100_000;
const READINGS_PER_YIELD: u32 = 50;

/// The first such sleep, which doubles up to the longest.
const SPIN_SLEEPS: [Nanos; 2] = [10_000, 10_000_000];

thread_local! {
    /// The readings since this thread last waited, the sleep that a spin will get, and for the executor the poll
    /// that they are of.
    static SPIN: Cell<(u32, Nanos, u64)> = const { Cell::new((0, 0, 0)) };
}

/// Waits in the simulation. Returns `None` if the kernel has to do it.
pub(super) fn wait(world: &World, on: Waker, timeout: Option<Nanos>) -> Option<Woke> {
    let now = nanos(world.network.elapsed());
    let deadline = timeout
        .and_then(|it| now.checked_add(it))
        .filter(|it| *it < Nanos::MAX / 2);
    let wait = Wait { on, deadline };
    if timeout != Some(0) {
        SPIN.take();
    }
    let woke = match THIS.get() {
        Some(id) => {
            world.threads.begin_wait(id, wait, now);
            world.threads.await_turn(id, true)
        }
        // The other threads now run in real time, and their wakes go to the kernel.
        None if world.threads.is_released() => return None,
        None => {
            let simulation = Simulation::try_current().ok()?;
            let _untrap =
                scopeguard::guard(trap::set_trapped(true), |it| _ = trap::set_trapped(it));
            simulation.wait(wait, now)?
        }
    };
    if woke == Woke::Released {
        spawn::leave(world);
        return None;
    }
    c_library::set_elapsed(world.network.elapsed());
    Some(woke)
}

/// Lets the seed switch from this thread, which has just given another something to do. A poll is never switched.
pub(super) fn offer_turn(world: &World) {
    if THIS
        .get()
        .is_some_and(|id| world.threads.is_switched(id, &world.decisions))
    {
        wait(world, Waker::Nothing, Some(0));
    }
}

/// The same, from code that is making no system call.
pub(super) fn offer_turn_between_calls() {
    while_trapped(offer_turn);
}

/// Calls `body` as if to answer a call, unless it is the simulator's own code that is running.
fn while_trapped(body: impl FnOnce(&World)) {
    if let Some(world) = World::with(std::sync::Arc::clone).filter(|_| trap::is_trapped()) {
        trap::untrapped(|| body(&world));
    }
}

/// Whether the executor would wait for nothing but the world outside.
pub(super) fn is_alone(world: &World) -> bool {
    THIS.get().is_none()
        && !world.threads.has_others()
        && !filch_scheduler::is_blocking_in_simulation()
}

pub(super) fn futex(world: &World, call: &Call) -> Option<i64> {
    let (address, flags) = (call.args[0] as usize, call.args[1] as i32);
    let operation = flags & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
    if let libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET = operation {
        let most = (call.args[2] as u32).max(1) as usize;
        let woken = (world.threads).wake(
            most,
            |on| matches!(on, Waker::Futex(it) if it.address == address),
        );
        // Threads outside the simulation may wait there too.
        let outside = call.make();
        if woken == 0 {
            return Some(outside);
        }
        offer_turn(world);
        return Some((woken + outside.max(0) as usize).min(most) as i64);
    }
    let is_wait = matches!(operation, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET);
    if !is_wait || address == 0 || !address.is_multiple_of(4) {
        return None;
    }
    let futex = Futex {
        address,
        expected: call.args[2] as u32,
        is_shared: flags & libc::FUTEX_PRIVATE_FLAG == 0,
        is_plain: operation == libc::FUTEX_WAIT,
    };
    let clock = match flags & libc::FUTEX_CLOCK_REALTIME {
        0 => libc::CLOCK_MONOTONIC,
        _ => libc::CLOCK_REALTIME,
    };
    let timeout = match call.args[3] {
        0 => None,
        _ => Some(time_left(call, 3, (!futex.is_plain).then_some(clock))?),
    };
    if futex.is_plain {
        spawn::await_starting_threads(world);
    }
    if futex.is_shared {
        spawn::await_ended_threads(world);
    }
    if timeout.is_none() && !seed_process::is_in_one() {
        if is_alone(world) {
            return None;
        }
        // A panic's hook waits for other threads' backtraces, which take long.
        let tries = if std::thread::panicking() { 100 } else { 1 };
        if may_be_held_outside(&futex) && (0..tries).any(|_| wait_for_outsiders(&futex)) {
            return Some(0);
        }
    }
    if has_changed(&futex) {
        return failure(libc::EAGAIN);
    }
    match wait(world, Waker::Futex(futex), timeout)? {
        Woke::TimedOut => failure(libc::ETIMEDOUT),
        _ => Some(0),
    }
}

/// Whether it may be a lock that the whole process uses: one in a static, or one of the C library's.
fn may_be_held_outside(futex: &Futex) -> bool {
    unsafe extern "C" {
        static __ehdr_start: u8;
        static _end: u8;
    }
    let statics = (&raw const __ehdr_start).addr()..(&raw const _end).addr();
    statics.contains(&futex.address) || (futex.is_plain && futex.expected == CONTENDED)
}

/// Returns whether the wait is over. No turn has passed, so the run is the same as if it had not been needed.
fn wait_for_outsiders(futex: &Futex) -> bool {
    let limit = timespec {
        tv_sec: 0,
        tv_nsec: OUTSIDERS_TIME.subsec_nanos().into(),
    };
    let private = if futex.is_shared {
        0
    } else {
        libc::FUTEX_PRIVATE_FLAG
    };
    let (operation, limit) = (
        libc::FUTEX_WAIT | private,
        (&raw const limit).expose_provenance(),
    );
    let args = [
        futex.address as i64,
        operation.into(),
        futex.expected.into(),
        limit as i64,
        0,
        0,
    ];
    // SAFETY: the kernel only reads the word and the limit.
    let result = unsafe { raw_call(libc::SYS_futex, args) };
    Some(result) != failure(libc::ETIMEDOUT)
}

/// Only for the futex of a call that has not returned.
fn has_changed(futex: &Futex) -> bool {
    let word = std::ptr::with_exposed_provenance_mut(futex.address);
    // SAFETY: a thread is waiting on this word, so it is there, and it has been checked to be aligned.
    unsafe { AtomicU32::from_ptr(word) }.load(SeqCst) != futex.expected
}

/// Ends the waits for locks that a thread outside the simulation has let go of, whose wake went to the kernel.
/// The `last_chance` is before a deadlock is reported. Returns whether there were any.
pub(crate) fn wake_waits_that_outsiders_ended(world: &World, last_chance: bool) -> bool {
    let is_lock = |futex: &Futex| futex.expected == CONTENDED && may_be_held_outside(futex);
    // A repetition is spared the wait for what is more likely a thread that sleeps than one that wants a lock.
    let tries = |futex: &Futex| match last_chance && !seed_process::is_in_one() {
        true if is_lock(futex) => 10,
        true => u32::from(!world.plan.is_quiet),
        false => 0,
    };
    let waited = Cell::new(0);
    let has_ended = |on: &Waker| match on {
        Waker::Futex(futex) if futex.is_plain || is_lock(futex) => {
            while !has_changed(futex) && waited.get() < tries(futex) {
                std::thread::sleep(OUTSIDERS_TIME);
                waited.set(waited.get() + 1);
            }
            has_changed(futex)
        }
        _ => false,
    };
    world.threads.wake(usize::MAX, has_ended) > 0
}

pub(super) fn sleep(world: &World, call: &Call) -> Option<i64> {
    let time = match (call.number, call.args[1] as i32 & libc::TIMER_ABSTIME) {
        (libc::SYS_nanosleep, _) => time_left(call, 0, None),
        (_, 0) => time_left(call, 2, None),
        _ => time_left(call, 2, Some(call.args[0] as clockid_t)),
    };
    wait(world, Waker::Nothing, Some(time?)).map(|_| 0)
}

/// The time in argument `index`, or if that is a reading of `clock`, the time until then. `None` if it is invalid.
fn time_left(call: &Call, index: usize, clock: Option<clockid_t>) -> Option<Nanos> {
    let time = call.pointer::<timespec>(index);
    // SAFETY: the caller has lent the kernel this time to be read.
    let time = (!time.is_null()).then(|| unsafe { time.read_unaligned() })?;
    let subsec = u32::try_from(time.tv_nsec)
        .ok()
        .filter(|it| *it < 1_000_000_000)?;
    let time = Duration::new(time.tv_sec.try_into().ok()?, subsec);
    Some(nanos(time.saturating_sub(
        clock.map_or(Some(Duration::ZERO), c_library::now)?,
    )))
}

pub(super) fn yield_turn(world: &World) -> Option<i64> {
    if is_alone(world) {
        return None;
    }
    if !sleep_if_spinning(world, READINGS_PER_YIELD) {
        wait(world, Waker::Nothing, Some(0))?;
    }
    Some(0)
}

/// The clock stands still while a thread runs, so one that waits by reading it would never get on.
pub(crate) fn note_clock_reading() {
    while_trapped(|world| _ = sleep_if_spinning(world, 1));
}

/// A thread that polls a channel or a lock in a loop makes no system call, and would keep its turn for ever.
/// An operation that gets on takes a unit of the budget, so such a loop leaves the number of `units` as it is.
pub(super) fn note_operation(units: i64) {
    thread_local!(static UNITS: Cell<i64> = const { Cell::new(0) });
    if UNITS.replace(units) == units {
        while_trapped(|world| _ = sleep_if_spinning(world, 1));
    }
}

fn sleep_if_spinning(world: &World, more: u32) -> bool {
    let poll = || {
        THIS.get()
            .map_or_else(|| world.own_polls.load(Relaxed), |_| 0)
    };
    let (readings, last_sleep, _) = Some(SPIN.get())
        .filter(|it| it.2 == poll())
        .unwrap_or_default();
    let is_patient = THIS.get().is_none() && last_sleep == 0 && more == 1;
    if readings
        < if is_patient {
            READINGS_OF_A_SPIN_IN_A_POLL
        } else {
            READINGS_OF_A_SPIN
        }
    {
        SPIN.set((readings + more, last_sleep, poll()));
        return false;
    }
    let sleep = (2 * last_sleep).clamp(SPIN_SLEEPS[0], SPIN_SLEEPS[1]);
    wait(world, Waker::Nothing, Some(sleep));
    SPIN.set((0, sleep, poll()));
    true
}
