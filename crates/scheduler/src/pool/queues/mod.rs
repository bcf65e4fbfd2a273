//! Where ready tasks wait. Every queue is first in, first out.
//!
//! Each worker has a next slot, the deques that [`Queue`] names, and an inbox. What other threads queue goes
//! to the [injectors](Inlet). So do High and Low tasks, so that their rank holds across the whole pool.

#[cfg(filch_loom)]
mod model;

use std::ops::Index;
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

use super::placement::StealBackoff;
use super::stuck::Heartbeat;
use crate::tuning::{CROWD, MAX_STEAL};

/// One of a worker's deques.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Queue {
    /// What the current slice has spawned or woken, apart from the last, which is in the next slot.
    Followers,
    /// Light tasks, each of which will begin a slice.
    Ready,
    /// Heavy tasks that gave way to light ones during a quantum, and go on before the other heavy ones.
    Interrupted,
    /// Tasks that have used a slice in short polls.
    Heavy,
    /// Crowds, none of which has been polled since it was spawned or woken with the others.
    New,
}

impl Queue {
    pub(super) const LIGHT: [Self; 2] = [Self::Ready, Self::Followers];
    pub(super) const BULK: [Self; 3] = [Self::Heavy, Self::Interrupted, Self::New];
}

/// One of the pool's injectors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Inlet {
    High,
    /// Light tasks that other threads have woken, and those of workers whose polls are slow.
    Ready,
    /// Tasks whose polls are long, and the heavy ones of stand-ins.
    Heavy,
    /// On the way to [`Queue::New`]: the spawns of other threads.
    New,
    Low,
}

impl Inlet {
    const ALL: [Self; 5] = [Self::High, Self::Ready, Self::Heavy, Self::New, Self::Low];
}

/// Which tasks a runner takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reach {
    All,
    /// Those of a standby thread.
    Light,
}

/// The queues as every thread sees them.
pub(super) struct Queues {
    injectors: [Injector<Runnable>; 5],
    /// Set by the first High or Low task, so that a program without any never looks for them.
    ///
    /// Ordering: none. A search looks in every injector, whatever this says.
    has_ranks: AtomicBool,
    peers: Box<[Peer]>,
}

/// One worker's queues, as it sees them itself.
pub(crate) struct WorkerQueues {
    pub(super) index: usize,
    deques: [Deque<Runnable>; 5],
    pub(super) shared: Arc<Shared>,
}

/// One worker's queues, as the others see them.
pub(super) struct Peer {
    deques: [Stealer<Runnable>; 5],
    pub(super) shared: Arc<Shared>,
}

/// What both sides see in the same way. What is written often has cache lines of its own.
pub(super) struct Shared {
    pub(super) slot: CachePadded<NextSlot>,
    pub(super) heartbeat: Heartbeat,
    pub(super) backoff: StealBackoff,
    /// Ready tasks that other workers had from the driver. It can be filled as its worker parks, so
    /// searchers look in it whatever that is doing.
    pub(super) inbox: Injector<Runnable>,
}

impl Queues {
    pub(super) fn new(workers: usize) -> (Self, Vec<WorkerQueues>) {
        let own = Vec::from_iter((0..workers).map(|index| WorkerQueues {
            index,
            deques: std::array::from_fn(|_| Deque::new_fifo()),
            shared: Arc::new(Shared {
                slot: CachePadded::default(),
                heartbeat: Heartbeat::default(),
                backoff: StealBackoff::default(),
                inbox: Injector::new(),
            }),
        }));
        let peers = own.iter().map(|own| Peer {
            deques: own.deques.each_ref().map(Deque::stealer),
            shared: own.shared.clone(),
        });
        let queues = Self {
            injectors: std::array::from_fn(|_| Injector::new()),
            has_ranks: AtomicBool::new(false),
            peers: peers.collect(),
        };
        (queues, own)
    }

    /// Puts a Normal task in `inlet`, unless it is the tail of a crowd, and another in that of its priority.
    #[inline]
    pub(super) fn inject(&self, task: Runnable, inlet: Inlet) {
        let inlet = match task.meta().priority() {
            Priority::Normal if inlet == Inlet::Ready && self[inlet].len() >= CROWD => Inlet::New,
            Priority::Normal => inlet,
            priority => {
                if !self.has_ranks() {
                    self.has_ranks.store(true, Relaxed);
                }
                if priority == Priority::High {
                    Inlet::High
                } else {
                    Inlet::Low
                }
            }
        };
        self[inlet].push(task);
    }

    #[inline]
    pub(super) fn has_ranks(&self) -> bool {
        self.has_ranks.load(Relaxed)
    }

    #[inline]
    pub(super) fn has(&self, inlet: Inlet) -> bool {
        !self[inlet].is_empty()
    }

    /// Whether a runner may take a task from `inlet`. A few spawns from outside count as light.
    pub(super) fn offers(&self, inlet: Inlet, reach: Reach) -> bool {
        self.has(inlet)
            && match (reach, inlet) {
                (Reach::All, _) | (_, Inlet::High | Inlet::Ready) => true,
                (Reach::Light, Inlet::New) => self[inlet].len() <= CROWD,
                (Reach::Light, Inlet::Heavy | Inlet::Low) => false,
            }
    }

    /// Whether a searcher would find a task. Next slots do not count: only a rescue takes from those.
    pub(super) fn has_work(&self, reach: Reach) -> bool {
        Inlet::ALL.iter().any(|&inlet| self.offers(inlet, reach))
            || self.peers.iter().any(|peer| {
                !peer.shared.inbox.is_empty()
                    || (peer.is_worth_a_look() && peer.has_stealable(reach))
            })
    }

