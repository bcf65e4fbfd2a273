//! A channel for a single message, such as the reply to a request.
//!
//! Sending never waits, and the [`Receiver`] is itself a future. Each side learns when the other is
//! dropped, so neither waits for ever. For the result of a whole task, await its handle instead. For a
//! value that many tasks want, use [`SetOnce`](crate::SetOnce).
//!
//! # Examples
//!
//! A task reports that it is ready, and then goes on running:
//!
//! ```
//! use std::future::pending;
//!
//! use filch::sync::oneshot;
//!
//! # filch::block_on(async {
//! let (ready, is_ready) = oneshot::channel();
//! let server = filch::spawn(async move {
//!     _ = ready.send(8080);
//!     pending::<()>().await;
//! });
//!
//! assert_eq!(is_ready.await?, 8080);
//! assert!(!server.is_finished());
//! server.abort();
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

mod chan;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_core::resource_trace::{AsyncOp, Attribute, Resource, ResourceType};

use self::chan::{Rx, Tx};
use self::error::{RecvError, TryRecvError};
use crate::operation::{self, Call, Kind};

/// Makes a channel for one message, and returns its two ends.
///
/// # Examples
///
/// Turning a callback into something to await:
///
/// ```
/// use std::thread;
///
/// use filch::sync::oneshot;
///
/// fn measure(text: &'static str, done: impl FnOnce(usize) + Send + 'static) {
///     thread::spawn(move || done(text.len()));
/// }
///
/// # filch::block_on(async {
/// let (sender, receiver) = oneshot::channel();
/// measure("fathom", |length| _ = sender.send(length));
/// assert_eq!(receiver.await?, 6);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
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

/// The sending end of a `oneshot` [`channel`]. If it is dropped without sending, the receiver gets an
/// error.
///
/// # Examples
///
/// ```
/// use std::future::pending;
///
/// use filch::sync::oneshot;
///
/// # filch::block_on(async {
/// let (sender, receiver) = oneshot::channel::<u32>();
/// let task = filch::spawn(async move { sender.send(pending().await) });
///
/// // Aborting the task drops the sender.
/// task.abort();
/// assert!(receiver.await.is_err());
/// # });
/// ```
pub struct Sender<T>(
    /// `None` only within `send`.
    Option<Tx<T>>,
    Resource,
);

impl<T> Sender<T> {
    /// Sends `t` without waiting.
    ///
    /// # Errors
    ///
    /// Gives `t` back if the receiver has been closed or dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::oneshot;
    ///
    /// let (sender, receiver) = oneshot::channel();
    /// drop(receiver);
    ///
    /// // Nobody wants the connection any more, so it goes back to the pool.
    /// let mut pool = Vec::new();
    /// if let Err(connection) = sender.send("connection 4") {
    ///     pool.push(connection);
    /// }
    /// assert_eq!(pool, ["connection 4"]);
    /// ```
    #[inline]
    pub fn send(mut self, t: T) -> Result<(), T> {
        self.0.take().expect("a sender sends once").send(t)?;
        self.1.update(Attribute::Sent(true));
        Ok(())
    }

    /// Waits until the receiver is closed or dropped. Use it to stop working on a reply that nobody
    /// waits for.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use std::time::Duration;
    ///
    /// use filch::sync::oneshot;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let (mut reply, answer) = oneshot::channel::<u64>();
    /// let worker = filch::spawn(async move {
    ///     let query = pending(); // It takes too long.
    ///     filch::select! {
    ///         rows = query => reply.send(rows).is_ok(),
    ///         () = reply.closed() => false,
    ///     }
    /// });
    ///
    /// // The time-out drops the receiver.
    /// assert!(timeout(Duration::from_millis(1), answer).await.is_err());
    /// let was_answered = worker.await?;
    /// assert!(!was_answered);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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

