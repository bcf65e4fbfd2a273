//! What becomes of accepted writes when a runtime shuts down, and when the process exits.
//!
//! A runtime does not wait for a stream that is full. The exit does so in its place, and without limit if the
//! program ends in order. One that calls `exit` while the writer's runtime lives, or has shut its runtime down with a time limit, may be
//! doing that to get away from such a stream. Then the exit gives up on a reader that has stopped.

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use filch_scheduler::context;

use super::registry::all_spools;
use super::{Sink, Spool};
use crate::sys::detached::lock;
use crate::sys::stream_threads;

/// A reader that takes nothing for this long has stopped. Shorter would cut off more readers that
/// are slow to start, and longer would look like a hang.
const PATIENCE: Duration = Duration::from_secs(10);

/// How often the exit looks at a spool that makes no progress.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// What the exit needs to know of the runtimes that have written to a spool since it was last empty.
#[derive(Default)]
pub(super) struct Writers {
    /// Their ids, each with whether it is one that the program should shut down.
    runtimes: Vec<(NonZeroU64, bool)>,
    /// Whether the latest of them to shut down waited for its own jobs.
    was_left_patiently: Option<bool>,
}

impl Writers {
    pub(super) fn note_writer(&mut self) {
        context::with_current(|runtime| {
            if let Some(runtime) = runtime.filter(|runtime| !self.has(runtime.id())) {
                self.runtimes.push((runtime.id(), runtime.is_owned()));
            }
        });
    }

    pub(super) fn clear(&mut self) {
        self.runtimes.clear();
        self.was_left_patiently = None;
    }

    fn has(&self, runtime: NonZeroU64) -> bool {
        self.runtimes.iter().any(|(id, _)| *id == runtime)
    }

    /// Whether the program is ending in order, as far as this spool goes.
    fn have_ended_in_order(&self) -> bool {
        let is_any_alive = self.runtimes.iter().any(|(_, is_owned)| *is_owned);
        (self.was_left_patiently).unwrap_or_else(|| !is_any_alive && may_be_returning_from_main())
    }
}

pub(super) fn drain_at_exit() {
    // Ordering: it only picks one caller. A forked child inherits it along with the callback.
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.load(Relaxed) && !IS_REGISTERED.swap(true, Relaxed) {
        filch_scheduler::at_exit(drain_all);
    }
}

/// Has each runtime that is dropped leave no stream thread but those that a stream keeps waiting. The code that
/// they run may be about to be unloaded.
pub(crate) fn tidy_up_after_runtimes() {
    filch_scheduler::after_shutdown(|runtime, is_patient| {
        for spool in all_spools() {
            let mut state = lock(&spool.state);
            let (last, has_server) = (state.last(), state.has_server);
            let has_written = state.ending.has(runtime);
            if has_written {
                state.ending.was_left_patiently = Some(is_patient);
            }
            drop(state);
            if is_patient && has_server && has_written {
                spool.wait_unless_full(last);
            }
        }
        if is_patient {
            stream_threads::retire();
        }
    });
}

extern "C" fn drain_all() {
    let start = Instant::now();
    let spools = all_spools();
    let lost: usize = (spools.iter().map(|spool| drain(spool, start))).sum();
    // On Windows there is no telling whether the message would hold the exit up too.
    if lost > 0 && cfg!(unix) && !Sink::Stderr.is_full(CHECK_INTERVAL) {
        let message = format!(
            "filch: exiting with about {lost} bytes of output unwritten: they were not flushed, \
             and none could be written for {PATIENCE:?}\n"
        );
        write_unlocked(message.as_bytes());
    }
}

/// The standard library's lock on the stream may be what has held the output up.
fn write_unlocked(message: &[u8]) {
    #[cfg(unix)]
    let stderr = std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned();
    #[cfg(windows)]
    let stderr = std::os::windows::io::AsHandle::as_handle(&io::stderr()).try_clone_to_owned();
    drop(stderr.and_then(|stderr| std::fs::File::from(stderr).write_all(message)));
}

fn may_be_returning_from_main() -> bool {
    // SAFETY: the call takes no pointer.
    #[cfg(target_os = "linux")]
    let is_main = unsafe { libc::syscall(libc::SYS_gettid) } as u32 == std::process::id();
    #[cfg(not(target_os = "linux"))]
    let is_main = true;
    is_main && context::with_current(|runtime| runtime.is_none())
}

/// Waits for the threads that serve `spool`, and returns about how many bytes it gave up on.
fn drain(spool: &Spool, start: Instant) -> usize {
    let mut state = lock(&spool.state);
    if state.is_empty() {
        return 0;
    }
    let waits_for_reader = state.ending.have_ended_in_order();
    // Writes that other threads queue from here on could keep the process alive for ever.
    let last = state.last();
    let (mut finished, mut last_hope) = (state.finished, start);
    while state.finished < last {
        let last_progress = (state.under_way.as_ref()).and_then(|it| it.last_progress);
        // A write that has the stream's lock, or waits for it behind another's write, is waiting for the reader.
        if state.finished > finished
            || waits_for_reader && (last_progress.is_some() || cfg!(unix) && state.is_full(start))
        {
            (finished, last_hope) = (state.finished, Instant::now());
        }
        if last_hope.max(last_progress.unwrap_or(start)).elapsed() >= PATIENCE {
            return state.load;
        }
        state = match state.under_way.is_none() && !state.has_server {
            // The job for a file may be queued behind others that never end.
            true if state.queue.iter().all(|batch| !batch.target.is_stream) => spool.advance(state),
            _ => spool.sleep(state, CHECK_INTERVAL),
        };
    }
    0
}
