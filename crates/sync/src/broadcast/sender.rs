//! The sending side of a `broadcast` channel.

use std::fmt;
use std::sync::Arc;

use super::Receiver;
use super::error::SendError;
use super::ring::Ring;
use crate::operation::{Call, Kind};

/// The sending end of a `broadcast` [`channel`](super::channel). It can be cloned, and the channel
/// closes when the last sender is dropped.
pub struct Sender<T>(Arc<Ring<T>>);

impl<T> Sender<T> {
    /// Makes a [`channel`](super::channel) that has no receiver yet. [`subscribe`](Self::subscribe)
    /// adds them.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0, or over `usize::MAX / 2`.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Ring::new(capacity)))
    }

    /// Sends `value` to every receiver, and returns how many there are. It never waits: if the channel
    /// is full, the oldest message is dropped.
    ///
    /// # Errors
    ///
    /// If there is no receiver. The error holds `value`. Sending works again once there is one.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::broadcast;
    ///
    /// let alerts = broadcast::Sender::new(8);
    /// assert!(alerts.send("unheard").is_err());
    ///
    /// let _receivers = [alerts.subscribe(), alerts.subscribe()];
    /// assert_eq!(alerts.send("disk full")?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn send(&self, value: T) -> Result<usize, SendError<T>> {
        filch_core::waits::note_message::<T>();
        self.0.send(value).map_err(SendError)
    }

    /// Makes a receiver, which gets the messages that are sent from now on.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::broadcast;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut early) = broadcast::channel(8);
    /// sender.send("first")?;
    /// let mut late = sender.subscribe();
    /// sender.send("second")?;
    ///
    /// assert_eq!(early.recv().await?, "first");
    /// assert_eq!(late.recv().await?, "second");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.0)
    }

    /// Makes a [`WeakSender`], which does not keep the channel open.
    #[must_use = "this makes a weak sender, and leaves the strong one as it is"]
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender::new(&self.0)
    }

    /// How many messages the channel is keeping because some receiver has yet to read them.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::broadcast;
    ///
    /// let (sender, mut quick) = broadcast::channel(8);
    /// let slow = sender.subscribe();
    /// sender.send(())?;
    ///
    /// quick.try_recv()?;
    /// assert_eq!(sender.len(), 1);
    /// drop(slow);
    /// assert_eq!(sender.len(), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Whether `self` and `other` send to the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Waits until there is no receiver.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::broadcast;
    ///
    /// # filch::block_on(async {
    /// let (feed, mut receiver) = broadcast::channel(8);
    /// filch::spawn(async move { receiver.recv().await });
    ///
    /// feed.send("the only quote that it wants")?;
    /// feed.closed().await;
    /// assert_eq!(feed.receiver_count(), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        self.0
            .deserted
            .until_uncharged(Call::here(Kind::BroadcastClosed), move |_| {
                (self.receiver_count() == 0).then_some(())
            })
    }

    /// How many [`Sender`]s the channel has, not counting weak ones.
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

/// A handle to a channel that does not keep it open. [`Sender::downgrade`] makes one.
///
/// # Examples
///
/// ```
/// use filch::sync::broadcast;
///
/// let (sender, receiver) = broadcast::channel::<u8>(8);
/// let weak = sender.downgrade();
/// assert!(weak.upgrade().is_some());
///
/// drop(sender);
/// assert!(receiver.is_closed());
/// assert!(weak.upgrade().is_none());
/// ```
pub struct WeakSender<T>(Arc<Ring<T>>);

impl<T> WeakSender<T> {
    fn new(ring: &Arc<Ring<T>>) -> Self {
        ring.senders.add_weak();
        Self(ring.clone())
    }

    /// Makes a [`Sender`], or returns `None` if every sender has been dropped.
    #[must_use]
    pub fn upgrade(&self) -> Option<Sender<T>> {
        self.0.senders.upgrade().then(|| Sender(self.0.clone()))
    }

    /// How many [`Sender`]s the channel has, not counting weak ones.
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
