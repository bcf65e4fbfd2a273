//! Finding workers that are stuck in a poll.
//!
//! A worker's heart beats whenever it reads the clock, which is every 200 µs or so while its polls keep
//! returning. The sentinel looks for hearts that have stopped at its ticks, and busy runners at their turns.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use filch_core::Runnable;

use super::Post;
use crate::sleep::USES_TIMEOUTS;

/// A worker with no heartbeat for this long is stuck, or asleep. Three turns, so that one which is merely
/// late keeps its tasks.
const STUCK_AFTER: Duration = Duration::from_micros(600);

pub(super) struct Patrol {
    last_walk: Instant,
    /// Stuck workers that may still have tasks, each with its last heartbeat.
    stuck: VecDeque<(usize, Instant)>,
}

/// What a walk found out about the other workers.
#[derive(PartialEq)]
pub(super) enum Pulse {
    /// One of them at least will turn the driver soon.
    Found,
    None,
}

impl Patrol {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            last_walk: now,
            stuck: VecDeque::new(),
        }
    }

    /// Walks, unless it did so lately: reading the others' hearts slows them down.
    pub(super) fn walk_if_due(&mut self, post: &Post, now: Instant) {
        if USES_TIMEOUTS && now - self.last_walk >= STUCK_AFTER {
            self.walk(post, now);
        }
    }

    /// Notes which workers are stuck with tasks waiting.
    pub(super) fn walk(&mut self, post: &Post, now: Instant) -> Pulse {
        self.last_walk = now;
        let workers = post
            .scheduler
            .roster
            .workers
            .iter()
            .zip(post.scheduler.queues.peers());
        let mut pulse = Pulse::None;
        for (worker, queues) in workers.filter(|(worker, _)| worker.index != post.activity.index) {
            let beat = worker.last_heartbeat();
            if now - beat < STUCK_AFTER {
                pulse = Pulse::Found;
            } else if queues.len() > 0 && !self.stuck.contains(&(worker.index, beat)) {
                self.stuck.push_back((worker.index, beat));
            }
        }
        pulse
    }

    #[inline]
    pub(super) fn has_stuck(&self) -> bool {
        !self.stuck.is_empty()
    }

    /// Takes a task from a worker that is still stuck. Tasks are taken one at a time and run at once:
    /// moved to the back of another queue, they could be passed from one slow worker to the next for ever.
    pub(super) fn rescue(&mut self, post: &Post) -> Option<Runnable> {
        let scheduler = &post.scheduler;
        while let Some((index, beat)) = self.stuck.pop_front() {
            if scheduler.roster.workers[index].last_heartbeat() == beat
                && let Some(task) = scheduler.queues.peers()[index].pop()
            {
                self.stuck.push_back((index, beat));
                post.activity.count_steal(1);
                return Some(task);
            }
        }
        None
    }
}
