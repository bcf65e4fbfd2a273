//! Keeping tasks where their memory is warm. This is for speed alone: no promise depends on it, and
//! `--cfg filch_no_placement` switches all of it off.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use filch_core::Runnable;

use super::queues::{Queue, Queues, WorkerQueues};
use crate::tuning::{BATCH, POOR_STEALS, USES_TIMEOUTS, WORTH_MOVING};

#[cfg(test)]
thread_local! {
    /// The tests of the promises run both ways.
    pub(super) static IS_ON: std::cell::Cell<bool> = const { std::cell::Cell::new(true) };
}

#[inline(always)]
fn is_on() -> bool {
    #[cfg(test)]
    return IS_ON.get();
    #[cfg(not(test))]
    cfg!(not(filch_no_placement))
}

/// Leaves a task that the driver has woken with the worker that polled it last, whose cache and allocator
/// have its memory. It is given back if that worker is `own`, is not serving light tasks or is far behind, or
/// if `own` would run it next. Measured on `services`: without it, the mean falls by 6%.
pub(super) fn forward(task: Runnable, own: &WorkerQueues, queues: &Queues) -> Result<(), Runnable> {
    let waiting = own[Queue::Ready].len();
    let home = (task.last_worker())
        .filter(|&index| is_on() && index != own.index && waiting > 0)
        .and_then(|index| queues.peers().get(index))
        .filter(|home| home.shared.heartbeat.is_serving_light_tasks())
        // With no limit, one actor draws every connection to its worker.
        .filter(|home| home[Queue::Ready].len() + home.shared.inbox.len() <= waiting + BATCH / 4);
    match home {
        Some(home) => home.shared.inbox.push(task),
        None => return Err(task),
    }
    Ok(())
}

/// Whether the task that began a slice, when it is woken again, should wait for the slice's other followers.
/// They are likely to wake it too: an HTTP/2 connection then writes all its handlers' answers at once.
/// Measured on `services`: without it, the mean falls by 3%.
#[inline]
pub(super) fn head_waits_for_followers(own: &WorkerQueues) -> bool {
    is_on() && (1..=BATCH).contains(&own[Queue::Followers].len())
}

/// The longest batch of light tasks that a thief could split, if its worker will soon be through it, and there
/// is no other work to take. The thief then does better to ask the driver for a batch of its own.
/// Measured on `services`: without it, the mean falls by 9%.
pub(super) fn batch_to_spare(queues: &Queues) -> Option<usize> {
    let mut victims = (queues.peers().iter()).filter(|peer| is_on() && peer.is_worth_a_look());
    let longest = victims.try_fold(0, |longest, peer| {
        (!peer.has_bulk()).then(|| peer.len().max(longest))
    });
    longest.filter(|batch| (1..=BATCH).contains(batch))
}

/// Notices when stealing from a worker does not pay.
///
/// Tiny tasks, or a group that wake each other all the time, run faster on one core than on two. So when
/// thieves keep running dry at once, they leave that worker's deques alone, and pushes to those wake nobody.
/// The worker ends this itself after a few ticks; if it gets stuck first, its tasks are rescued.
///
/// Below [`POOR_STEALS`] it holds by how many the poor steals outnumber the others. From there on, thieves
/// back off, and it counts the worker's ticks.
///
/// Ordering: none. The worker notifies whenever it ends a back-off, and that fence publishes the end.
#[derive(Default)]
pub(super) struct StealBackoff(AtomicU32);

const SUSPENDED: u32 = u32::MAX;

impl StealBackoff {
    #[inline]
    pub(super) fn is_on(&self) -> bool {
        USES_TIMEOUTS && is_on() && (POOR_STEALS..SUSPENDED).contains(&self.0.load(Relaxed))
    }

    /// A thief has run dry, this long after its steal.
    pub(super) fn record_steal(&self, kept_busy_for: Duration) {
        let _ = self.0.fetch_update(Relaxed, Relaxed, |poor| match poor {
            POOR_STEALS.. => None,
            _ if kept_busy_for < WORTH_MOVING => Some(poor + 1),
            _ => poor.checked_sub(1),
        });
    }

    /// Counts a timed tick of the worker. Returns whether that ended a back-off.
    pub(super) fn tick(&self) -> bool {
        let ends = self.is_on() && self.0.fetch_add(1, Relaxed) + 1 >= 2 * POOR_STEALS;
        if ends {
            // One more poor steal starts the next.
            self.0.store(POOR_STEALS - 1, Relaxed);
        }
        ends
    }

    /// Allows no back-off until the guard is dropped. For a worker that will have no tick to end one, and
    /// that nobody keeps watch on.
    #[must_use]
    #[inline]
    pub(super) fn suspend(&self) -> impl Drop {
        self.0.store(SUSPENDED, Relaxed);
        scopeguard::guard((), |()| self.0.store(0, Relaxed))
    }
}
