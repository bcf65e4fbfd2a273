//! Where ready tasks wait. Every queue is first in, first out.
//!
//! | Queue | Whose | Holds |
//! |---|---|---|
//! | next slot | a worker's | the task that it spawned or woke last |
//! | `followers` | a worker's | the other tasks of the request that it is serving |
//! | `events` | a worker's | the next task of each waiting request |
//! | `inbox` | a worker's | events for its tasks that other workers had from the driver, on their way to `events` |
//! | `backlog` | a worker's | all its other tasks |
//! | injectors | shared | what other threads queue: one for the event lane, and one for each priority |
//!
//! High and Low tasks go only to their injectors, so that their rank holds across the whole pool.

#[cfg(filch_loom)]
mod model;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_deque::Steal;
#[cfg(not(filch_loom))]
use crossbeam_deque::{Injector, Stealer, Worker as Deque};
use crossbeam_utils::CachePadded;
use filch_core::sync::AtomicBool;
use filch_core::{NextSlot, Priority, Runnable};
#[cfg(filch_loom)]
use model::{Injector, Stealer, Worker as Deque};

use super::backoff::StealBackoff;
use super::lanes::Allowance;
use super::stuck::Heartbeat;
use crate::tuning::{HANDED_CREDIT, MAX_FORWARDED_LEAD, MAX_STEAL};

/// The queues as every thread sees them.
pub(super) struct Queues {
    by_priority: [Injector<Runnable>; 3],
    events: Injector<EventTask>,
    /// Set by the first High or Low task, so that a program without any never looks for them.
    has_ranks: AtomicBool,
    peers: Box<[Peer]>,
}

/// A task in the event lane.
pub(super) struct EventTask {
    pub(super) task: Runnable,
    pub(super) allowance: Allowance,
}

/// A task taken from somewhere else, with its allowance if it is in the event lane.
pub(super) struct Taken {
    pub(super) task: Runnable,
    pub(super) allowance: Option<Allowance>,
}

/// One worker's queues, as it sees them itself.
pub(crate) struct WorkerQueues {
    pub(super) index: usize,
    pub(super) followers: Deque<EventTask>,
    pub(super) events: Deque<EventTask>,
    pub(super) backlog: Deque<Runnable>,
    pub(super) shared: Arc<Shared>,
}

/// One worker's queues, as the others see them.
pub(super) struct Peer {
    followers: Stealer<EventTask>,
    events: Stealer<EventTask>,
    backlog: Stealer<Runnable>,
    pub(super) shared: Arc<Shared>,
}

/// What both sides see in the same way. What is written often has cache lines of its own.
pub(super) struct Shared {
    pub(super) slot: CachePadded<NextSlot>,
    pub(super) heartbeat: Heartbeat,
    pub(super) backoff: StealBackoff,
    /// It can be filled as its worker parks, so searchers look in it whatever that is doing.
    inbox: Injector<EventTask>,
}

impl Queues {
    pub(super) fn new(workers: usize) -> (Self, Vec<WorkerQueues>) {
        let own = Vec::from_iter((0..workers).map(|index| WorkerQueues {
            index,
            followers: Deque::new_fifo(),
            events: Deque::new_fifo(),
            backlog: Deque::new_fifo(),
            shared: Arc::new(Shared {
                slot: CachePadded::default(),
                heartbeat: Heartbeat::default(),
                backoff: StealBackoff::default(),
                inbox: Injector::new(),
            }),
        }));
        let peers = own.iter().map(|own| Peer {
            followers: own.followers.stealer(),
            events: own.events.stealer(),
            backlog: own.backlog.stealer(),
            shared: own.shared.clone(),
        });
        let queues = Self {
            by_priority: std::array::from_fn(|_| Injector::new()),
            events: Injector::new(),
            has_ranks: AtomicBool::new(false),
            peers: peers.collect(),
        };
        (queues, own)
    }

    #[inline]
    pub(super) fn inject(&self, task: Runnable, credit: Option<u8>) {
        match (task.meta().priority(), credit) {
            (Priority::Normal, Some(credit)) => self.events.push(EventTask {
                task,
                allowance: Allowance::of_credit(credit),
            }),
            (priority, _) => {
                if priority != Priority::Normal && !self.has_ranks() {
                    // Ordering: none. A search looks in every injector, whatever this says.
                    self.has_ranks.store(true, Relaxed);
                }
                self.injector(priority).push(task);
            }
        }
    }

    #[inline]
    pub(super) fn has_ranks(&self) -> bool {
        // Ordering: as in `inject`.
        self.has_ranks.load(Relaxed)
    }

