//! The senders of a bounded channel.

use std::fmt;

use super::ends::{self, Tx, WeakTx};
use super::error::{SendError, TrySendError};
use super::timeout::Timer;
use super::{OwnedPermit, Permit, PermitIterator, Receiver};
use crate::Semaphore;
use crate::blocking::block_on;
use crate::operation::{Call, Kind};

/// Makes a channel that holds up to `buffer` messages. Memory is taken as they come.
///
/// # Panics
///
/// If `buffer` is 0, or over [`Semaphore::MAX_PERMITS`].
#[track_caller]
pub fn channel<T>(buffer: usize) -> (Sender<T>, Receiver<T>) {
    bounded(buffer, None)
}

#[track_caller]
pub(super) fn bounded<T>(buffer: usize, timer: Option<Timer>) -> (Sender<T>, Receiver<T>) {
    assert!(
        (1..=Semaphore::MAX_PERMITS).contains(&buffer),
        "an mpsc channel's capacity must be from 1 to Semaphore::MAX_PERMITS, not {buffer}"
    );
    let (tx, rx) = ends::pair(buffer, timer);
    (Sender(tx), Receiver(rx))
}

/// Sends into a [`channel`]. Calls that have to wait get room in order of arrival.
pub struct Sender<T>(pub(super) Tx<T>);

impl<T> Sender<T> {
    /// Waits for room, and sends `value`. It fails if the receiver is closed or dropped first.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, `value` is dropped unsent. To keep it, [`reserve`](Self::reserve) first.
    #[inline]
    #[track_caller]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        self.0.send(value)
    }

    /// Sends `message` if there is room.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.0.try_send(message)
    }

    /// [`send`](Self::send) for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        block_on("blocking_send", self.send(value))
    }

    /// Waits for room for one message, and keeps it. It fails if the receiver is closed or dropped first.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future only gives up its place.
    #[track_caller]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<'_, T>, SendError<()>>> {
        self.0
            .reserve(Call::here(Kind::MpscSend), 1, move || Permit::new(&self.0))
    }

    /// [`reserve`](Self::reserve) for `n` messages. It also fails if `n` is more than the channel holds.
    #[track_caller]
    pub fn reserve_many(
        &self,
        n: usize,
    ) -> impl Future<Output = Result<PermitIterator<'_, T>, SendError<()>>> {
        self.0.reserve(Call::here(Kind::MpscSend), n, move || {
            PermitIterator::new(&self.0, n)
        })
    }

    /// [`reserve`](Self::reserve), for a permit that borrows nothing.
    #[track_caller]
    pub fn reserve_owned(self) -> impl Future<Output = Result<OwnedPermit<T>, SendError<()>>> {
        let call = Call::here(Kind::MpscSend);
        async move {
            self.0.reserve(call, 1, || ()).await?;
            Ok(OwnedPermit::new(self))
        }
    }

    /// Keeps room for one message, if there is some.
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.0.try_reserve(1)?;
        Ok(Permit::new(&self.0))
    }

    /// Keeps room for `n` messages, if there is that much.
    pub fn try_reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        if n > self.max_capacity() {
            return Err(TrySendError::Full(()));
        }
        self.0.try_reserve(n)?;
        Ok(PermitIterator::new(&self.0, n))
    }

    /// [`try_reserve`](Self::try_reserve), for a permit that borrows nothing. An error holds the sender.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        match self.0.try_reserve(1) {
            Ok(()) => Ok(OwnedPermit::new(self)),
            Err(error) => Err(error.with(self)),
        }
    }

    /// How much room is free: neither filled nor reserved.
    pub fn capacity(&self) -> usize {
        self.0.free()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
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
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender(self.0.downgrade())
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
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, "Sender")
    }
}

/// A handle that can become a [`Sender`] for as long as there is one.
pub struct WeakSender<T>(WeakTx<T>);

impl<T> WeakSender<T> {
    /// A sender, unless the last has been dropped.
    pub fn upgrade(&self) -> Option<Sender<T>> {
        self.0.upgrade().map(Sender)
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
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for WeakSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, "WeakSender")
    }
}
