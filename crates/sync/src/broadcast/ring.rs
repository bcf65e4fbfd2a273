//! The messages of a `broadcast` channel. Each has a position, counted from 0, and is in the slot that
//! its low bits name until one a lap later takes its place.
//!
//! A send holds the lock on `receivers`, and within it the slot's, while it advances `sent`. So a
//! receiver is counted in exactly the messages from its subscription to its drop, and every position
//! below `sent` has been written.

use std::mem;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::Relaxed;

use filch_core::sync::plain::AtomicU64;

use super::error::TryRecvError;
use super::pages::Pages;
use crate::event::{Event, Snapshot};
use crate::panics::FirstPanic;
use crate::primitives::{Lock, LockGuard};
use crate::senders::Senders;

pub(super) struct Ring<T> {
    slots: Pages<Lock<Slot<T>>>,
    receivers: Lock<usize>,
    /// Its version is the next position. Closed when the last sender goes.
    pub(super) sent: Event,
    /// Advances each time the last receiver goes.
    pub(super) deserted: Event,
    pub(super) senders: Senders,
}

// The only user code under a lock is `clone`, which runs once the counts are up to date.
impl<T> UnwindSafe for Ring<T> {}
impl<T> RefUnwindSafe for Ring<T> {}

struct Slot<T> {
    position: u64,
    /// How many receivers have yet to read the message.
    unread: usize,
    message: Option<T>,
}

impl<T> Slot<T> {
    /// Counts a reader. The last is given the message, to drop outside the lock.
    fn count_reader(&mut self) -> Option<T> {
        self.unread -= 1;
        self.message.take_if(|_| self.unread == 0)
    }
}

impl<T> Ring<T> {
    #[track_caller]
    pub(super) fn new(capacity: usize) -> Self {
        assert!(
            (1..=usize::MAX / 2).contains(&capacity),
            "a broadcast channel's capacity must be from 1 to usize::MAX / 2, not {capacity}"
        );
        Self {
            slots: Pages::new(capacity.next_power_of_two()),
            receivers: Lock::new(0),
            sent: Event::new(),
            deserted: Event::new(),
            senders: Senders::one(),
        }
    }

    #[inline]
    fn slot(&self, position: u64) -> LockGuard<'_, Slot<T>> {
        let empty = || {
            Lock::new(Slot {
                position: 0,
                unread: 0,
                message: None,
            })
        };
        self.slots.get(position as usize, empty).lock()
    }

    /// The position of the next message.
    pub(super) fn end(&self) -> u64 {
        self.sent.now().version()
    }

    /// The oldest position that is kept when the next is `end`.
    fn start(&self, end: u64) -> u64 {
        end.saturating_sub(self.slots.len() as u64)
    }

    pub(super) fn receivers(&self) -> usize {
        *self.receivers.lock()
    }

    /// Returns how many receivers there are, or the message if there is none.
    pub(super) fn send(&self, message: T) -> Result<usize, T> {
        let receivers = self.receivers.lock();
        let unread = *receivers;
        if unread == 0 {
            return Err(message);
        }
        let position = self.end();
        let mut slot = self.slot(position);
        let new = Slot {
            position,
            unread,
            message: Some(message),
        };
        let _overwritten = mem::replace(&mut *slot, new);
        let change = self.sent.advance();
        drop((slot, receivers));
        change.wake();
        Ok(unread)
    }

    /// Reads the message at `cursor`, and moves that on. `now` is a recent state of `sent`.
    #[inline]
    pub(super) fn receive(&self, cursor: &AtomicU64, now: Snapshot) -> Result<T, TryRecvError>
    where
        T: Clone,
    {
        let next = cursor.load(Relaxed);
        if next >= now.version() {
            return Err(match now.is_closed() {
                true => TryRecvError::Closed,
                false => TryRecvError::Empty,
            });
        }
        let mut slot = self.slot(next);
        if slot.position != next {
            let oldest = self.start(self.end());
            cursor.store(oldest, Relaxed);
            return Err(TryRecvError::Lagged(oldest - next));
        }
        cursor.store(next + 1, Relaxed);
        match slot.count_reader() {
            // The last reader clones as well, so that what it gets does not depend on timing.
            Some(message) => {
                drop(slot);
                Ok(message.clone())
            }
            None => Ok((slot.message.clone()).expect("a message is kept while it has readers")),
        }
    }

    /// How many of the kept messages some receiver has yet to read.
    pub(super) fn unread(&self) -> usize {
        let _no_sends = self.receivers.lock();
        let end = self.end();
        // Receivers read in order, so those messages are the newest.
        let (mut low, mut high) = (self.start(end), end);
        while low < high {
            let middle = low.midpoint(high);
            match self.slot(middle).unread {
                0 => low = middle + 1,
                _ => high = middle,
            }
        }
        (end - low) as usize
    }

    /// Adds a receiver, and returns the position of its first message.
    pub(super) fn subscribe(&self) -> u64 {
        let mut receivers = self.receivers.lock();
        *receivers += 1;
        self.end()
    }

    /// Removes a receiver that has read up to `next`.
    pub(super) fn unsubscribe(&self, next: u64) {
        let (is_last, end) = {
            let mut receivers = self.receivers.lock();
            *receivers -= 1;
            (*receivers == 0, self.end())
        };
        let mut panic = FirstPanic::default();
        for position in next.max(self.start(end))..end {
            let mut slot = self.slot(position);
            if slot.position == position {
                let message = slot.count_reader();
                drop(slot);
                panic.catch(|| drop(message));
            }
        }
        if is_last {
            panic.catch(|| self.deserted.advance().wake());
        }
        panic.resume();
    }
}
