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

/// Receives a clone of each message that is sent after it was made.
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

    /// How many messages it has yet to read, counting those that it has missed.
    pub fn len(&self) -> usize {
        usize::try_from(self.ring.end() - self.next.load(Relaxed)).unwrap_or(usize::MAX)
    }

    /// Whether it has read every message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether both receive from one channel.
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
    /// Another receiver, of what is sent from now on.
    pub fn resubscribe(&self) -> Self {
        Self::new(&self.ring)
    }

    /// Waits for the next message. Cancel safe.
    ///
    /// It fails if messages were missed, and then goes on from the oldest that is kept. It also fails
    /// once the channel is closed and all have been read.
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

    /// [`recv`](Self::recv) that does not wait.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        self.receive(self.ring.sent.now())
    }

    #[inline]
    fn receive(&self, now: Snapshot) -> Result<T, TryRecvError> {
        self.ring.receive(&self.next, now)
    }

    /// [`recv`](Self::recv) for synchronous code. It waits, or panics, as `block_on` does.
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
