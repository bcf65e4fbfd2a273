//! A channel for a single message, such as the reply to a request.

mod chan;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_core::resource_trace::{AsyncOp, Attribute, Resource, ResourceType};

use self::chan::{Rx, Tx};
use self::error::{RecvError, TryRecvError};
use crate::operation::{self, Call, Kind};

/// Makes a channel.
#[inline]
#[track_caller]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let attributes = [
        Attribute::SenderDropped(false),
        Attribute::ReceiverDropped(false),
        Attribute::Sent(false),
        Attribute::Received(false),
    ];
    let resource = Resource::new(ResourceType::Oneshot, &attributes);
    let receiving = resource.async_op("Receiver::await", "poll_recv");
    let (tx, rx) = chan::pair();
    (Sender(Some(tx), resource), Receiver(Some(rx), receiving))
}

/// Sends the message. Dropping it instead gives the receiver an error.
pub struct Sender<T>(
    /// `None` only within `send`.
    Option<Tx<T>>,
    Resource,
);

impl<T> Sender<T> {
    /// Sends `t`, or gives it back if the receiver has been closed or dropped.
    #[inline]
    pub fn send(mut self, t: T) -> Result<(), T> {
        self.0.take().expect("a sender sends once").send(t)?;
        self.1.update(Attribute::Sent(true));
        Ok(())
    }

    /// Waits until the receiver is closed or dropped. Cancel safe.
    #[track_caller]
    pub fn closed(&mut self) -> impl Future<Output = ()> {
        let call = Call::here(Kind::OneshotClosed);
        let traced = self.1.async_op("Sender::closed", "poll_closed");
        traced.trace(operation::poll_pinned(move |cx| {
            self.poll_closed_for(call, cx)
        }))
    }

    /// Whether the receiver has been closed or dropped, so that `send` would fail.
    pub fn is_closed(&self) -> bool {
        self.0.as_ref().is_none_or(Tx::is_over)
    }

    /// Polls for [`closed`](Self::closed). Only the latest waker is woken.
    #[track_caller]
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_closed_for(Call::here(Kind::OneshotClosed), cx)
    }

    fn poll_closed_for(&mut self, call: Call, cx: &mut Context<'_>) -> Poll<()> {
        let (tx, waker) = (self.0.as_mut().expect("a sender sends once"), cx.waker());
        operation::poll(waker, || tx.poll_over(call, waker))
    }
}

impl<T> Drop for Sender<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(tx) = &mut self.0 {
            tx.close();
            self.1.update(Attribute::SenderDropped(true));
        }
    }
}

/// A future of the message. Awaiting it by `&mut` is cancel safe.
pub struct Receiver<T>(
    /// `None` once it has given its result.
    Option<Rx<T>>,
    AsyncOp,
);

impl<T> Receiver<T> {
    /// Makes `send` fail from now on. A message that was sent before can still be received.
    #[inline]
    pub fn close(&mut self) {
        if let Some(rx) = &mut self.0 {
            rx.close();
        }
        self.1.resource().update(Attribute::ReceiverDropped(true));
    }

    /// Whether it has given its result, after which polling it panics.
    pub fn is_terminated(&self) -> bool {
        self.0.is_none()
    }

    /// Whether there is no message to take.
    pub fn is_empty(&self) -> bool {
        !self.0.as_ref().is_some_and(Rx::has_message)
    }

    /// Takes the message if it is there.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.0.as_ref().is_some_and(|rx| !rx.is_over()) {
            return Err(TryRecvError::Empty);
        }
        self.take_message().ok_or(TryRecvError::Closed)
    }

    /// Awaiting, for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_recv(self) -> Result<T, RecvError> {
        crate::blocking::block_on("blocking_recv", self)
    }

    /// For a channel that is over.
    #[inline]
    fn take_message(&mut self) -> Option<T> {
        let message = self.0.take()?.into_message()?;
        self.1.resource().update(Attribute::Received(true));
        Some(message)
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (call, waker) = (Call::here(Kind::OneshotRecv), cx.waker());
        let Self(rx, receiving) = &mut *self;
        let rx = (rx.as_mut()).expect("a oneshot receiver was polled after it gave its result");
        ready!(receiving.poll(|| operation::poll(waker, || rx.poll_over(call, waker))));
        Poll::Ready(self.take_message().ok_or(RecvError(())))
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        // An unread message is dropped here, even if closing panics.
        let mut this = scopeguard::guard(self, |this| drop(this.0.take().map(Rx::into_message)));
        this.close();
    }
}

impl<T> UnwindSafe for Sender<T> {}
impl<T> RefUnwindSafe for Sender<T> {}
impl<T> UnwindSafe for Receiver<T> {}
impl<T> RefUnwindSafe for Receiver<T> {}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Sender").field("closed", &self.is_closed())).finish()
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("empty", &self.is_empty())
            .field("terminated", &self.is_terminated())
            .finish()
    }
}

/// Why there is no message.
pub mod error {
    use std::error::Error;
    use std::fmt;

    /// The sender was dropped, or the receiver closed, before anything was sent.
    #[derive(Debug, Eq, PartialEq, Clone)]
    pub struct RecvError(pub(super) ());

    impl fmt::Display for RecvError {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            TryRecvError::Closed.fmt(f)
        }
    }

    impl Error for RecvError {}

    /// Why [`try_recv`](super::Receiver::try_recv) has no message.
    #[derive(Debug, Eq, PartialEq, Clone)]
    pub enum TryRecvError {
        /// It may still come.
        Empty,
        /// It never will, or has been taken.
        Closed,
    }

    impl fmt::Display for TryRecvError {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(match self {
                Self::Empty => "channel empty",
                Self::Closed => "channel closed",
            })
        }
    }

    impl Error for TryRecvError {}
}
