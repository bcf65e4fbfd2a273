//! The coarse clock that waits and spawns are timed by.
//!
//! A thread that polls tasks publishes a reading at each tick, so that neither has to read a clock. Any other
//! thread asks the function that the scheduler has installed.

use std::cell::Cell;
use std::sync::OnceLock;

/// Set in [`READING`] on a thread that does not keep it up to date.
const STALE: u64 = 1 << 63;

static CLOCK: OnceLock<fn() -> Uptime> = OnceLock::new();

crate::thread_local! {
    static READING: Cell<u64> = Cell::new(STALE);
}

/// Milliseconds since the process first read the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uptime(pub u64);

/// The low half of an [`Uptime`], which wraps round after 49 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Millis(pub u32);

/// Says how a thread that has no reading of its own learns the time. A process has one `clock`: the first.
pub fn install_clock(clock: fn() -> Uptime) {
    CLOCK.get_or_init(|| clock);
}

/// Sets the time at which this thread's waits begin and its tasks are spawned.
#[inline]
pub fn set_time(now: Uptime) {
    READING.with(|reading| reading.set(now.0));
}

/// Says that this thread will not call [`set_time`] for a while.
#[inline]
pub fn expire_time() {
    READING.with(|reading| reading.set(reading.get() | STALE));
}

/// The latest reading, for a thread that is polling a task.
#[inline(always)]
pub(super) fn last_reading() -> Millis {
    Millis(READING.with(Cell::get) as u32)
}

/// The time, on any thread. It is zero until a runtime has been made.
#[inline(always)]
pub(crate) fn now() -> Uptime {
    #[inline(never)]
    fn read() -> Uptime {
        CLOCK.get().map_or(Uptime(0), |clock| clock())
    }

    match READING.with(Cell::get) {
        fresh @ ..STALE => Uptime(fresh),
        _ => read(),
    }
}

impl Uptime {
    /// The part of it that a wait keeps.
    #[inline]
    pub fn low_half(self) -> Millis {
        Millis(self.0 as u32)
    }

    /// The time from `earlier`, of which only the low `bits` are known. That may be up to a minute later on
    /// another thread's clock, and then the result is zero.
    pub(crate) fn since_low_bits(self, earlier: u64, bits: u32) -> u64 {
        let largest = (1 << bits) - 1;
        Some(self.0.wrapping_sub(earlier) & largest)
            .filter(|&millis| millis < largest - 60_000)
            .unwrap_or(0)
    }
}

impl Millis {
    /// The time from `earlier`, which may be up to a minute later on another thread's clock.
    pub fn since(self, earlier: Self) -> u32 {
        Uptime(self.0.into()).since_low_bits(earlier.0.into(), u32::BITS) as u32
    }
}
