//! Timers and readiness for filch. This crate is internal: use the `filch` crate instead.
//!
//! The driver knows wakers, not tasks, and starts no thread. Whichever thread has nothing better
//! to do calls [`Driver::turn`] and wakes what it is handed. Descriptors are watched through a
//! `Registration`, and deadlines through a [`Timer`].

mod doorbell;
mod driver;
// Without descriptors, only a simulation uses some of it.
#[cfg_attr(not(feature = "io"), allow(dead_code))]
mod io;
#[cfg(test)]
mod test_wakers;
mod time;

pub use driver::Driver;
#[cfg(all(target_os = "freebsd", feature = "io"))]
pub use io::Completions;
#[cfg(feature = "sim")]
pub use io::Notifier;
pub use io::{
    Direction, Interest, Ready, ReadyEvent, ReadyFuture, is_shut_down_error, or_failure,
    shut_down_error,
};
#[cfg(feature = "io")]
pub use io::{IoCounts, Registration, Source};
#[cfg(all(windows, feature = "io"))]
pub use io::{MioPipe, NamedPipe};
pub use time::{Deadline, NEVER, Nanos, NotArmed, Timer, TimerShard, TimerState, nanos};
