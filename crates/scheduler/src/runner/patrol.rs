//! Finding workers that are stuck in a poll.
//!
//! A worker's heart beats whenever it reads the clock, which is every 200 µs or so while its polls keep
//! returning. The sentinel looks for hearts that have stopped at its ticks, and busy runners at their turns.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use filch_core::Runnable;

use super::Post;
use crate::sleep::{Source, USES_TIMEOUTS};

/// A worker with no heartbeat for this long is stuck, or asleep. Three turns, so that one which is merely
/// late keeps its tasks.
const STUCK_AFTER: Duration = Duration::from_micros(600);

/// How many tasks are taken from a stuck worker one at a time.
const SINGLE_RESCUES: u32 = 16;

pub(super) struct Patrol {
    last_walk: Instant,
    /// Stuck workers that may still have tasks.
    stuck: VecDeque<Stuck>,
}

struct Stuck {
    index: usize,
    /// Its last heartbeat.
    beat: Instant,
    rescued: u32,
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
            } else if queues.len() > 0
                && !self
                    .stuck
                    .iter()
                    .any(|stuck| stuck.index == worker.index && stuck.beat == beat)
            {
                self.stuck.push_back(Stuck {
                    index: worker.index,
                    beat,
                    rescued: 0,
                });
            }
        }
        pulse
    }

    #[inline]
    pub(super) fn has_stuck(&self) -> bool {
        !self.stuck.is_empty()
    }

    /// Takes a task from a worker that is still stuck, to be run at once. Moved to the back of our own
    /// queue instead, tasks could be passed from one slow worker to the next for ever. But once we have
    /// run many while it stayed stuck, we are the faster by far, and take a batch.
    pub(super) fn rescue(&mut self, post: &Post) -> Option<Runnable> {
        let scheduler = &post.scheduler;
        while let Some(mut stuck) = self.stuck.pop_front() {
            if scheduler.roster.workers[stuck.index].last_heartbeat() != stuck.beat {
                continue;
            }
            let queues = &scheduler.queues.peers()[stuck.index];
            let own = post
                .own
                .as_ref()
                .filter(|_| stuck.rescued >= SINGLE_RESCUES);
            let before = own.map_or(0, |own| own.deque.len());
            let Some(task) = queues.raid(own) else {
                continue;
            };
            let moved = own.map_or(0, |own| own.deque.len().saturating_sub(before));
            if own.is_some() {
                // A runner that looked while the batch was on its way may have gone to sleep.
                scheduler.notify(Source::Deque);
            }
            post.activity.count_steal(1 + moved);
            stuck.rescued = stuck.rescued.saturating_add(1);
            self.stuck.push_back(stuck);
            return Some(task);
        }
        None
    }
}
