//! The senders of an unbounded channel.

use std::fmt;

use super::UnboundedReceiver;
use super::ends::{self, Tx, WeakTx};
use super::error::SendError;
use crate::operation::{Call, Kind};

/// Makes a channel whose senders never wait. If the receiver falls behind, only memory limits it.
#[track_caller]
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let (tx, rx) = ends::pair(usize::MAX, None);
    (UnboundedSender(tx), UnboundedReceiver(rx))
}

/// Sends into an [`unbounded_channel`], from any code.
pub struct UnboundedSender<T>(Tx<T>);

impl<T> UnboundedSender<T> {
    /// Sends `message`. It fails if the receiver has been closed or dropped.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        (self.0.try_send(message)).map_err(|error| SendError(error.into_inner()))
    }

    /// Waits until the receiver is closed or dropped. Cancel safe.
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        let call = Call::here(Kind::MpscClosed);
        async move { self.0.closed(call).await }
    }

    /// Whether the receiver has been closed or dropped.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Whether both send to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    /// A handle that does not keep the channel open.
    #[must_use = "this makes a weak sender, and leaves the strong one as it is"]
    pub fn downgrade(&self) -> WeakUnboundedSender<T> {
        WeakUnboundedSender(self.0.downgrade())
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

/// A handle that can become an [`UnboundedSender`] for as long as there is one.
pub struct WeakUnboundedSender<T>(WeakTx<T>);

impl<T> WeakUnboundedSender<T> {
    /// A sender, unless the last has been dropped.
    pub fn upgrade(&self) -> Option<UnboundedSender<T>> {
        self.0.upgrade().map(UnboundedSender)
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
