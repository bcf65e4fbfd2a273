//! Jumping over idle time, on a clock that is paused.

use std::time::Duration;

use super::LocalExecutor;
use crate::Runtime;
use crate::driver::Woken;

/// How often a paused runtime looks whether its blocking jobs have ended.
const BLOCKING_JOB_CHECK: Duration = Duration::from_micros(200);

impl LocalExecutor {
    /// Does in place of a sleep what a paused clock asks for. Returns for how long to sleep all the same.
    pub(super) fn skip_idle_time(&self, runtime: &Runtime, woken: &mut Woken) -> Option<Duration> {
        if !runtime.clock_is_paused() {
            return None;
        }
        // Before the queue is asked: a job wakes its joiner first, and only then counts as ended.
        let has_jobs = runtime.has_blocking_jobs();
        // Sockets get a look before the clock moves.
        self.poll_driver(woken);
        Some(if self.queue.has_work() {
            Duration::ZERO
        } else if has_jobs {
            BLOCKING_JOB_CHECK
        } else if runtime.driver().advance_to_next_timer() {
            Duration::ZERO
        } else {
            // With a limit, the sleep also ends when another thread arms a timer.
            Duration::MAX
        })
    }
}
