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

/// The sending end of a `watch` [`channel`](super::channel). It can be cloned, and the channel closes
/// for its receivers when the last sender is dropped.
///
/// Each way of sending blocks the thread while a [`Ref`] to the value exists.
pub struct Sender<T>(Arc<Shared<T>>);

impl<T> Sender<T> {
    /// Makes a channel that holds `init` and has no receiver yet. [`subscribe`](Self::subscribe) adds
    /// them.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let status = watch::Sender::new("starting");
    /// assert_eq!(status.receiver_count(), 0);
    /// assert_eq!(*status.subscribe().borrow(), "starting");
    /// ```
    pub fn new(init: T) -> Self {
        Self(Arc::new(Shared {
            value: RwLock::new(init),
            changes: Event::new(),
            senders: Senders::one(),
            receivers: AtomicUsize::new(0),
            deserted: Event::new(),
        }))
    }

    /// Replaces the value, and wakes the receivers.
    ///
    /// # Errors
    ///
    /// If there is no receiver. The error holds `value`, and the channel keeps its old one. To store a
    /// value for later receivers, use [`send_replace`](Self::send_replace).
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (sender, receiver) = watch::channel(1);
    /// sender.send(2)?;
    /// drop(receiver);
    ///
    /// assert!(sender.send(3).is_err());
    /// assert_eq!(*sender.borrow(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.send_replace(value);
        Ok(())
    }

    /// Changes the value in place, and wakes the receivers. It works even if there are none.
    ///
    /// `modify` runs under the channel's write lock, so it must not borrow from or send to this
    /// channel.
    ///
    /// # Panics
    ///
    /// If `modify` panics. The changes that it had made stay, but no receiver is told of them.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (peers, receiver) = watch::channel(vec!["ash"]);
    /// peers.send_modify(|peers| peers.push("birch"));
    /// assert_eq!(*receiver.borrow(), ["ash", "birch"]);
    /// ```
    pub fn send_modify<F>(&self, modify: F)
    where
        F: FnOnce(&mut T),
    {
        self.send_if_modified(|value| {
            modify(value);
            true
        });
    }

    /// Like [`send_modify`](Self::send_modify), but tells the receivers only if `modify` returns true.
    /// It returns what `modify` did.
    ///
    /// A change that `modify` makes before it returns false stays in the value, unannounced.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let (record, receiver) = watch::channel(50);
    /// let submit = |score: u32| {
    ///     record.send_if_modified(|best| {
    ///         let is_better = score > *best;
    ///         *best = score.max(*best);
    ///         is_better
    ///     })
    /// };
    ///
    /// assert!(!submit(40));
    /// assert!(!receiver.has_changed()?);
    /// assert!(submit(70));
    /// assert!(receiver.has_changed()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn send_if_modified<F>(&self, modify: F) -> bool
    where
        F: FnOnce(&mut T) -> bool,
    {
        filch_core::waits::note_message::<T>();
        let mut value = self.0.value.write().unwrap_or_else(PoisonError::into_inner);
        if !modify(&mut value) {
            return false;
        }
        let change = self.0.changes.advance();
        drop(value);
        change.wake();
        true
    }

    /// Replaces the value, wakes the receivers, and returns the old value. It works even if there is no
    /// receiver.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let leader = watch::Sender::new("node 1");
    /// assert_eq!(leader.send_replace("node 2"), "node 1");
    /// assert_eq!(*leader.subscribe().borrow(), "node 2");
    /// ```
    pub fn send_replace(&self, mut value: T) -> T {
        self.send_modify(|current| mem::swap(current, &mut value));
        value
    }

    /// Borrows the latest value. Sending blocks until the [`Ref`] is dropped, so on the same thread it
    /// would deadlock.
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

    /// Waits until there is no receiver.
    ///
    /// If [`subscribe`](Self::subscribe) adds one just after the last was dropped, it may go on
    /// waiting.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// Asking tasks to stop, and waiting until all have:
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// # filch::block_on(async {
    /// let stop = watch::Sender::new(false);
    /// for _ in 0..3 {
    ///     let mut stop = stop.subscribe();
    ///     filch::spawn(async move {
    ///         _ = stop.wait_for(|&stop| stop).await;
    ///     });
    /// }
    /// assert_eq!(stop.receiver_count(), 3);
    ///
    /// stop.send_replace(true);
    /// stop.closed().await;
    /// assert_eq!(stop.receiver_count(), 0);
    /// # });
    /// ```
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        (self.0.deserted).until(Call::here(Kind::WatchClosed), move |_| {
            self.is_closed().then_some(())
        })
    }

    /// Makes a new receiver, which starts out having seen the present value. If there was no receiver,
    /// [`send`](Self::send) works again.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::watch;
    ///
    /// let sender = watch::Sender::new(0);
    /// assert!(sender.send(1).is_err());
    ///
    /// let receiver = sender.subscribe();
    /// sender.send(2)?;
    /// assert_eq!(*receiver.borrow(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Whether `self` and `other` send to the same channel.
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
