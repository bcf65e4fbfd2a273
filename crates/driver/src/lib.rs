//! Timers and readiness for filch. This crate is internal: use the `filch` crate instead.
//!
//! The driver knows wakers, not tasks, and starts no thread. Whichever thread has nothing better
//! to do calls [`Driver::turn`] and wakes what it is handed. Descriptors are watched through a
//! [`Registration`], and deadlines through a [`Timer`].

mod doorbell;
mod driver;
mod io;
#[cfg(feature = "sim")]
pub mod network;
#[cfg(target_os = "linux")]
pub mod ring;
mod sync;
#[cfg(test)]
mod test_wakers;
mod time;

pub use driver::Driver;
pub use io::{
    Direction, Interest, Ready, ReadyEvent, ReadyFuture, Registration, Source, is_shut_down_error,
    shut_down_error,
};
#[cfg(windows)]
pub use io::{MioPipe, NamedPipe};
pub use time::{Deadline, Timer, TimerState};
