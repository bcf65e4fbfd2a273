//! The senders of a bounded channel.

use std::fmt;

use super::ends::{self, Tx, WeakTx};
use super::error::{SendError, TrySendError};
use super::timeout::Timer;
use super::{OwnedPermit, Permit, PermitIterator, Receiver};
use crate::Semaphore;
use crate::blocking::block_on;
use crate::operation::{Call, Kind};

/// Makes a channel that holds up to `buffer` messages.
///
/// Memory is allocated as messages arrive, so a large limit costs nothing until it is used.
///
/// # Panics
///
/// If `buffer` is zero, or above [`Semaphore::MAX_PERMITS`].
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

/// The sending end of a bounded [`channel`]. Clone it to give each producer its own.
///
/// While the channel is full, calls that wait get room in order of arrival. The receiver sees the end
/// of the channel once every sender has been dropped.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// # filch::block_on(async {
/// let (from_door, mut events) = mpsc::channel(4);
/// let from_window = from_door.clone();
///
/// from_door.send("door opened").await?;
/// drop(from_door);
/// from_window.send("window closed").await?;
/// drop(from_window);
///
/// assert_eq!(events.recv().await, Some("door opened"));
/// assert_eq!(events.recv().await, Some("window closed"));
/// assert_eq!(events.recv().await, None);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct Sender<T>(pub(super) Tx<T>);

