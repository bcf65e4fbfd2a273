//! The counts of a whole runtime, which are kept wherever it costs least and summed here.

use std::sync::atomic::Ordering::Relaxed;

use super::{Executor, Runtime};
use crate::context;

impl Runtime {
    /// Spawns and wakes by threads that are none of its runners.
    pub fn remote_schedules(&self) -> u64 {
        let wakes = match &self.executor {
            Executor::Pool(pool) => pool.remote_wakes(),
            Executor::Local(local) => local.remote_wakes(),
        };
        wakes + self.observers.outside_spawns()
    }

    /// Polls in which the budget has refused an operation.
    pub fn forced_yields(&self) -> u64 {
        let runners = self.observers.runners();
        let by_runners: u64 = runners.iter().map(|stats| stats.forced_yields.get()).sum();
        by_runners + self.forced_yields_outside.load(Relaxed)
    }

    /// Times that one more standby thread was asked for.
    pub fn standby_call_ups(&self) -> u64 {
        match &self.executor {
            Executor::Pool(pool) => pool.standby_call_ups(),
            Executor::Local(_) => 0,
        }
    }
}

pub(super) fn count_forced_yield() {
    match context::runner_stats() {
        Some(stats) => stats.forced_yields.add(1),
        None => context::with_current(|runtime| {
            runtime.inspect(|runtime| _ = runtime.forced_yields_outside.fetch_add(1, Relaxed));
        }),
    }
}
