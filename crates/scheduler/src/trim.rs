//! Giving back, a while after a burst, the memory that is kept for speed.

use crate::clock::Instant;
use std::time::Duration;

use filch_core::memory;

use crate::tuning::{CROWD, SETTLING_TIME};

#[derive(Default)]
pub(crate) struct Trimmer {
    polls_at_last_trim: u64,
    due: Option<Instant>,
}

impl Trimmer {
    /// For a runner that has run out of tasks, having made `polls` in all. Trims if that is due, and
    /// returns whether it did. A runner that has done little is not woken for it.
    pub(crate) fn trim_if_due(&mut self, polls: u64, now: Instant) -> bool {
        let work = (polls - self.polls_at_last_trim).max(memory::frees_since_flush() as u64);
        if self.due.is_none() && work >= CROWD as u64 {
            self.due = Some(now + SETTLING_TIME);
        }
        let is_due = self.due.take_if(|due| now >= *due).is_some();
        if is_due {
            self.polls_at_last_trim = polls;
            memory::flush_thread_cache();
            memory::release_reserve();
            free_old_deque_buffers();
        }
        is_due
    }

    /// How long the runner may sleep before a trim is due.
    pub(crate) fn time_left(&self, now: Instant) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(now))
    }
}

/// Frees the buffers that deques have outgrown. Their collector runs only as they are used, so after a
/// burst it would keep the last few for as long as the runtime is idle.
fn free_old_deque_buffers() {
    // A buffer must be two epochs old, and a flush frees a few at a time.
    const FLUSHES: usize = 8;
    (0..FLUSHES).for_each(|_| crossbeam_epoch::pin().flush());
}
