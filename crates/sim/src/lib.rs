//! filch's deterministic simulator. **Internal: depend on `filch` instead**, whose module `sim` documents it.
//!
//! A simulation is a local executor with a paused clock, whose `director` takes every decision from the seed.
//!
//! Read `run.rs`, `director.rs` and `simulation.rs`, and then [`network`].

mod director;
mod run;
mod simulation;

mod chooser;
mod host;
// Without sockets, only its hosts, its clock and its record of events are used.
#[cfg_attr(not(feature = "sockets"), allow(dead_code))]
pub mod network;
mod tasks;
mod timers;

#[cfg(all(feature = "libc", target_os = "linux", target_env = "gnu", not(miri)))]
mod c_library;
mod random;

mod failure;
mod replay;
mod report;
mod test_runner;
mod timeline;

pub use failure::Failure;
pub use host::Host;
pub use run::{explore, run, try_random};
pub use simulation::Simulation;
pub use test_runner::{Body, run_on_new_threads};
pub use timers::{firing_time, set_timer_jitter};
