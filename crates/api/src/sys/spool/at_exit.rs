//! Holds up the exit of the process for output that is still queued, as long as it is being read.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::{Sink, Spool, SpoolWriter};
use crate::sys::detached::{PerProcess, lock};

/// A reader that takes nothing for this long has stopped. Shorter would cut off more readers that
/// are slow to start, and longer would look like a hang.
const PATIENCE: Duration = Duration::from_secs(10);

static SPOOLS: PerProcess<Mutex<Vec<Weak<Spool>>>> = PerProcess::new();

pub(super) fn watch(spool: &Arc<Spool>) {
    // Ordering: it only picks one caller. A forked child inherits it along with the callback.
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Relaxed) {
        filch_scheduler::at_exit(drain_all);
    }
    let spool = Arc::downgrade(spool);
    let mut spools = lock(SPOOLS.get());
    spools.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&spool));
    spools.push(spool);
}

extern "C" fn drain_all() {
    let spools: Vec<_> = (lock(SPOOLS.get()).iter().filter_map(Weak::upgrade)).collect();
    let start = Instant::now();
    let lost: usize = spools.iter().map(|spool| drain(spool, start)).sum();
    if lost > 0 && stderr_has_room() {
        let message = format!(
            "filch: exiting with up to {lost} bytes of output unwritten: they were not flushed, \
             and nobody has read from their pipe or terminal for {PATIENCE:?}\n"
        );
        let _ = io::stderr().write_all(message.as_bytes());
    }
}

/// Returns the number of bytes in the writes that it gave up on.
fn drain(spool: &Spool, start: Instant) -> usize {
    let mut state = lock(&spool.state);
    // Writes that other threads queue from here on could keep the process alive for ever.
    let last = state.finished + state.queue.len() as u64;
    while state.finished < last {
        let stopped_for = state.last_progress.unwrap_or(start).max(start).elapsed();
        let left = match PATIENCE.checked_sub(stopped_for) {
            Some(left) => left,
            None if state.is_regular_file && state.locking_since.is_none() => PATIENCE,
            None => return state.queued_bytes,
        };
        let waited = spool.has_finished.wait_timeout(state, left);
        (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
    }
    0
}

fn stderr_has_room() -> bool {
    let stderr = SpoolWriter::new(Sink::Stderr);
    let is_idle = lock(&stderr.spool.state).queue.is_empty();
    is_idle && (cfg!(windows) || !Sink::Stderr.is_full(Some(PATIENCE)))
}
