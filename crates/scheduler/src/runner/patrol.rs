//! Finding workers that are stuck in a poll, and a driver that nobody is turning.
//!
//! The sentinel patrols at its ticks and busy runners at their turns. Each compares what it sees with
//! what it saw last time, so they share nothing.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use filch_core::Runnable;

use super::Post;
use crate::sleep::USES_TIMEOUTS;

/// The least time between two walks, and so the shortest poll that can count as stuck. Below the
/// sentinel's tick, so that no tick is wasted.
const MIN_GAP: Duration = Duration::from_micros(600);

pub(super) struct Patrol {
    last_walk: Instant,
    /// Each worker's count of polls at the last walk.
    polls: Box<[u64]>,
    /// Stuck workers that may still have tasks.
    stuck: VecDeque<usize>,
    helm_vacancy: Option<u64>,
    driver_is_neglected: bool,
}

impl Patrol {
    pub(super) fn new(workers: usize, now: Instant) -> Self {
        Self {
            last_walk: now,
            polls: vec![0; workers].into(),
            stuck: VecDeque::new(),
            helm_vacancy: None,
            driver_is_neglected: false,
        }
    }

    /// Looks at every worker and the driver, unless it did so just now.
    pub(super) fn walk(&mut self, post: &Post, now: Instant) {
        if !USES_TIMEOUTS || now.saturating_duration_since(self.last_walk) < MIN_GAP {
            return;
        }
        self.last_walk = now;
        let scheduler = &post.scheduler;
        for (index, seen) in self.polls.iter_mut().enumerate() {
            let polls = scheduler.roster.workers[index].polls();
            let has_not_moved =
                std::mem::replace(seen, polls) == polls && index != post.activity.index;
            if has_not_moved
                && scheduler.queues.peers()[index].len() > 0
                && !self.stuck.contains(&index)
            {
                self.stuck.push_back(index);
            } else if !has_not_moved {
                self.stuck.retain(|&stuck| stuck != index);
            }
        }
        let vacancy = scheduler.driver().and_then(|_| scheduler.helm.vacancy());
        self.driver_is_neglected = vacancy.is_some() && vacancy == self.helm_vacancy;
        self.helm_vacancy = vacancy;
    }

    #[inline]
    pub(super) fn has_stuck(&self) -> bool {
        !self.stuck.is_empty()
    }

    /// Whether the last walk found that the driver had been left alone since the one before.
    pub(super) fn take_neglected_driver(&mut self) -> bool {
        std::mem::take(&mut self.driver_is_neglected)
    }

    /// Takes a task from a worker that is still stuck. Tasks are taken one at a time and run at once:
    /// moved to the back of another queue, they could be passed from one slow worker to the next for ever.
    pub(super) fn rescue(&mut self, post: &Post) -> Option<Runnable> {
        let scheduler = &post.scheduler;
        while let Some(index) = self.stuck.pop_front() {
            if scheduler.roster.workers[index].polls() == self.polls[index]
                && let Some(task) = scheduler.queues.peers()[index].pop()
            {
                self.stuck.push_back(index);
                post.activity.steal_operations.add(1);
                post.activity.stolen.add(1);
                return Some(task);
            }
        }
        None
    }
}
