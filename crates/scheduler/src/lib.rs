//! The scheduler of filch. **Internal: depend on `filch` instead.**
//!
//! It runs tasks on a fixed `pool` of workers, or on one thread (`local`). It does not preempt a poll,
//! pin a task to a worker, or run tasks in the order of their spawning when there is more than one worker.
//!
//! | Word | Meaning |
//! |---|---|
//! | runner | a thread that polls tasks: a worker, a stand-in for a blocked worker, or a local executor's |
//! | slice | the time for which a worker runs one task, and what that spawns or wakes |
//! | tick | a busy runner's look at everything outside its own queues |
//! | turn | one call of the driver, which yields the wakers of timers and sockets |
//!
//! Read `handle.rs` (what a runtime is made of), `poll.rs`, then `pool/mod.rs` and from there on.

mod handle;

mod local;
mod poll;
mod pool;

mod block_on;
mod blocking;
pub mod context;
pub mod instruments;
mod latch;
mod observe;

mod clock;
mod config;
mod default_runtime;
mod driver;
pub mod env;
mod exit;
mod pace;
mod parker;
mod per_process;
mod threads;
mod trim;
mod tuning;

#[cfg(all(test, filch_loom))]
mod loom_models;
#[cfg(test)]
mod test_support;

pub use block_on::{assert_may_wait, block_in_place, block_on};
pub use blocking::BlockingCounts;
pub use blocking::blocking_job;
pub use clock::coarse_now;
pub use config::{
    Config, Flavor, Hook, ParkHooks, Rounds, Seeder, StallHook, ThreadSettings, ThreadStacks,
};
pub use default_runtime::default_runtime;
pub use exit::{after_shutdown, at_exit};
pub use handle::{Runtime, spawn_on_current};
pub use latch::{Latch, LatchGuard};
pub use local::{Host, HostedLoop, LocalSet, spawn_local};
#[cfg(feature = "sim")]
pub use local::{Ready, blocked_tasks, is_blocking_in_simulation, switch_threads_by};
pub use observe::{Census, OnThread, Seen, Stall, WorkerCounts, cpu_time, this_thread, timeline};
pub use per_process::PerProcess;
