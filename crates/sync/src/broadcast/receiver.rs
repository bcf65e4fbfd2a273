//! The receiving side of a `broadcast` channel.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use filch_core::sync::plain::AtomicU64;

use super::error::{RecvError, TryRecvError};
use super::ring::Ring;
use crate::blocking::block_on;
use crate::event::Snapshot;
use crate::operation::{Call, Kind};

/// A receiving end of a `broadcast` [`channel`](super::channel). It gets a clone of each message that
/// is sent after it was made.
///
/// To make another, call [`Sender::subscribe`](super::Sender::subscribe) or
/// [`resubscribe`](Self::resubscribe).
pub struct Receiver<T> {
    ring: Arc<Ring<T>>,
    /// The position of the message to read next. Only `&mut self` changes it, but as an atomic it lets
    /// the future of `recv` hold one reference instead of two.
    next: AtomicU64,
}

impl<T> Receiver<T> {
    pub(super) fn new(ring: &Arc<Ring<T>>) -> Self {
        Self {
            ring: ring.clone(),
            next: ring.subscribe().into(),
        }
    }

    /// How many messages this receiver has yet to read. Those that it has missed count too, so a number
    /// above the capacity means that it has lagged.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::broadcast;
    ///
    /// let (sender, receiver) = broadcast::channel(2);
    /// for tick in 0..5 {
    ///     sender.send(tick)?;
    /// }
    /// assert_eq!((receiver.len(), sender.len()), (5, 2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn len(&self) -> usize {
        usize::try_from(self.ring.end() - self.next.load(Relaxed)).unwrap_or(usize::MAX)
    }

    /// Whether this receiver has read every message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `self` and `other` receive from the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.ring, &other.ring)
    }

    /// How many senders there are.
    pub fn sender_strong_count(&self) -> usize {
        self.ring.senders.strong()
    }

    /// How many weak senders there are.
    pub fn sender_weak_count(&self) -> usize {
        self.ring.senders.weak()
    }

    /// Whether every sender has been dropped. There may still be messages to read.
    pub fn is_closed(&self) -> bool {
        self.sender_strong_count() == 0
    }
}

impl<T: Clone> Receiver<T> {
    /// Makes another receiver, which gets the messages that are sent from now on. It does not get those
    /// that `self` has yet to read.
    ///
    /// # Examples
    ///
    /// Skipping a backlog:
    ///
    /// ```
    /// use filch::sync::broadcast;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = broadcast::channel(8);
    /// sender.send("stale")?;
    /// receiver = receiver.resubscribe();
    /// sender.send("fresh")?;
    /// assert_eq!(receiver.recv().await?, "fresh");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn resubscribe(&self) -> Self {
        Self::new(&self.ring)
    }

    /// Waits for the next message, and returns a clone of it.
    ///
    /// # Errors
    ///
    /// [`Lagged`](RecvError::Lagged) if messages were dropped before this receiver read them. The next
    /// call goes on with the oldest that is left. [`Closed`](RecvError::Closed) once every sender has
    /// been dropped and every message read.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::broadcast;
    /// use filch::sync::broadcast::error::RecvError;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = broadcast::channel(2);
    /// for frame in 1..=5 {
    ///     sender.send(frame)?;
    /// }
    /// drop(sender);
    ///
    /// let (mut shown, mut skipped) = (Vec::new(), 0);
    /// loop {
    ///     match receiver.recv().await {
    ///         Ok(frame) => shown.push(frame),
    ///         Err(RecvError::Lagged(count)) => skipped += count,
    ///         Err(RecvError::Closed) => break,
    ///     }
    /// }
    /// assert_eq!((shown, skipped), (vec![4, 5], 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn recv(&mut self) -> impl Future<Output = Result<T, RecvError>> {
        let this = &*self;
        this.ring
            .sent
            .until(Call::here(Kind::BroadcastRecv), move |now| {
                match this.receive(now) {
                    Ok(message) => Some(Ok(message)),
                    Err(TryRecvError::Lagged(missed)) => Some(Err(RecvError::Lagged(missed))),
                    Err(TryRecvError::Closed) => Some(Err(RecvError::Closed)),
                    Err(TryRecvError::Empty) => None,
                }
            })
    }

    /// Like [`recv`](Self::recv), but fails with [`Empty`](TryRecvError::Empty) where that would wait.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::broadcast;
    /// use filch::sync::broadcast::error::TryRecvError;
    ///
    /// let (sender, mut receiver) = broadcast::channel(2);
    /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    /// sender.send("reload")?;
    /// assert_eq!(receiver.try_recv(), Ok("reload"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        self.receive(self.ring.sent.now())
    }

    #[inline]
    fn receive(&self, now: Snapshot) -> Result<T, TryRecvError> {
        self.ring.receive(&self.next, now)
    }

    /// Like [`recv`](Self::recv), but blocks the thread while it waits. It is for synchronous code.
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
    /// use filch::sync::broadcast;
    /// use filch::sync::broadcast::error::RecvError;
    ///
    /// let (sender, mut receiver) = broadcast::channel(2);
    /// filch::spawn(async move { sender.send("rotate logs") });
    /// assert_eq!(receiver.blocking_recv(), Ok("rotate logs"));
    /// assert_eq!(receiver.blocking_recv(), Err(RecvError::Closed));
    /// ```
    #[track_caller]
    pub fn blocking_recv(&mut self) -> Result<T, RecvError> {
        block_on("blocking_recv", self.recv())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.ring.unsubscribe(*self.next.get_mut());
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("broadcast::Receiver")
    }
}