    pub(super) fn injected_len(&self) -> usize {
        self.injectors.iter().map(Injector::len).sum()
    }

    pub(super) fn pop(&self, inlet: Inlet) -> Option<Runnable> {
        self.has(inlet).then(|| settle(|| self[inlet].steal()))?
    }

    /// Takes a task from anywhere.
    pub(super) fn pop_any(&self) -> Option<Runnable> {
        let stolen = |peer: &Peer| peer.rescue_light().or_else(|| peer.rescue_bulk());
        (Inlet::ALL.iter().find_map(|&inlet| self.pop(inlet)))
            .or_else(|| self.peers.iter().find_map(stolen))
    }

    pub(super) fn peers(&self) -> &[Peer] {
        &self.peers
    }
}

impl Index<Inlet> for Queues {
    type Output = Injector<Runnable>;

    #[inline(always)]
    fn index(&self, inlet: Inlet) -> &Self::Output {
        &self.injectors[inlet as usize]
    }
}

impl WorkerQueues {
    /// The tasks in its deques, which others may steal.
    pub(super) fn stealable(&self) -> usize {
        self.deques.iter().map(Deque::len).sum()
    }

    /// The tasks in its deques, and the one in the next slot.
    pub(super) fn len(&self) -> usize {
        self.stealable() + usize::from(!self.shared.slot.is_empty())
    }

    #[inline]
    pub(super) fn has_bulk(&self) -> bool {
        Queue::BULK.iter().any(|&queue| !self[queue].is_empty())
    }

    /// Moves a batch of `from`. False if there was none.
    #[inline]
    pub(super) fn take_batch(&self, from: &Injector<Runnable>, to: Queue) -> bool {
        !from.is_empty() && settle(|| from.steal_batch(&self[to])).is_some()
    }

    /// Moves what `from` holds. False if that is nothing.
    #[inline]
    pub(super) fn take_all(&self, from: &Injector<Runnable>, to: Queue) -> bool {
        // A batch has at least one task. With no limit, a busy sender could keep us here.
        !from.is_empty()
            && (0..from.len())
                .take_while(|_| self.take_batch(from, to))
                .count()
                > 0
    }
}

impl Index<Queue> for WorkerQueues {
    type Output = Deque<Runnable>;

    #[inline(always)]
    fn index(&self, queue: Queue) -> &Self::Output {
        &self.deques[queue as usize]
    }
}

impl Peer {
    /// A worker that is parked has no tasks in its deques, and one that thieves back off from has none for them.
    pub(super) fn is_worth_a_look(&self) -> bool {
        !(self.shared.heartbeat.is_parked() || self.shared.backoff.is_on())
    }

    pub(super) fn has_stealable(&self, reach: Reach) -> bool {
        self.has_any_in(&Queue::LIGHT) || (reach == Reach::All && self.has_bulk())
    }

    /// Whether [`rescue_light`](Self::rescue_light) would find a task.
    pub(super) fn has_light(&self) -> bool {
        !(self.shared.slot.is_empty() && self.shared.inbox.is_empty())
            || self.has_any_in(&Queue::LIGHT)
    }

    pub(super) fn has_bulk(&self) -> bool {
        self.has_any_in(&Queue::BULK)
    }

    fn has_any_in(&self, queues: &[Queue]) -> bool {
        queues.iter().any(|&queue| !self[queue].is_empty())
    }

    /// Takes the oldest task of the inbox, and moves a batch of the rest to `own`.
    pub(super) fn steal_from_inbox(&self, own: Option<&WorkerQueues>) -> Option<Runnable> {
        let inbox = Some(&self.shared.inbox).filter(|inbox| !inbox.is_empty())?;
        settle(|| match own {
            Some(own) => inbox.steal_batch_and_pop(&own[Queue::Ready]),
            None => inbox.steal(),
        })
    }

    /// Takes the oldest task of the first of `queues` that has any, and moves up to half of the rest of that
    /// to its like in `own`.
    pub(super) fn steal(&self, queues: &[Queue], own: Option<&WorkerQueues>) -> Option<Runnable> {
        let mut filled = queues.iter().filter(|&&queue| !self[queue].is_empty());
        filled.find_map(|&queue| {
            settle(|| match own {
                Some(own) => self[queue].steal_batch_with_limit_and_pop(&own[queue], MAX_STEAL),
                None => self[queue].steal(),
            })
        })
    }

    /// Takes one light task, starting with the next slot.
    pub(super) fn rescue_light(&self) -> Option<Runnable> {
        (self.shared.slot.take())
            .or_else(|| self.steal_from_inbox(None))
            .or_else(|| self.steal(&Queue::LIGHT, None))
    }

    pub(super) fn rescue_bulk(&self) -> Option<Runnable> {
        self.steal(&Queue::BULK, None)
    }

    /// Evens out `queue`, if this one is at least twice as long as `own`'s.
    pub(super) fn share(&self, queue: Queue, own: &WorkerQueues) {
        let (len, own_len) = (self[queue].len(), own[queue].len());
        if len >= 2 * own_len.max(1) {
            let limit = (len - own_len).div_ceil(2).min(MAX_STEAL);
            settle(|| self[queue].steal_batch_with_limit(&own[queue], limit));
        }
    }

    pub(super) fn len(&self) -> usize {
        self.deques.iter().map(Stealer::len).sum::<usize>()
            + self.shared.inbox.len()
            + usize::from(!self.shared.slot.is_empty())
    }
}

impl Index<Queue> for Peer {
    type Output = Stealer<Runnable>;

    #[inline(always)]
    fn index(&self, queue: Queue) -> &Self::Output {
        &self.deques[queue as usize]
    }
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
