//! Finding the runtime that a task, timer or socket belongs to.

use std::sync::OnceLock;

use filch_scheduler::Scheduler;

use super::{Handle, Runtime};

/// The runtime for threads that have none. It is never shut down.
#[track_caller]
pub(crate) fn default_runtime() -> &'static Handle {
    static DEFAULT: OnceLock<Runtime> = OnceLock::new();
    let start = || {
        let runtime = Runtime::new()
            .unwrap_or_else(|error| panic!("could not start the default filch runtime: {error}"));
        runtime.handle().0.detach_threads();
        runtime
    };
    DEFAULT.get_or_init(start).handle()
}

/// Whether `scheduler` is that of a simulation.
pub(crate) fn simulates(_scheduler: &Scheduler) -> bool {
    cfg_select! {
        feature = "sim" => super::driver::of(_scheduler).is_simulated,
        _ => false,
    }
}

/// Whether the current runtime is a simulation.
#[cfg(feature = "io")]
pub(crate) fn is_simulated() -> bool {
    filch_scheduler::context::with_current(|scheduler| {
        scheduler.is_some_and(|scheduler| simulates(scheduler))
    })
}

/// Fails inside a simulation, for `what` that would bring the outside world in.
#[cfg(feature = "io")]
pub(crate) fn refuse_in_simulation(what: &str) -> std::io::Result<()> {
    if is_simulated() {
        let reason = format!(
            "{what} cannot be used in a simulation, since the seed would not decide its timing"
        );
        return Err(std::io::Error::new(std::io::ErrorKind::Unsupported, reason));
    }
    Ok(())
}