    /// The form of [`closed`](Self::closed) for a hand-written future. Only the waker of the latest
    /// call is kept.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::task::{Context, Waker};
    ///
    /// use filch::sync::oneshot;
    ///
    /// let (mut sender, receiver) = oneshot::channel::<()>();
    /// let mut cx = Context::from_waker(Waker::noop());
    /// assert!(sender.poll_closed(&mut cx).is_pending());
    /// drop(receiver);
    /// assert!(sender.poll_closed(&mut cx).is_ready());
    /// ```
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

/// The receiving end of a `oneshot` [`channel`]. Await it to get the message, or an error if the sender
/// was dropped without sending.
///
/// # Cancel safety
///
/// Dropping the receiver drops the message, and makes a later `send` fail. Await `&mut receiver` in a
/// `select!` or under a time-out, and nothing is lost.
///
/// # Panics
///
/// If it is polled again after it has given its result: see [`is_terminated`](Self::is_terminated).
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// use filch::sync::oneshot;
/// use filch::time::timeout;
///
/// # filch::block_on(async {
/// let (sender, mut receiver) = oneshot::channel();
/// assert!(timeout(Duration::from_millis(1), &mut receiver).await.is_err());
///
/// sender.send("worth the wait").unwrap();
/// assert_eq!(receiver.await?, "worth the wait");
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct Receiver<T>(
    /// `None` once it has given its result.
    Option<Rx<T>>,
    AsyncOp,
);

impl<T> Receiver<T> {
    /// Makes `send` fail from now on. A message that was sent before can still be received.
    ///
    /// # Examples
    ///
    /// Giving up on a reply, without losing one that has just arrived:
    ///
    /// ```
    /// use filch::sync::oneshot;
    ///
    /// let (sender, mut receiver) = oneshot::channel();
    /// sender.send("just in time").unwrap();
    ///
    /// receiver.close();
    /// assert_eq!(receiver.try_recv(), Ok("just in time"));
    /// ```
    #[inline]
    pub fn close(&mut self) {
        if let Some(rx) = &mut self.0 {
            rx.close();
        }
        self.1.resource().update(Attribute::ReceiverDropped(true));
    }

    /// Whether the receiver has given its result, by being awaited or through
    /// [`try_recv`](Self::try_recv). After that, polling it panics.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::oneshot;
    ///
    /// # filch::block_on(async {
    /// let (sender, mut receiver) = oneshot::channel();
    /// sender.send(1).unwrap();
    /// assert!(!receiver.is_terminated());
    ///
    /// (&mut receiver).await?;
    /// assert!(receiver.is_terminated());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn is_terminated(&self) -> bool {
        self.0.is_none()
    }

    /// Whether there is no message to take: none has been sent, or it has been taken already.
    pub fn is_empty(&self) -> bool {
        !self.0.as_ref().is_some_and(Rx::has_message)
    }

    /// Takes the message if it has been sent. It never waits.
    ///
    /// After any result but `Empty`, the receiver must not be awaited.
    ///
    /// # Errors
    ///
    /// [`Empty`](TryRecvError::Empty) if the message may still come, and
    /// [`Closed`](TryRecvError::Closed) if it never will or has been taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use filch::sync::oneshot;
    /// use filch::sync::oneshot::error::TryRecvError;
    ///
    /// let (sender, mut receiver) = oneshot::channel();
    /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    /// sender.send('x').unwrap();
    /// assert_eq!(receiver.try_recv(), Ok('x'));
    /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Closed));
    /// ```
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.0.as_ref().is_some_and(|rx| !rx.is_over()) {
            return Err(TryRecvError::Empty);
        }
        self.take_message().ok_or(TryRecvError::Closed)
    }

    /// Like awaiting the receiver, but blocks the thread while it waits. It is for synchronous code.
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
    /// use filch::sync::oneshot;
    ///
    /// let (sender, receiver) = oneshot::channel();
    /// filch::spawn(async move { sender.send("from a task") });
    /// assert_eq!(receiver.blocking_recv()?, "from a task");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