impl<T> Sender<T> {
    /// Waits until the channel has room, and then sends `value`.
    ///
    /// Success means that the message is in the channel. The receiver may still be dropped without
    /// reading it.
    ///
    /// # Errors
    ///
    /// If the receiver is closed or dropped first. The error holds `value`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, `value` is dropped unsent. To keep it, [`reserve`](Self::reserve) room
    /// first.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    /// use filch::sync::mpsc::error::SendError;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = mpsc::channel(1);
    /// sender.send("invoice 1").await?;
    /// assert_eq!(receiver.recv().await, Some("invoice 1"));
    ///
    /// drop(receiver);
    /// let SendError(unsent) = sender.send("invoice 2").await.unwrap_err();
    /// assert_eq!(unsent, "invoice 2");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        self.0.send(value)
    }

    /// Sends `message` if the channel has room now. It never waits.
    ///
    /// # Errors
    ///
    /// [`Full`](TrySendError::Full) if there is no room, and [`Closed`](TrySendError::Closed) if the
    /// receiver has been closed or dropped. Both hold `message`.
    ///
    /// # Examples
    ///
    /// Shedding load, where waiting would be worse than losing a sample:
    ///
    /// ```
    /// use filch::sync::mpsc;
    /// use filch::sync::mpsc::error::TrySendError;
    ///
    /// let (samples, _receiver) = mpsc::channel(3);
    /// let mut shed = Vec::new();
    /// for sample in 1..=5 {
    ///     if let Err(TrySendError::Full(sample)) = samples.try_send(sample) {
    ///         shed.push(sample);
    ///     }
    /// }
    /// assert_eq!(shed, [4, 5]);
    /// ```
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.0.try_send(message)
    }

    /// Like [`send`](Self::send), but blocks the thread while it waits. It is for synchronous code.
    ///
    /// # Panics
    ///
    /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a simulation,
    /// whose other tasks it would stop. Also if it has to wait in a task, and the runtime has no thread
    /// left to take over that worker's other tasks.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::thread;
    ///
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (rows, mut receiver) = mpsc::channel(1);
    /// let parser =
    ///     thread::spawn(move || "7,8".split(',').try_for_each(|row| rows.blocking_send(row)));
    ///
    /// assert_eq!(receiver.recv().await, Some("7"));
    /// assert_eq!(receiver.recv().await, Some("8"));
    /// assert!(parser.join().unwrap().is_ok());
    /// # });
    /// ```
    #[track_caller]
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        block_on("blocking_send", self.send(value))
    }

    /// Waits until the channel has room for one message, and returns a [`Permit`] that holds that room.
    ///
    /// Sending through the permit never waits. So a message need not be made, or taken from elsewhere,
    /// until it is sure to fit.
    ///
    /// # Errors
    ///
    /// If the receiver is closed or dropped first.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in the queue of waiting senders.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::collections::VecDeque;
    /// use std::time::Duration;
    ///
    /// use filch::sync::mpsc;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = mpsc::channel(1);
    /// let mut backlog = VecDeque::from(["first", "second"]);
    ///
    /// // The second turn times out, before it has taken anything from the backlog.
    /// while let Ok(permit) = timeout(Duration::from_millis(1), sender.reserve()).await {
    ///     permit?.send(backlog.pop_front().unwrap());
    /// }
    /// assert_eq!(receiver.recv().await, Some("first"));
    /// assert_eq!(backlog, ["second"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<'_, T>, SendError<()>>> {
        self.0
            .reserve(Call::here(Kind::MpscSend), 1, move || Permit::new(&self.0))
    }

    /// Waits until the channel has room for `n` messages, and returns a [`Permit`] for each.
    ///
    /// It collects room as that becomes free, so senders that arrive later wait behind it.
    ///
    /// # Errors
    ///
    /// If the receiver is closed or dropped first, or `n` is above
    /// [`max_capacity`](Self::max_capacity).
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses its place in the queue, and gives back the room that it had collected.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (sender, receiver) = mpsc::channel(4);
    /// let transfer = ["debit", "credit"];
    /// for (permit, entry) in sender.reserve_many(2).await?.zip(transfer) {
    ///     permit.send(entry);
    /// }
    /// assert_eq!(receiver.len(), 2);
    ///
    /// // This could never fit, so it fails at once.
    /// assert!(sender.reserve_many(5).await.is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reserve_many(
        &self,
        n: usize,
    ) -> impl Future<Output = Result<PermitIterator<'_, T>, SendError<()>>> {
        self.0.reserve(Call::here(Kind::MpscSend), n, move || {
            PermitIterator::new(&self.0, n)
        })
    }

    /// Like [`reserve`](Self::reserve), but the permit owns the sender, so it can move to another task.
    ///
    /// # Errors
    ///
    /// If the receiver is closed or dropped first. The sender is dropped.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses its place in the queue, and drops the sender. Call it on a clone to
    /// keep one.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (results, mut receiver) = mpsc::channel(1);
    /// // The work starts only when there is room for its result.
    /// let permit = results.clone().reserve_owned().await?;
    /// filch::spawn(async move { permit.send(2_u32.pow(10)) });
    /// assert_eq!(receiver.recv().await, Some(1024));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reserve_owned(self) -> impl Future<Output = Result<OwnedPermit<T>, SendError<()>>> {
        let call = Call::here(Kind::MpscSend);
        async move {
            self.0.reserve(call, 1, || ()).await?;
            Ok(OwnedPermit::new(self))
        }
    }

    /// Reserves room for one message if the channel has some now. It fails as
    /// [`try_send`](Self::try_send) does.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    /// use filch::sync::mpsc::error::TrySendError;
    ///
    /// let (sender, _receiver) = mpsc::channel::<String>(1);
    /// let permit = sender.try_reserve()?;
    /// assert_eq!(sender.try_reserve().unwrap_err(), TrySendError::Full(()));
    ///
    /// drop(permit);
    /// assert!(sender.try_reserve().is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.0.try_reserve(1)?;
        Ok(Permit::new(&self.0))
    }

    /// Reserves room for `n` messages if the channel has that much now, and otherwise reserves none. It
    /// fails as [`try_send`](Self::try_send) does.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// let (sender, _receiver) = mpsc::channel(3);
    /// sender.try_send('a')?;
    /// assert!(sender.try_reserve_many(3).is_err());
    /// assert_eq!(sender.try_reserve_many(2)?.len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn try_reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        if n > self.max_capacity() {
            return Err(TrySendError::Full(()));
        }
        self.0.try_reserve(n)?;
        Ok(PermitIterator::new(&self.0, n))
    }

    /// Like [`try_reserve`](Self::try_reserve), but the permit owns the sender. An error gives the
    /// sender back.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// let (sender, mut receiver) = mpsc::channel(1);
    /// sender.try_send(1)?;
    /// let sender = sender.try_reserve_owned().unwrap_err().into_inner();
    ///
    /// receiver.try_recv()?;
    /// sender.try_reserve_owned()?.send(2);
    /// assert_eq!(receiver.try_recv(), Ok(2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        match self.0.try_reserve(1) {
            Ok(()) => Ok(OwnedPermit::new(self)),
            Err(error) => Err(error.with(self)),
        }
    }

    /// How many more messages fit now. Unread messages and reserved room both count against it.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::mpsc;
    ///
    /// let (sender, _receiver) = mpsc::channel(5);
    /// sender.try_send("unread")?;
    /// let _reserved = sender.try_reserve()?;
    /// assert_eq!((sender.capacity(), sender.max_capacity()), (3, 5));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn capacity(&self) -> usize {
        self.0.free()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }

    /// Waits until the receiver is closed or dropped. A producer can use it to stop work that nobody
    /// wants any more.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    ///
    /// use filch::sync::mpsc;
    ///
    /// # filch::block_on(async {
    /// let (sender, receiver) = mpsc::channel::<u32>(1);
    /// let producer = filch::spawn(async move {
    ///     let search = pending::<u32>(); // It never finds anything.
    ///     filch::select! {
    ///         _ = search => "found",
    ///         () = sender.closed() => "called off",
    ///     }
    /// });
    /// drop(receiver);
    /// assert_eq!(producer.await?, "called off");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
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

    /// Makes a [`WeakSender`], which does not keep the channel open.
    #[must_use = "this makes a weak sender, and leaves the strong one as it is"]
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender(self.0.downgrade())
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
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, "Sender")
    }
}

/// A handle to a channel that does not keep it open. [`Sender::downgrade`] makes one.
///
/// A task that sends to its own channel should hold one of these. With a [`Sender`], it would never see
/// the channel end.
///
/// # Examples
///
/// ```
/// use filch::sync::mpsc;
///
/// # filch::block_on(async {
/// let (sender, mut jobs) = mpsc::channel(4);
/// let retry = sender.downgrade();
/// assert_eq!((sender.strong_count(), sender.weak_count()), (1, 1));
///
/// retry.upgrade().unwrap().send("again").await?;
/// drop(sender);
/// assert_eq!(jobs.recv().await, Some("again"));
/// assert_eq!(jobs.recv().await, None);
/// assert!(retry.upgrade().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct WeakSender<T>(WeakTx<T>);

impl<T> WeakSender<T> {
    /// Makes a [`Sender`], or returns `None` if every sender has been dropped.
    pub fn upgrade(&self) -> Option<Sender<T>> {
        self.0.upgrade().map(Sender)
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
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for WeakSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, "WeakSender")
    }
}
