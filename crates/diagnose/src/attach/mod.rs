//! The socket through which the `filch` command looks inside a process that has `FILCH_ATTACH=1`.
//!
//! A connection carries one [request](protocol) and its answer. Each has a thread of its own, which needs no
//! worker. Nothing is recorded, and no thread wakes, except while a request is being answered.
//!
//! The command shares [`address`], [`protocol`] and [`frame`] with the process.

pub mod address;
mod answer;
pub mod frame;
mod listener;
mod peer;
pub mod protocol;
mod sampler;
mod tally;

use std::io;
use std::sync::{Arc, Weak};

use filch_scheduler::{PerProcess, Runtime};
use parking_lot::Mutex;

/// Absent until the process listens.
static RUNTIMES: PerProcess<Mutex<Option<Vec<Weak<Runtime>>>>> = PerProcess::new();

/// Shows `runtime` to whoever attaches, for as long as it lasts. A process's first call starts the listener.
pub(crate) fn offer(runtime: &Arc<Runtime>) -> io::Result<()> {
    let mut runtimes = RUNTIMES.get().lock();
    if runtimes.is_none() {
        let explained = |error: io::Error| {
            io::Error::new(error.kind(), format!("FILCH_ATTACH cannot listen: {error}"))
        };
        listener::start().map_err(explained)?;
    }
    let runtimes = runtimes.get_or_insert_default();
    runtimes.retain(|runtime| runtime.strong_count() > 0);
    runtimes.push(Arc::downgrade(runtime));
    Ok(())
}

fn runtimes() -> Vec<Arc<Runtime>> {
    let runtimes = RUNTIMES.get().lock();
    runtimes
        .iter()
        .flatten()
        .filter_map(Weak::upgrade)
        .collect()
}
