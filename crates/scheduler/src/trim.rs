//! Giving back, a while after a burst, the memory that a runner keeps for speed.

use std::time::{Duration, Instant};

use filch_core::memory;

use crate::tuning::{TRIM_DELAY, WORK_WORTH_A_TRIM};

#[derive(Default)]
pub(crate) struct Trimmer {
    polls_at_last_trim: u64,
    due: Option<Instant>,
}

impl Trimmer {
    /// For a runner that is about to park, having made `polls` in all. Trims if that is due, or else
    /// returns how soon it will be. A runner that has done little is not woken for it.
    pub(crate) fn trim_if_due(&mut self, polls: u64, now: Instant) -> Option<Duration> {
        let work = (polls - self.polls_at_last_trim).max(memory::frees_since_flush() as u64);
        let due = self
            .due
            .or_else(|| (work >= WORK_WORTH_A_TRIM).then(|| now + TRIM_DELAY))?;
        if now < due {
            self.due = Some(due);
            return Some(due - now);
        }
        (self.polls_at_last_trim, self.due) = (polls, None);
        memory::flush_thread_cache();
        memory::release_reserve();
        free_old_deque_buffers();
        None
    }
}

/// Frees the buffers that deques have outgrown. Their collector runs only as they are used, so after a
/// burst it would keep the last few for as long as the runtime is idle.
fn free_old_deque_buffers() {
    // A buffer must be two epochs old, and a flush frees a few at a time.
    const FLUSHES: usize = 8;
    (0..FLUSHES).for_each(|_| crossbeam_epoch::pin().flush());
}
