//! The sending side of a `broadcast` channel.

use std::fmt;
use std::sync::Arc;

use super::Receiver;
use super::error::SendError;
use super::ring::Ring;
use crate::operation::{Call, Kind};

/// Sends to every receiver. The channel closes when the last one is dropped.
pub struct Sender<T>(Arc<Ring<T>>);

impl<T> Sender<T> {
    /// A [`channel`](super::channel) with no receiver yet. It panics as that does.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Ring::new(capacity)))
    }

    /// Sends `value`, and returns how many receivers there are. It fails while there are none.
    pub fn send(&self, value: T) -> Result<usize, SendError<T>> {
        self.0.send(value).map_err(SendError)
    }

    /// A receiver of what is sent from now on.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.0)
    }

    /// A handle that does not keep the channel open.
    #[must_use = "this makes a weak sender, and leaves the strong one as it is"]
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender::new(&self.0)
    }

    /// How many of the kept messages some receiver has yet to read.
    pub fn len(&self) -> usize {
        self.0.unread()
    }

    /// Whether every receiver has read every message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.0.receivers()
    }

    /// Whether both send to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Waits until there is no receiver. Cancel safe.
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        self.0
            .deserted
            .until_uncharged(Call::here(Kind::BroadcastClosed), move |_| {
                (self.receiver_count() == 0).then_some(())
            })
    }

    /// How many senders there are.
    pub fn strong_count(&self) -> usize {
        self.0.senders.strong()
    }

    /// How many weak senders there are.
    pub fn weak_count(&self) -> usize {
        self.0.senders.weak()
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.add_strong();
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.0.senders.remove_strong() {
            self.0.sent.close();
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("broadcast::Sender")
    }
}

/// A handle that can become a [`Sender`] for as long as there is one.
pub struct WeakSender<T>(Arc<Ring<T>>);

impl<T> WeakSender<T> {
    fn new(ring: &Arc<Ring<T>>) -> Self {
        ring.senders.add_weak();
        Self(ring.clone())
    }

    /// A sender, unless the last has been dropped.
    #[must_use]
    pub fn upgrade(&self) -> Option<Sender<T>> {
        self.0.senders.upgrade().then(|| Sender(self.0.clone()))
    }

    /// How many senders there are.
    pub fn strong_count(&self) -> usize {
        self.0.senders.strong()
    }

    /// How many weak senders there are.
    pub fn weak_count(&self) -> usize {
        self.0.senders.weak()
    }
}

impl<T> Clone for WeakSender<T> {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl<T> Drop for WeakSender<T> {
    fn drop(&mut self) {
        self.0.senders.remove_weak();
    }
}

impl<T> fmt::Debug for WeakSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("broadcast::WeakSender")
    }
}
