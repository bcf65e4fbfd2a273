//! What a runtime is built from. The caller has checked the values.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use filch_core::unwind;

use crate::Stall;
use crate::tuning::STANDBY_THREADS;

/// The settings of one runtime.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "mostly closures")]
pub struct Config {
    /// Which threads poll its tasks.
    pub flavor: Flavor,
    /// The name that its user gave it.
    pub name: Option<String>,
    /// The cap on blocking threads, and separately on stand-ins for `block_in_place`.
    pub max_blocking_threads: usize,
    /// The cap on stand-ins for workers that are stuck, unless it is the default.
    pub standby_threads: Option<usize>,
    /// How long a blocking thread or a stand-in stays without work.
    pub keep_alive: Duration,
    /// Whether the program has asked for IO, and so expects the runtime to have descriptors from the start.
    pub enables_io: bool,
    /// How a runtime of one thread takes turns.
    pub rounds: Rounds,
    /// The most that a timer may be put off.
    pub timer_slack: Duration,
    /// Whether file operations may take other ways than the blocking pool.
    pub file_short_cuts: bool,
    /// For each thread that runs user code.
    pub threads: ThreadSettings,
    /// For each runner.
    pub park_hooks: ParkHooks,
    /// Hooks and histograms for tasks.
    pub instruments: crate::instruments::Settings,
    /// Whether a worker keeps the task that it will poll next where no other worker looks first.
    pub uses_next_slot: bool,
    /// Present if the choices of `select!` follow a seed.
    pub seeder: Option<Seeder>,
    /// Who is told of long polls.
    pub stall_hooks: Vec<StallHook>,
    /// Present if those reports have stacks.
    pub stall_stacks: Option<ThreadStacks>,
    /// The timeline, if one is kept.
    pub timeline: Option<crate::timeline::TimelineSettings>,
}

/// Which threads poll a runtime's tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Its own.
    Pool {
        /// How many.
        workers: usize,
    },
    /// Whichever calls `block_on`, one at a time.
    CurrentThread,
    /// The one that made it, so that tasks need not be `Send`.
    Local,
    /// The same, with a driver that has a paused clock and never blocks.
    Simulation,
}

/// How a runtime of one thread takes turns. Neither number is zero.
#[derive(Clone, Copy, Debug)]
pub struct Rounds {
    /// The most polls of tasks before the driver and the main future have a turn.
    pub event_interval: u32,
    /// A task from another thread goes first once in this many polls.
    pub global_queue_interval: u32,
}

impl Rounds {
    /// Tokio's defaults, on which the order of programs depends.
    pub const TOKIOS: Rounds = Rounds {
        event_interval: 61,
        global_queue_interval: 31,
    };
}

/// A function of the user's.
pub type Hook = Arc<dyn Fn() + Send + Sync>;

/// Seeds the calling thread's random choices from a number: the index of a runner that starts, or for a
/// `block_on` a number that says how many came before it.
pub type Seeder = Arc<dyn Fn(u64) + Send + Sync>;

/// How a thread for user code is started.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "closures")]
pub struct ThreadSettings {
    /// Gives its name.
    pub name: Arc<dyn Fn() -> String + Send + Sync>,
    /// Its stack size, if not std's default.
    pub stack_size: Option<usize>,
    /// Called on it as it starts.
    pub on_start: Option<Hook>,
    /// Called on it as it ends.
    pub on_stop: Option<Hook>,
}

/// Called by a runner that has nothing to do.
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "closures")]
pub struct ParkHooks {
    /// Before it parks. It does not if this gives it a task.
    pub before: Option<Hook>,
    /// When it is back, whether or not it parked.
    pub after: Option<Hook>,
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

/// How the stack of a stuck thread is taken. The scheduler only passes the result on.
#[derive(Clone, Copy, Debug)]
pub struct ThreadStacks {
    /// The stack of the thread that has this id on the system, if it answers.
    pub capture: fn(u32) -> Option<Arc<dyn Any + Send + Sync>>,
}

impl Config {
    /// The default settings.
    pub fn new(flavor: Flavor) -> Self {
        Self {
            flavor,
            name: None,
            max_blocking_threads: 512,
            standby_threads: None,
            keep_alive: Duration::from_secs(10),
            enables_io: false,
            rounds: Rounds::TOKIOS,
            timer_slack: Duration::from_millis(1),
            file_short_cuts: true,
            threads: ThreadSettings {
                name: Arc::new(|| "filch-worker".to_owned()),
                stack_size: None,
                on_start: None,
                on_stop: None,
            },
            park_hooks: ParkHooks::default(),
            instruments: Default::default(),
            uses_next_slot: true,
            seeder: None,
            stall_hooks: Vec::new(),
            stall_stacks: None,
            timeline: None,
        }
    }

    /// A pool of one worker has none by default: its tasks may rely on never running side by side.
    pub(crate) fn standby_cap(&self) -> usize {
        let by_default = if self.flavor.workers() > 1 {
            STANDBY_THREADS
        } else {
            0
        };
        self.standby_threads.unwrap_or(by_default)
    }
}

impl Flavor {
    pub(crate) fn workers(self) -> usize {
        match self {
            Flavor::Pool { workers } => workers,
            _ => 1,
        }
    }
}

/// Calls a hook, if there is one. Its panic goes no further.
#[inline]
pub(crate) fn call(hook: &Option<Hook>) {
    if let Some(hook) = hook {
        unwind::contain(&**hook);
    }
}
