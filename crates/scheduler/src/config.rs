//! What a scheduler is built from. The caller has checked the values.

use std::sync::Arc;
use std::time::Duration;

use crate::{Driver, Stall};

/// The settings of one scheduler.
#[expect(missing_debug_implementations, reason = "mostly closures")]
pub struct Config {
    /// The size of the pool; one for a local runtime.
    pub workers: usize,
    /// The cap on blocking threads, and separately on stand-ins for `block_in_place`.
    pub max_blocking_threads: usize,
    /// The cap on stand-ins for workers that are stuck.
    pub standby_threads: usize,
    /// How long a blocking thread or a stand-in stays without work.
    pub keep_alive: Duration,
    /// Names each thread that runs user code.
    pub thread_name: Arc<dyn Fn() -> String + Send + Sync>,
    /// Their stack size, if not std's default.
    pub stack_size: Option<usize>,
    /// Called on each as it starts.
    pub on_thread_start: Option<Arc<dyn Fn() + Send + Sync>>,
    /// Called on each as it ends.
    pub on_thread_stop: Option<Arc<dyn Fn() + Send + Sync>>,
    /// Who is told of long polls.
    pub stall_hooks: Vec<StallHook>,
    /// The source of timer and socket events.
    pub driver: Option<Box<dyn Driver>>,
    /// A context that user code runs in, besides ours.
    pub ambient: Option<Box<dyn Ambient>>,
}

/// A function to call for each poll that outlasts a threshold.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "a closure")]
pub struct StallHook {
    /// How long a poll may take.
    pub threshold: Duration,
    /// Called on the monitor thread.
    pub report: Arc<dyn Fn(Stall) + Send + Sync>,
}

/// Another library's context, kept around all user code.
pub trait Ambient: Send + Sync {
    /// Calls `body` once, inside the context.
    fn within(&self, body: &mut dyn FnMut());

    /// The last task and blocking job are gone. May be called more than once, and must not block.
    fn stop(&self);
}

#[cfg(test)]
impl Config {
    pub(crate) fn for_tests(workers: usize) -> Config {
        Config {
            workers,
            max_blocking_threads: 2,
            standby_threads: 0,
            keep_alive: Duration::MAX,
            thread_name: Arc::new(String::new),
            stack_size: Some(1 << 16),
            on_thread_start: None,
            on_thread_stop: None,
            stall_hooks: Vec::new(),
            driver: None,
            ambient: None,
        }
    }
}
