//! Waiting for time to pass: [`sleep()`], [`timeout()`] and [`interval()`].
//!
//! A timer never fires early. To share a wake-up with others it may be late by a 64th of its length, and
//! by 1 ms at most: see [`timer_slack`](crate::runtime::Builder::timer_slack). On Linux its steps are
//! finer than 100 µs; elsewhere they are those of the OS. A duration too long to reach, such as
//! [`Duration::MAX`], means 30 years, which a paused clock can reach. In a simulation it means never.
//!
//! A timer can be made anywhere. It belongs to the runtime in which it was made, or else to the one in which it is
//! first polled, which is the default runtime on a thread that has none. One that is made in one runtime and first
//! polled in another fires as soon as either is at work. If its runtime shuts down, the timer's task is woken, and
//! the next poll binds it afresh with the same deadline. But in one of that runtime's own blocking jobs, which the
//! shutdown waits for, a timer panics if it would end more than a second after the shutdown began.
//!
//! ```
//! use filch::time::{Duration, sleep, timeout};
//!
//! filch::block_on(async {
//!     let slow = sleep(Duration::from_secs(3600));
//!     assert!(timeout(Duration::from_millis(1), slow).await.is_err());
//! });
//! ```

mod alarm;
pub mod error;
mod instant;
mod interval;
#[cfg(feature = "sim")]
mod pause;
mod sleep;
mod timeout;

#[doc(no_inline)]
pub use std::time::Duration;

pub use instant::Instant;
pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
#[cfg(feature = "sim")]
pub use pause::{advance, pause, resume};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};
