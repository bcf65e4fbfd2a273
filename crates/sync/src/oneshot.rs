//! A channel for a single message, such as the reply to a request.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

use self::error::{RecvError, TryRecvError};
use crate::operation::{self, Call, Kind};
use crate::panics::wake;
use crate::primitives::{Lock, LockGuard};
use crate::wait::WakerSource;

/// Makes a channel.
#[inline]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let shared = Arc::new(Lock::new(State::Open(Wakers::default())));
    (Sender(Some(shared.clone())), Receiver(Some(shared)))
}

type Shared<T> = Arc<Lock<State<T>>>;

enum State<T> {
    Open(Wakers),
    /// Nothing can be sent any more, so nobody has anything to wait for.
    Over(Option<T>),
}

impl<T> State<T> {
    /// `None` while the channel is open, and then the message if there is one.
    #[inline]
    fn take(&mut self) -> Option<Option<T>> {
        match self {
            Self::Open(_) => None,
            Self::Over(message) => Some(message.take()),
        }
    }
}

#[derive(Default)]
struct Wakers {
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

/// Ends an open channel with `message`, and unlocks it. Otherwise the message comes back.
#[inline]
fn end<T>(mut state: LockGuard<'_, State<T>>, message: Option<T>) -> Result<Wakers, Option<T>> {
    let State::Open(wakers) = &mut *state else {
        return Err(message);
    };
    let wakers = mem::take(wakers);
    *state = State::Over(message);
    Ok(wakers)
}

/// Sends the message. Dropping it instead gives the receiver an error.
pub struct Sender<T>(
    /// `None` only within `send`.
    Option<Shared<T>>,
);

/// Has the caller woken, from the slot that `pick` chooses, when the channel ends. Ready if it has.
#[inline(never)]
fn poll_end<'a, T>(
    shared: &'a Shared<T>,
    mut state: LockGuard<'a, State<T>>,
    call: Call,
    waker: &Waker,
    pick: impl Fn(&mut Wakers) -> &mut Option<Waker>,
) -> Poll<()> {
    let mut source = WakerSource::new(waker);
    while let State::Open(wakers) = &mut *state {
        let stored = source.store_in(pick(wakers));
        drop(state);
        if let Some(age) = stored {
            call.note(&**shared, age, waker);
            return Poll::Pending;
        }
        source.prepare();
        state = shared.lock();
    }
    drop(state);
    Poll::Ready(())
}

impl<T> Sender<T> {
    /// Sends `t`, or gives it back if the receiver has been closed or dropped.
    #[inline]
    pub fn send(mut self, t: T) -> Result<(), T> {
        let shared = self.0.take().expect("a sender sends once");
        match end(shared.lock(), Some(t)) {
            Ok(wakers) => wake(wakers.receiver),
            Err(refused) => return refused.map_or(Ok(()), Err),
        }
        Ok(())
    }

    /// Waits until the receiver is closed or dropped. Cancel safe.
    #[track_caller]
    pub fn closed(&mut self) -> impl Future<Output = ()> {
        let call = Call::here(Kind::OneshotClosed);
        operation::poll_pinned(move |cx| self.poll_closed_for(call, cx))
    }

    /// Whether the receiver has been closed or dropped, so that `send` would fail.
    pub fn is_closed(&self) -> bool {
        matches!(*self.shared().lock(), State::Over(_))
    }

    /// Polls for [`closed`](Self::closed). Only the latest waker is woken.
    #[track_caller]
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_closed_for(Call::here(Kind::OneshotClosed), cx)
    }

    fn poll_closed_for(&mut self, call: Call, cx: &mut Context<'_>) -> Poll<()> {
        let (shared, waker) = (self.shared(), cx.waker());
        operation::poll(waker, || {
            poll_end(shared, shared.lock(), call, waker, |wakers| {
                &mut wakers.sender
            })
        })
    }

    fn shared(&self) -> &Shared<T> {
        self.0.as_ref().expect("a sender sends once")
    }
}

impl<T> Drop for Sender<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(shared) = &self.0
            && let Ok(wakers) = end(shared.lock(), None)
        {
            wake(wakers.receiver);
        }
    }
}

/// A future of the message. Awaiting it by `&mut` is cancel safe.
pub struct Receiver<T>(
    /// `None` once it has given its result.
    Option<Shared<T>>,
);

impl<T> Receiver<T> {
    /// Makes `send` fail from now on. A message that was sent before can still be received.
    pub fn close(&mut self) {
        if let Some(shared) = &self.0
            && let Ok(wakers) = end(shared.lock(), None)
        {
            wake(wakers.sender);
        }
    }

    /// Whether it has given its result, after which polling it panics.
    pub fn is_terminated(&self) -> bool {
        self.0.is_none()
    }

    /// Whether there is no message to take.
    pub fn is_empty(&self) -> bool {
        !(self.0.as_ref()).is_some_and(|shared| matches!(*shared.lock(), State::Over(Some(_))))
    }

    /// Takes the message if it is there.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        let shared = self.0.as_ref().ok_or(TryRecvError::Closed)?;
        let message = shared.lock().take().ok_or(TryRecvError::Empty)?;
        self.0 = None;
        message.ok_or(TryRecvError::Closed)
    }

    /// Awaiting, for synchronous code. It waits, or panics, as `block_on` does.
    #[track_caller]
    pub fn blocking_recv(self) -> Result<T, RecvError> {
        crate::blocking::block_on("blocking_recv", self)
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (call, waker) = (Call::here(Kind::OneshotRecv), cx.waker());
        operation::poll(waker, || {
            let shared =
                (self.0.as_ref()).expect("a oneshot receiver was polled after it gave its result");
            let message = loop {
                let mut state = shared.lock();
                if let Some(message) = state.take() {
                    break message;
                }
                ready!(poll_end(shared, state, call, waker, |wakers| &mut wakers.receiver));
            };
            self.0 = None;
            Poll::Ready(message.ok_or(RecvError(())))
        })
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        let Some(shared) = &self.0 else { return };
        // An unread message is dropped here, and not by a sender that has yet to let go of the channel.
        let state = mem::replace(&mut *shared.lock(), State::Over(None));
        if let State::Open(wakers) = state {
            wake(wakers.sender);
        }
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
