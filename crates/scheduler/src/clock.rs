//! The scheduler's clock. In its unit tests it moves only by hand, and under loom it stands still, since
//! a model must behave the same on every run.

use std::time::Instant;

use crate::tuning::CYCLES_PER_CLOCK_READ;

#[cfg(not(test))]
#[inline]
pub(crate) fn now() -> Instant {
    Instant::now()
}

#[cfg(test)]
pub(crate) fn now() -> Instant {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    *START + ELAPSED.get()
}

#[cfg(test)]
thread_local!(static ELAPSED: std::cell::Cell<std::time::Duration> = Default::default());

/// Moves this thread's clock.
#[cfg(all(test, not(filch_loom)))]
pub(crate) fn advance(by: std::time::Duration) {
    ELAPSED.set(ELAPSED.get() + by);
}

/// The time, as it was at most a few dozen microseconds ago.
///
/// On x86-64 the cycle counter tells, at a third of the price, that the clock need not be read again.
pub(crate) struct RecentTime {
    time: Instant,
    read_at_cycle: Option<u64>,
}

impl RecentTime {
    pub(crate) fn new(now: Instant) -> Self {
        Self {
            time: now,
            read_at_cycle: None,
        }
    }

    #[inline]
    pub(crate) fn get(&mut self) -> Instant {
        let cycle = cycle();
        let age = cycle
            .zip(self.read_at_cycle)
            .map(|(now, then)| now.wrapping_sub(then));
        if age.is_none_or(|age| age >= CYCLES_PER_CLOCK_READ) {
            (self.time, self.read_at_cycle) = (now(), cycle);
        }
        self.time
    }
}

#[inline]
fn cycle() -> Option<u64> {
    cfg_select! {
        // SAFETY: every x86-64 has the instruction.
        all(target_arch = "x86_64", not(test)) => Some(unsafe { std::arch::x86_64::_rdtsc() }),
        _ => None,
    }
}
