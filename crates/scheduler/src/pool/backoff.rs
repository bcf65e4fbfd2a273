//! Noticing when stealing from a worker does not pay.
//!
//! Tiny tasks, or a group that wake each other all the time, run faster on one core than on two. So when
//! thieves keep running dry at once, they leave that worker's deques alone, and pushes to those wake nobody.
//! Other workers are not affected. The worker ends this itself once it has been busy for a few ticks; if it
//! gets stuck first, its tasks are rescued as any stuck worker's are.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::tuning::{BACKOFF_TICKS, POOR_STEALS_BEFORE_BACKOFF, USES_TIMEOUTS, WORTHWHILE_STEAL};

/// Below [`POOR_STEALS_BEFORE_BACKOFF`], by how many the poor steals outnumber the others. From there
/// on, thieves back off, and it counts the worker's ticks.
///
/// Ordering: none. The worker notifies whenever it ends a back-off, and that fence publishes the end.
#[derive(Default)]
pub(super) struct StealBackoff(AtomicU32);

const SUSPENDED: u32 = u32::MAX;

impl StealBackoff {
    #[inline]
    pub(super) fn is_on(&self) -> bool {
        USES_TIMEOUTS && (POOR_STEALS_BEFORE_BACKOFF..SUSPENDED).contains(&self.0.load(Relaxed))
    }

    /// A thief has run dry, this long after its steal.
    pub(super) fn record_steal(&self, kept_busy_for: Duration) {
        let _ = self.0.fetch_update(Relaxed, Relaxed, |poor| match poor {
            POOR_STEALS_BEFORE_BACKOFF.. => None,
            _ if kept_busy_for < WORTHWHILE_STEAL => Some(poor + 1),
            _ => poor.checked_sub(1),
        });
    }

    /// Counts a timed tick of the worker. Returns whether that ended a back-off.
    pub(super) fn tick(&self) -> bool {
        let ends = self.is_on()
            && self.0.fetch_add(1, Relaxed) + 1 >= POOR_STEALS_BEFORE_BACKOFF + BACKOFF_TICKS;
        if ends {
            // One more poor steal starts the next.
            self.0.store(POOR_STEALS_BEFORE_BACKOFF - 1, Relaxed);
        }
        ends
    }

    /// Allows no back-off until the guard is dropped. For a worker that will have no tick to end one, and
    /// that nobody keeps watch on.
    #[must_use]
    pub(super) fn suspend(&self) -> impl Drop {
        self.0.store(SUSPENDED, Relaxed);
        scopeguard::guard((), |()| self.0.store(0, Relaxed))
    }
}
