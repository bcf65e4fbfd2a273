//! A stand-in for crossbeam-deque, which loom cannot see into.
//!
//! It must order no more than the real one, or it would hide a missing fence. So a push is a Release
//! fence and a Relaxed write, and the items sit behind a lock that loom does not know of. A thief can
//! lose a race, and its batch is in neither queue for a while.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use crossbeam_deque::Steal;
use filch_core::sync::{AtomicUsize, fence};

pub(crate) type Injector<T> = Queue<T>;
pub(crate) type Stealer<T> = Queue<T>;
pub(crate) type Worker<T> = Queue<T>;

pub(crate) struct Queue<T>(Arc<Inner<T>>);

struct Inner<T> {
    front: AtomicUsize,
    back: AtomicUsize,
    items: Mutex<Vec<Option<T>>>,
}

impl<T> Queue<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Inner {
            front: AtomicUsize::new(0),
            back: AtomicUsize::new(0),
            items: Mutex::default(),
        }))
    }

    pub(crate) fn new_fifo() -> Self {
        Self::new()
    }

    pub(crate) fn stealer(&self) -> Self {
        Self(self.0.clone())
    }

    pub(crate) fn push(&self, item: T) {
        self.0.items.lock().unwrap().push(Some(item));
        fence(Release);
        self.0.back.fetch_add(1, Relaxed);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        super::settle(|| self.steal())
    }

    pub(crate) fn len(&self) -> usize {
        self.span().len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.claim(1, |first, _| first)
    }

    pub(crate) fn steal_batch_with_limit(&self, to: &Self, _limit: usize) -> Steal<()> {
        self.steal_batch(to)
    }

    pub(crate) fn steal_batch(&self, to: &Self) -> Steal<()> {
        self.claim(2, |first, rest| {
            std::iter::once(first)
                .chain(rest)
                .for_each(|item| to.push(item))
        })
    }

    pub(crate) fn steal_batch_and_pop(&self, to: &Self) -> Steal<T> {
        self.claim(2, |first, rest| {
            rest.into_iter().for_each(|item| to.push(item));
            first
        })
    }

    pub(crate) fn steal_batch_with_limit_and_pop(&self, to: &Self, _limit: usize) -> Steal<T> {
        self.steal_batch_and_pop(to)
    }

    fn span(&self) -> std::ops::Range<usize> {
        self.0.front.load(Acquire)..self.0.back.load(Acquire)
    }

    fn claim<R>(&self, most: usize, deliver: impl FnOnce(T, Vec<T>) -> R) -> Steal<R> {
        let span = self.span();
        if span.is_empty() {
            return Steal::Empty;
        }
        let end = span.end.min(span.start + most);
        if self
            .0
            .front
            .compare_exchange(span.start, end, AcqRel, Acquire)
            .is_err()
        {
            return Steal::Retry;
        }
        let mut batch: Vec<T> = self.0.items.lock().unwrap()[span.start..end]
            .iter_mut()
            .flat_map(Option::take)
            .collect();
        Steal::Success(deliver(batch.remove(0), batch))
    }
}
