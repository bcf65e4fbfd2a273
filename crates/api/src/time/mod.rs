//! Waiting for time to pass.
//!
//! | To | Use |
//! |---|---|
//! | wait once | [`sleep()`], or [`sleep_until`] |
//! | give up on a future that takes too long | [`timeout()`] |
//! | give several steps one deadline | [`timeout_at`] |
//! | do something at a steady rate | [`interval()`] |
//! | notice that nothing has happened for a while | one [`Sleep`], which each event [resets](Sleep::reset) |
//! | skip the waits in a test | `pause`, with the feature `test-util` |
//!
//! Do not call [`std::thread::sleep`] in a task: it holds up a worker thread, where [`sleep()`] lets
//! that run other tasks.
//!
//! # Examples
//!
//! This tries again after pauses that double, and gives up after a second:
//!
//! ```
//! use filch::time::{Duration, sleep, timeout};
//!
//! # #[cfg(feature = "sim")]
//! # filch::runtime::LocalRuntime::new().unwrap().block_on(async {
//! # filch::time::pause();
//! // The clock is paused, so times are exact.
//! let mut attempts = 0;
//! let mut try_to_connect = || {
//!     attempts += 1;
//!     false
//! };
//! let retries = async {
//!     let mut pause = Duration::from_millis(100);
//!     while !try_to_connect() {
//!         sleep(pause).await;
//!         pause *= 2;
//!     }
//! };
//! assert!(timeout(Duration::from_secs(1), retries).await.is_err());
//! assert_eq!(attempts, 4, "at 0, 100, 300 and 700 ms");
//! # });
//! ```
//!
//! # Precision
//!
//! A timer never fires early. So that one wake-up can serve several timers, it may be late by a 64th
//! of its length, and by 1 ms at most: see [`timer_slack`](crate::runtime::Builder::timer_slack). On
//! Linux its resolution is finer than 100 µs; elsewhere it is that of the OS. A duration too long to
//! reach, such as [`Duration::MAX`], means 30 years, which a paused clock can reach. In a simulation
//! it means never.
//!
//! # Timers and their runtime
//!
//! A timer can be made anywhere, and belongs to the runtime in which it was made. One that was made
//! outside any belongs to the runtime that first polls it, which is the default runtime on a thread
//! that has none. If it is made in one runtime and first polled in another, either can fire it, so it
//! works even while the first is not being run.
//!
//! If a timer's runtime shuts down, the task that waits for it is woken. Its next poll sets the timer
//! again on the runtime that is then current, with the same deadline.
//!
//! # Panics
//!
//! A shutdown waits for the runtime's blocking jobs, so a job that loops on a timer could hold it up
//! for ever. In such a job, polling a timer therefore panics if it would end more than a second after
//! the shutdown began.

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