    pub(super) fn has_injected(&self, priority: Priority) -> bool {
        !self.injector(priority).is_empty()
            || (priority == Priority::Normal && self.has_injected_event())
    }

    pub(super) fn has_injected_event(&self) -> bool {
        !self.events.is_empty()
    }

    /// Whether a searcher would find a task. Next slots do not count: only a rescue takes from those.
    pub(super) fn has_work(&self) -> bool {
        !(self.events.is_empty() && self.by_priority.iter().all(Injector::is_empty))
            || self.peers.iter().any(|peer| {
                !peer.shared.inbox.is_empty() || (peer.is_worth_a_look() && peer.has_stealable())
            })
    }

    /// The most tasks that one worker has, of those that are worth a look, unless any has a backlog.
    pub(super) fn longest_batch(&self) -> Option<usize> {
        let mut victims = self.peers.iter().filter(|peer| peer.is_worth_a_look());
        victims.try_fold(0, |longest, peer| {
            let batch = peer.events.len() + peer.followers.len() + peer.shared.inbox.len();
            peer.backlog.is_empty().then_some(batch.max(longest))
        })
    }

    pub(super) fn injected_len(&self) -> usize {
        self.events.len() + self.by_priority.iter().map(Injector::len).sum::<usize>()
    }

    /// Takes the oldest task of an injector, and moves a batch of those after it to `own`'s backlog.
    pub(super) fn pop_injected(
        &self,
        priority: Priority,
        own: Option<&WorkerQueues>,
    ) -> Option<Runnable> {
        let injector = Some(self.injector(priority)).filter(|injector| !injector.is_empty())?;
        settle(|| {
            own.map_or_else(
                || injector.steal(),
                |own| injector.steal_batch_and_pop(&own.backlog),
            )
        })
    }

    pub(super) fn pop_injected_event(&self) -> Option<Taken> {
        let events = Some(&self.events).filter(|events| !events.is_empty())?;
        settle(|| events.steal()).map(Taken::from)
    }

    /// Moves a batch of the injected backlog to `own`. False if there was none.
    pub(super) fn move_injected(&self, own: &WorkerQueues) -> bool {
        let injector = self.injector(Priority::Normal);
        !injector.is_empty() && settle(|| injector.steal_batch(&own.backlog)).is_some()
    }

    /// The same for the event lane.
    pub(super) fn move_injected_events(&self, own: &WorkerQueues) -> bool {
        move_events(&self.events, own)
    }

    /// Leaves `event` with the worker that polled its task last, whose cache and allocator have the task's
    /// memory. It is given back if that worker is `own`, is asleep or is far behind, or if `own` would
    /// run it next.
    pub(super) fn forward(&self, event: EventTask, own: &WorkerQueues) -> Result<(), EventTask> {
        let Some(peer) = (event.task.last_worker())
            .filter(|&index| index != own.index)
            .and_then(|index| self.peers.get(index))
        else {
            return Err(event);
        };
        let would_run_next = own.events.is_empty() && own.followers.is_empty();
        if would_run_next
            || peer.shared.heartbeat.is_parked()
            || peer.len() > own.events.len() + MAX_FORWARDED_LEAD
        {
            return Err(event);
        }
        peer.shared.inbox.push(event);
        Ok(())
    }

    /// Takes a task from anywhere.
    pub(super) fn pop_any(&self) -> Option<Runnable> {
        let mut priorities = [Priority::High, Priority::Normal, Priority::Low].into_iter();
        priorities
            .find_map(|priority| self.pop_injected(priority, None))
            .or_else(|| {
                let stolen = || self.peers.iter().find_map(Peer::steal_including_slot);
                Some(self.pop_injected_event().or_else(stolen)?.task)
            })
    }

    pub(super) fn peers(&self) -> &[Peer] {
        &self.peers
    }

    #[inline]
    fn injector(&self, priority: Priority) -> &Injector<Runnable> {
        &self.by_priority[priority as usize]
    }
}

impl WorkerQueues {
    /// The tasks in its deques, which others may steal.
    pub(super) fn stealable(&self) -> usize {
        self.followers.len() + self.events.len() + self.backlog.len()
    }

    /// Moves the inbox to `events`. False if there was nothing in it.
    pub(super) fn collect_inbox(&self) -> bool {
        // A batch has at least one task. With no limit, a busy sender could keep us here.
        let most_batches = self.shared.inbox.len();
        let moved = (0..most_batches).take_while(|_| move_events(&self.shared.inbox, self));
        moved.count() > 0
    }

