//! Where ready tasks wait.
//!
//! Each worker has a FIFO deque, which others steal from, and a *next slot* for the task that it
//! spawned or woke last. Every other thread pushes to an injector. There is one for each priority,
//! and High and Low tasks go nowhere else, so that their rank holds across the whole pool.

#[cfg(filch_loom)]
mod model;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_deque::Steal;
#[cfg(not(filch_loom))]
use crossbeam_deque::{Injector, Stealer, Worker};
use crossbeam_utils::CachePadded;
use filch_core::sync::AtomicBool;
use filch_core::{Priority, Runnable, Slot};
#[cfg(filch_loom)]
use model::{Injector, Stealer, Worker};

/// The most tasks in one steal. With crossbeam's default of 32, a thief of tiny tasks is back so often
/// that its victim spawns half as fast.
const MAX_STEAL: usize = 1024;

/// The queues as every thread sees them.
pub(crate) struct Queues {
    injectors: [Injector<Runnable>; 3],
    /// Set by the first High or Low task, so that a program without any never looks for them.
    has_ranks: AtomicBool,
    peers: Box<[Peer]>,
}

/// One worker's queues, as the others see them.
pub(crate) struct Peer {
    stealer: Stealer<Runnable>,
    slot: Arc<CachePadded<Slot>>,
}

/// One worker's queues, as it sees them itself.
pub(crate) struct OwnQueue {
    pub(crate) index: usize,
    pub(crate) deque: Worker<Runnable>,
    pub(crate) slot: Arc<CachePadded<Slot>>,
}

impl Queues {
    pub(crate) fn new(workers: usize) -> (Self, Vec<OwnQueue>) {
        let own: Vec<_> = (0..workers)
            .map(|index| OwnQueue {
                index,
                deque: Worker::new_fifo(),
                slot: Arc::default(),
            })
            .collect();
        let peers = own
            .iter()
            .map(|own| Peer {
                stealer: own.deque.stealer(),
                slot: own.slot.clone(),
            })
            .collect();
        (
            Self {
                injectors: std::array::from_fn(|_| Injector::new()),
                has_ranks: AtomicBool::new(false),
                peers,
            },
            own,
        )
    }

    #[inline]
    pub(crate) fn inject(&self, task: Runnable, priority: Priority) {
        if priority != Priority::Normal && !self.has_ranks() {
            // Ordering: none. A search looks in every injector, whatever this says.
            self.has_ranks.store(true, Relaxed);
        }
        self.injector(priority).push(task);
    }

    #[inline]
    pub(crate) fn has_ranks(&self) -> bool {
        // Ordering: as in `inject`.
        self.has_ranks.load(Relaxed)
    }

    pub(crate) fn has_injected(&self, priority: Priority) -> bool {
        !self.injector(priority).is_empty()
    }

    pub(crate) fn has_any_injected(&self) -> bool {
        self.injectors.iter().any(|injector| !injector.is_empty())
    }

    /// Whether any deque has a task. Next slots do not count: only a patrol takes from those.
    pub(crate) fn has_stealable(&self) -> bool {
        self.peers.iter().any(|peer| !peer.stealer.is_empty())
    }

    pub(crate) fn injected_len(&self) -> usize {
        self.injectors.iter().map(Injector::len).sum()
    }

    pub(crate) fn pop_injected(&self, priority: Priority) -> Option<Runnable> {
        let injector = self.injector(priority);
        if injector.is_empty() {
            None
        } else {
            settle(|| injector.steal())
        }
    }

    /// Takes the oldest injected Normal task, and moves a batch of those after it to `own`.
    pub(crate) fn pop_injected_batch(&self, own: &OwnQueue) -> Option<Runnable> {
        let injector = self.injector(Priority::Normal);
        if injector.is_empty() {
            None
        } else {
            settle(|| injector.steal_batch_and_pop(&own.deque))
        }
    }

    /// Moves a batch of injected Normal tasks to `own`. False if there were none.
    pub(crate) fn move_injected_batch(&self, own: &OwnQueue) -> bool {
        let injector = self.injector(Priority::Normal);
        !injector.is_empty() && settle(|| injector.steal_batch(&own.deque)).is_some()
    }

    /// Takes a task from anywhere.
    pub(crate) fn pop_any(&self) -> Option<Runnable> {
        let injected = [Priority::High, Priority::Normal, Priority::Low]
            .into_iter()
            .find_map(|p| self.pop_injected(p));
        injected.or_else(|| self.peers.iter().find_map(|peer| peer.raid(None)))
    }

    pub(crate) fn peers(&self) -> &[Peer] {
        &self.peers
    }

    #[inline]
    fn injector(&self, priority: Priority) -> &Injector<Runnable> {
        &self.injectors[priority as usize]
    }
}

impl Peer {
    /// Takes the oldest task of the deque, and moves up to half of the rest to `own`.
    pub(crate) fn steal(&self, own: Option<&OwnQueue>) -> Option<Runnable> {
        if self.stealer.is_empty() {
            return None;
        }
        settle(|| match own {
            Some(own) => self
                .stealer
                .steal_batch_with_limit_and_pop(&own.deque, MAX_STEAL),
            None => self.stealer.steal(),
        })
    }

    /// Like [`steal`](Self::steal), but starts with the next slot.
    pub(crate) fn raid(&self, own: Option<&OwnQueue>) -> Option<Runnable> {
        self.slot.take().or_else(|| self.steal(own))
    }

    pub(crate) fn len(&self) -> usize {
        self.stealer.len() + usize::from(!self.slot.is_empty())
    }
}

/// Frees the buffers that deques have outgrown. Their collector runs only as they are used, so after a
/// burst it would keep the last few for as long as the runtime is idle.
pub(crate) fn free_old_buffers() {
    // A buffer must be two epochs old, and a flush frees a few at a time.
    const FLUSHES: usize = 8;
    (0..FLUSHES).for_each(|_| crossbeam_epoch::pin().flush());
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
