//! Which task a runner takes next: that in its next slot, else from its deque, else from the injector.
//!
//! So that nothing starves, the slot's streak is capped, and a *guest* may go ahead of them all.

use filch_core::{Priority, Runnable, sync};

use super::{Post, Runner};
use crate::sleep::Source;

/// How many tasks in a row may come from the next slot while the deque waits. A longer streak keeps
/// a pair of tasks in the cache; a turn ends it early, so that slow polls do not add up.
const MAX_STREAK: u32 = 16;

/// Batches to take from the injector at a turn: more tasks than there are polls between two turns,
/// so that tasks which never finish cannot make it back up.
const INJECTOR_BATCHES_PER_TURN: usize = 4;

#[derive(Default)]
pub(super) struct Order {
    /// Tasks taken from the next slot in a row.
    streak: u32,
    injector_is_due: bool,
    /// Whether the last task was taken ahead of our own queue. The next one never is.
    served_guest: bool,
    /// How far back in the deque the last injected task is, at most.
    injected_depth: usize,
}

impl Order {
    /// Lets the injector, and then the deque, go ahead of the next slot.
    pub(super) fn take_turn(&mut self) {
        self.injector_is_due = true;
        self.streak = MAX_STREAK;
    }
}

impl Runner {
    /// The next task, short of stealing.
    #[inline]
    pub(crate) fn next_task(&mut self) -> Option<Runnable> {
        if self.scheduler().queues.has_ranks() {
            self.next_by_priority()
        } else {
            self.next_normal()
        }
    }

    #[inline(never)]
    fn next_by_priority(&mut self) -> Option<Runnable> {
        let queues = &self.post.scheduler.queues;
        let (high, low) = (
            queues.has_injected(Priority::High),
            queues.has_injected(Priority::Low),
        );
        let normal = !(high || low)
            || self.post.has_own_tasks()
            || self.patrol.has_stuck()
            || queues.has_injected(Priority::Normal)
            || queues.has_stealable();
        match self.shares.choose([high, normal, low], sync::now) {
            Priority::Normal => self.next_normal(),
            ranked => queues.pop_injected(ranked).or_else(|| self.next_normal()),
        }
    }

    #[inline(always)]
    fn next_normal(&mut self) -> Option<Runnable> {
        if (self.order.injector_is_due || self.patrol.has_stuck())
            && let Some(guest) = self.next_guest()
        {
            return Some(guest);
        }
        self.next_own().or_else(|| self.next_injected())
    }

    #[inline(always)]
    fn next_own(&mut self) -> Option<Runnable> {
        let own = self.post.own.as_ref()?;
        if let Some(task) = own.slot.take() {
            if self.order.streak < MAX_STREAK || own.deque.is_empty() {
                self.order.streak = self.order.streak.saturating_add(1);
                return Some(task);
            }
            self.post.push_back(own, task);
        }
        self.order.streak = 0;
        self.order.injected_depth = self.order.injected_depth.saturating_sub(1);
        own.deque.pop()
    }

    /// A task to run ahead of our own: from the injector at its turn, or from a stuck worker.
    #[inline(never)]
    fn next_guest(&mut self) -> Option<Runnable> {
        if std::mem::take(&mut self.order.served_guest) {
            return None;
        }
        let injected = std::mem::take(&mut self.order.injector_is_due)
            .then(|| self.injector_turn())
            .flatten();
        let guest = injected.or_else(|| self.patrol.rescue(&self.post));
        self.order.served_guest = guest.is_some();
        guest
    }

    /// Moves injected tasks to the deque. The first runs at once, unless that would overtake others.
    fn injector_turn(&mut self) -> Option<Runnable> {
        let overtakes = self.order.injected_depth > 0 && self.post.has_own_tasks();
        let first = if overtakes {
            None
        } else {
            Some(self.next_injected()?)
        };
        let Post { scheduler, own, .. } = &*self.post;
        if let Some(own) = own
            && (0..INJECTOR_BATCHES_PER_TURN)
                .take_while(|_| scheduler.queues.move_injected_batch(own))
                .count()
                > 0
        {
            self.order.injected_depth = own.deque.len();
            scheduler.notify(Source::Deque);
        }
        first
    }

    pub(super) fn next_injected(&mut self) -> Option<Runnable> {
        let Post { scheduler, own, .. } = &*self.post;
        let Some(own) = own else {
            return scheduler.queues.pop_injected(Priority::Normal);
        };
        let before = own.deque.len();
        let first = scheduler.queues.pop_injected_batch(own)?;
        if !own.deque.is_empty() {
            // A runner that looked while the batch was on its way may have gone to sleep.
            scheduler.notify(Source::Deque);
        }
        let after = own.deque.len();
        self.order.injected_depth = if after > before { after } else { 0 };
        Some(first)
    }
}