    /// The deque in which a task that a request spawns or wakes should wait, if others are waiting already.
    ///
    /// They are likely to wake it too: an HTTP/2 connection that runs after all its handlers writes their
    /// answers at once. And requests that advance in step run the same code in a row. More than `limit`
    /// other requests are not worth waiting for.
    pub(super) fn batch_to_join(&self, limit: usize) -> Option<&Deque<EventTask>> {
        if self.followers.is_empty() {
            Some(&self.events).filter(|events| (1..=limit).contains(&events.len()))
        } else {
            Some(&self.followers)
        }
    }

    /// The tasks in its deques, and the one in the next slot.
    pub(super) fn len(&self) -> usize {
        self.stealable() + usize::from(!self.shared.slot.is_empty())
    }
}

impl Peer {
    /// A worker that is parked has no tasks in its deques, and one that thieves back off from has none for them.
    pub(super) fn is_worth_a_look(&self) -> bool {
        !(self.shared.heartbeat.is_parked() || self.shared.backoff.is_on())
    }

    pub(super) fn has_stealable(&self) -> bool {
        !(self.backlog.is_empty()
            && self.events.is_empty()
            && self.followers.is_empty()
            && self.shared.inbox.is_empty())
    }

    /// Takes the oldest task of the inbox, and moves a batch of the rest to `own`.
    pub(super) fn steal_from_inbox(&self, own: Option<&WorkerQueues>) -> Option<Taken> {
        let inbox = Some(&self.shared.inbox).filter(|inbox| !inbox.is_empty())?;
        let steal = || {
            own.map_or_else(
                || inbox.steal(),
                |own| inbox.steal_batch_and_pop(&own.events),
            )
        };
        settle(steal).map(Taken::from)
    }

    /// Takes the oldest task of the first deque that has any, events before the backlog, and moves up to
    /// half of the rest of that deque to `own`.
    pub(super) fn steal(&self, own: Option<&WorkerQueues>) -> Option<Taken> {
        self.steal_event(own)
            .or_else(|| self.steal_from_backlog(own))
    }

    /// Takes one task, starting with the next slot. That one's lane is not known, so it counts as an event.
    pub(super) fn steal_including_slot(&self) -> Option<Taken> {
        let allowance = Some(Allowance::of_credit(HANDED_CREDIT));
        (self
            .shared
            .slot
            .take()
            .map(|task| Taken { task, allowance }))
        .or_else(|| self.steal_event(None))
        .or_else(|| self.steal_from_inbox(None))
        .or_else(|| self.steal_from_backlog(None))
    }

    fn steal_event(&self, own: Option<&WorkerQueues>) -> Option<Taken> {
        let own = own.map(|own| &own.events);
        let event = steal_from(&self.events, own).or_else(|| steal_from(&self.followers, own));
        event.map(Taken::from)
    }

    fn steal_from_backlog(&self, own: Option<&WorkerQueues>) -> Option<Taken> {
        let task = steal_from(&self.backlog, own.map(|own| &own.backlog))?;
        Some(Taken {
            task,
            allowance: None,
        })
    }

    /// Evens out the backlogs, if this one is at least twice as long as `own`, which has `own_len` tasks.
    pub(super) fn share_backlog(&self, own: &WorkerQueues, own_len: usize) -> bool {
        let len = self.backlog.len();
        let limit = (len + 1).saturating_sub(own_len) / 2;
        len >= 2 * own_len.max(1)
            && settle(|| {
                self.backlog
                    .steal_batch_with_limit(&own.backlog, limit.min(MAX_STEAL))
            })
            .is_some()
    }

    pub(super) fn len(&self) -> usize {
        self.followers.len()
            + self.events.len()
            + self.backlog.len()
            + self.shared.inbox.len()
            + usize::from(!self.shared.slot.is_empty())
    }
}

impl From<EventTask> for Taken {
    fn from(EventTask { task, allowance }: EventTask) -> Self {
        Self {
            task,
            allowance: Some(allowance),
        }
    }
}

/// Moves a batch. False if there was none.
fn move_events(from: &Injector<EventTask>, own: &WorkerQueues) -> bool {
    !from.is_empty() && settle(|| from.steal_batch(&own.events)).is_some()
}

fn steal_from<T>(victim: &Stealer<T>, own: Option<&Deque<T>>) -> Option<T> {
    if victim.is_empty() {
        return None;
    }
    settle(|| {
        own.map_or_else(
            || victim.steal(),
            |own| victim.steal_batch_with_limit_and_pop(own, MAX_STEAL),
        )
    })
}

/// `Retry` means that another thread won a race, never that the queue is empty.
fn settle<T>(mut steal: impl FnMut() -> Steal<T>) -> Option<T> {
    loop {
        match steal() {
            Steal::Success(taken) => return Some(taken),
            Steal::Empty => return None,
            Steal::Retry => {}
        }
    }
}
