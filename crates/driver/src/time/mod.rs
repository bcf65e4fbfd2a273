//! Timers: a wheel for each worker, any of which the turning thread fires.

#[cfg_attr(feature = "sim", path = "pausable_clock.rs")]
mod clock;
mod deadline;
mod earliest;
mod paged_slab;
mod shard;
mod timer;
mod timers;
mod wheel;

use std::time::Duration;

pub(crate) use clock::Clock;
pub use deadline::Deadline;
pub(crate) use deadline::TIMER_STEP;
pub use timer::{NotArmed, Timer, TimerShard, TimerState};
pub(crate) use timers::Timers;

/// A time in nanoseconds since the driver was made.
pub type Nanos = u64;

/// A time that no clock reaches, and that stands for all those more than 584 years away.
pub const NEVER: Nanos = Nanos::MAX;

/// `duration` in nanoseconds, or [`NEVER`] if it is longer.
#[inline]
pub fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}
