//! Finding the runtime that a task, timer or socket belongs to.

use std::sync::Arc;

use filch_scheduler::Runtime;

use super::Builder;

/// The runtime for threads that have none. It is never shut down.
#[track_caller]
pub(crate) fn default_runtime() -> &'static Arc<Runtime> {
    filch_scheduler::default_runtime(|| match Builder::new().enable_all().start_pool() {
        Ok(handle) => handle.0,
        Err(error) => panic!("could not start the default filch runtime: {error}"),
    })
}

/// Whether the current runtime is a simulation.
#[cfg(any(
    feature = "fs",
    feature = "io-std",
    feature = "net",
    feature = "process",
    feature = "time"
))]
pub(crate) fn is_simulated() -> bool {
    filch_scheduler::context::with_current(|runtime| {
        runtime.is_some_and(|runtime| runtime.is_simulated())
    })
}

/// Fails inside a simulation, for `what` that would bring the outside world in.
#[cfg(any(
    feature = "fs",
    feature = "io-std",
    feature = "net",
    feature = "process"
))]
pub(crate) fn refuse_in_simulation(what: &str) -> std::io::Result<()> {
    if is_simulated() {
        let reason = format!(
            "{what} cannot be used in a simulation, since the seed would not decide its timing"
        );
        return Err(std::io::Error::new(std::io::ErrorKind::Unsupported, reason));
    }
    Ok(())
}
