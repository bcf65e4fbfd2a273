//! The sending side of a `watch` channel.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, PoisonError};
use std::{fmt, mem};

use super::error::SendError;
use super::{Receiver, Ref, Shared};
use crate::event::Event;
use crate::operation::{Call, Kind};
use crate::senders::Senders;
use filch_core::sync::AtomicUsize;
use filch_core::sync::RwLock;

/// Changes the value. The channel closes for its receivers when the last one is dropped.
pub struct Sender<T>(Arc<Shared<T>>);

impl<T> Sender<T> {
    /// A channel that holds `init`, and has no receiver yet.
    pub fn new(init: T) -> Self {
        Self(Arc::new(Shared {
            value: RwLock::new(init),
            changes: Event::new(),
            senders: Senders::one(),
            receivers: AtomicUsize::new(0),
            deserted: Event::new(),
        }))
    }

    /// Replaces the value and wakes the receivers. If there are none, it fails and changes nothing.
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.send_replace(value);
        Ok(())
    }

    /// Changes the value in place and wakes any receivers. If `modify` panics, nobody is woken, and
    /// what it had done stays.
    pub fn send_modify<F>(&self, modify: F)
    where
        F: FnOnce(&mut T),
    {
        self.send_if_modified(|value| {
            modify(value);
            true
        });
    }

    /// [`send_modify`](Self::send_modify) that counts as a change only if `modify` returns true, and
    /// returns the same.
    pub fn send_if_modified<F>(&self, modify: F) -> bool
    where
        F: FnOnce(&mut T) -> bool,
    {
        let mut value = self.0.value.write().unwrap_or_else(PoisonError::into_inner);
        if !modify(&mut value) {
            return false;
        }
        let change = self.0.changes.advance();
        drop(value);
        change.wake();
        true
    }

    /// Replaces the value, even if there is no receiver, and returns the old one.
    pub fn send_replace(&self, mut value: T) -> T {
        self.send_modify(|current| mem::swap(current, &mut value));
        value
    }

    /// The latest value.
    pub fn borrow(&self) -> Ref<'_, T> {
        Ref {
            has_changed: false,
            ..self.0.read(0).0
        }
    }

    /// Whether there is no receiver.
    pub fn is_closed(&self) -> bool {
        self.receiver_count() == 0
    }

    /// Waits until there is no receiver. It can miss a moment without one. Cancel safe.
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        (self.0.deserted).until(Call::here(Kind::WatchClosed), move |_| {
            self.is_closed().then_some(())
        })
    }

    /// A new receiver, which counts the present value as seen. It reopens a closed channel.
    pub fn subscribe(&self) -> Receiver<T> {
        self.0.receivers.fetch_add(1, Relaxed);
        Receiver {
            shared: self.0.clone(),
            seen: self.0.changes.now().version(),
        }
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        // Ordering: pairs with a receiver's drop.
        self.0.receivers.load(Acquire)
    }

    /// How many senders there are.
    pub fn sender_count(&self) -> usize {
        self.0.senders.strong()
    }

    /// Whether both send to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.add_strong();
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Sender<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.0.senders.remove_strong() {
            self.0.changes.close();
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Sender").field("value", &self.0.value)).finish_non_exhaustive()
    }
}
