//! filch's deterministic simulator. **Internal: depend on `filch` instead**, whose module `sim` documents it.
//!
//! A simulation is a local executor with a paused clock, whose `director` takes every decision from the seed.
//!
//! Read `run.rs`, `director.rs` and `simulation.rs`, and then [`network`]. `decisions.rs` leads to shrinking,
//! `threads` to threads, and `linux` to the system calls behind threads and disks.

// Where no calls are trapped, much that threads and disks use is left over.
#![cfg_attr(not(filch_traps), allow(dead_code))]

mod director;
mod run;
mod simulation;
mod world;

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

#[cfg_attr(not(filch_traps), path = "no_linux.rs")]
mod linux;
mod threads;
mod turns;

mod decisions;
mod lines;
mod queue;
mod replay;
mod shrink;
mod trace;

mod failure;
mod report;
#[cfg_attr(any(not(target_os = "linux"), miri), path = "no_seed_process.rs")]
mod seed_process;
mod test_runner;
mod timeline;
mod watchdog;

pub use failure::Failure;
pub use host::Host;
pub use linux::Disk;
pub use run::{explore, run};
pub use simulation::Simulation;
pub use test_runner::{Body, TestFailure, run_test};
pub use timers::{firing_time, set_timer_jitter};
pub use world::{World, is_simulated, mark_as_job, try_input, try_random};
