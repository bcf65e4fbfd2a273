//! The scheduler of filch. **Internal: depend on `filch` instead.**
//!
//! It runs tasks on a fixed pool of workers, or on the calling thread ([`Local`]). It knows no
//! sockets or timers, only a [`Driver`] that yields wakers. It does not preempt a poll, pin a task to
//! a worker, or run tasks in the order of their spawning when there is more than one worker.
//!
//! A *runner* is a thread that polls tasks: a worker, a stand-in for a worker that is blocked, or the
//! thread of a local runtime. Only workers have queues of their own.
//!
//! Read `scheduler.rs` (how a task is queued), `runner/` (how it is found and polled), `sleep/`
//! (why no wake-up is lost) and `shutdown.rs`. The rest hangs off those.

mod scheduler;

mod queues;
mod runner;
mod shutdown;
mod sleep;

mod block_on;
mod blocking;
pub mod budget;
pub mod context;
mod latch;
mod local;
mod stand_in;

mod activity;
mod inspect;
mod monitor;
mod roster;

mod config;
mod driver;
mod parker;
mod threads;

#[cfg(all(test, filch_loom))]
mod loom_models;

pub use block_on::{assert_may_wait, block_on};
pub use blocking::blocking_job;
pub use config::{Ambient, Config, StallHook};
pub use driver::Driver;
pub use inspect::{BlockingCounts, Census, TaskState, WorkerCounts};
pub use latch::{Latch, LatchGuard};
pub use local::{Director, Local, Step};
pub use monitor::Stall;
pub use scheduler::{Scheduler, spawn_on_current};
pub use stand_in::block_in_place;
