//! The senders of an unbounded channel.

use std::fmt;

use super::UnboundedReceiver;
use super::ends::{self, Tx, WeakTx};
use super::error::SendError;
use crate::operation::{Call, Kind};

/// Makes a channel whose senders never wait.
///
/// If the receiver falls behind, messages pile up until memory runs out. Prefer a bounded
/// [`channel`](super::channel) wherever a peer on the network decides how many there are.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// let (sender, receiver) = mpsc::unbounded_channel();
/// for number in 0..10_000 {
///     sender.send(number)?;
/// }
/// assert_eq!(receiver.len(), 10_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[track_caller]
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let (tx, rx) = ends::pair(usize::MAX, None);
    (UnboundedSender(tx), UnboundedReceiver(rx))
}

/// The sending end of an [`unbounded_channel`]. Clone it to give each producer its own.
///
/// Sending never waits, so it works in callbacks and destructors too.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// /// Reports its number when it is dropped.
/// struct Lease(u32, mpsc::UnboundedSender<u32>);
///
/// impl Drop for Lease {
///     fn drop(&mut self) {
///         _ = self.1.send(self.0);
///     }
/// }
///
/// # filch::block_on(async {
/// let (sender, mut returned) = mpsc::unbounded_channel();
/// drop(Lease(17, sender));
/// assert_eq!(returned.recv().await, Some(17));
/// # });
/// ```
pub struct UnboundedSender<T>(Tx<T>);

impl<T> UnboundedSender<T> {
    /// Sends `message` without waiting.
    ///
    /// # Errors
    ///
    /// If the receiver has been closed or dropped. The error holds `message`.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    /// use filch::sync::mpsc::error::SendError;
    ///
    /// let (log, receiver) = mpsc::unbounded_channel();
    /// assert!(log.send("started").is_ok());
    /// drop(receiver);
    /// assert_eq!(log.send("stopped"), Err(SendError("stopped")));
    /// ```
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        (self.0.try_send(message)).map_err(|error| SendError(error.into_inner()))
    }

    /// Waits until the receiver is closed or dropped.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = mpsc::unbounded_channel::<u8>();
    /// filch::spawn(async move { receiver.close() });
    /// sender.closed().await;
    /// assert!(sender.is_closed());
    /// # });
    /// ```
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        let call = Call::here(Kind::MpscClosed);
        async move { self.0.closed(call).await }
    }

    /// Whether the receiver has been closed or dropped.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Whether `self` and `other` send to the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    /// Makes a [`WeakUnboundedSender`], which does not keep the channel open.
    #[must_use = "this makes a weak sender, and leaves the strong one as it is"]
    pub fn downgrade(&self) -> WeakUnboundedSender<T> {
        WeakUnboundedSender(self.0.downgrade())
    }

    /// How many [`UnboundedSender`]s the channel has, not counting weak ones.
    pub fn strong_count(&self) -> usize {
        self.0.senders.strong()
    }

    /// How many weak senders there are.
    pub fn weak_count(&self) -> usize {
        self.0.senders.weak()
    }
}

impl<T> Clone for UnboundedSender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for UnboundedSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, "UnboundedSender")
    }
}

/// A handle to an unbounded channel that does not keep it open. [`UnboundedSender::downgrade`] makes
/// one.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// let (alice, _alice_inbox) = mpsc::unbounded_channel::<String>();
/// let (bob, _bob_inbox) = mpsc::unbounded_channel();
/// let mut directory = vec![("alice", alice.downgrade()), ("bob", bob.downgrade())];
///
/// drop(alice);
/// directory.retain(|(_, sender)| sender.upgrade().is_some());
/// assert!(matches!(directory[..], [("bob", _)]));
/// ```
pub struct WeakUnboundedSender<T>(WeakTx<T>);

impl<T> WeakUnboundedSender<T> {
    /// Makes an [`UnboundedSender`], or returns `None` if every sender has been dropped.
    pub fn upgrade(&self) -> Option<UnboundedSender<T>> {
        self.0.upgrade().map(UnboundedSender)
    }

    /// How many [`UnboundedSender`]s the channel has, not counting weak ones.
    pub fn strong_count(&self) -> usize {
        self.0.senders.strong()
    }

    /// How many weak senders there are.
    pub fn weak_count(&self) -> usize {
        self.0.senders.weak()
    }
}

impl<T> Clone for WeakUnboundedSender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for WeakUnboundedSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, "WeakUnboundedSender")
    }
}
