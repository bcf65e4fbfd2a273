//! The scheduler's clock. In its unit tests it moves only by hand, and under loom it stands still, since
//! a model must behave the same on every run.

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod stopped;

use std::cell::Cell;
use std::sync::{LazyLock, OnceLock};
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use std::time::Instant;

use filch_core::waits::{self, Uptime};

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use self::stopped::Instant;
use crate::tuning::CYCLES_PER_CLOCK_READ;

/// The time on the clock that waits and ages are measured by.
pub fn coarse_now() -> Uptime {
    coarse(now())
}

/// Has the waits that begin on this thread count from `now`, so that they need not read a clock.
#[inline]
pub(crate) fn publish(now: Instant) {
    waits::set_time(coarse(now));
}

fn coarse(time: Instant) -> Uptime {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    let origin = *ORIGIN.get_or_init(|| time);
    Uptime(time.saturating_duration_since(origin).as_millis() as u64)
}

#[cfg(not(test))]
#[inline]
pub(crate) fn now() -> Instant {
    Instant::now()
}

#[cfg(test)]
pub(crate) fn now() -> Instant {
    *START + ELAPSED.get()
}

#[cfg(test)]
thread_local!(static ELAPSED: Cell<std::time::Duration> = Default::default());

/// Moves this thread's clock.
#[cfg(all(test, not(filch_loom)))]
pub(crate) fn advance(by: std::time::Duration) {
    ELAPSED.set(ELAPSED.get() + by);
}

/// The time, as it was at most a few dozen microseconds ago.
///
/// On x86-64 the cycle counter tells, at a third of the price, that the clock need not be read again.
#[inline(always)]
pub(crate) fn recent() -> Instant {
    thread_local!(static LAST: Cell<Option<(u64, Instant)>> = const { Cell::new(None) });
    #[inline(never)]
    fn read(cycle: u64) -> Instant {
        let time = now();
        if !is_simulated() {
            LAST.set(Some((cycle, time)));
        }
        time
    }
    match (cycle(), LAST.get()) {
        (Some(cycle), Some((then, time))) if cycle.wrapping_sub(then) < CYCLES_PER_CLOCK_READ => {
            time
        }
        (Some(cycle), _) => read(cycle),
        (None, _) => now(),
    }
}

/// Whether this thread belongs to a simulation. Its clock then jumps, however few cycles have passed, and no other
/// thread runs while it spins.
#[inline]
pub(crate) fn is_simulated() -> bool {
    cfg!(feature = "sim") && filch_core::budget::refusal_is_switch()
}

/// About when the process first asked.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A time that fits in an atomic.
pub(crate) fn nanos_since_start(time: Instant) -> u64 {
    time.saturating_duration_since(*START).as_nanos() as u64
}

/// The processor's cycle counter, where it can be read.
#[inline]
pub(crate) fn cycle() -> Option<u64> {
    #[cfg(all(target_arch = "x86_64", not(any(test, miri))))]
    // SAFETY: every x86-64 has the instruction.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(all(target_arch = "x86_64", not(any(test, miri)))))]
    None
}
