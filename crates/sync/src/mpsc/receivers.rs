//! The receivers of both kinds of channel.

use std::fmt;
use std::task::{Context, Poll};

use filch_core::Site;

use super::ends::Rx;
use super::error::TryRecvError;
use crate::blocking::block_on;
use crate::operation::poll_pinned;

/// The receiving end of a bounded [`channel`](super::channel). It cannot be cloned.
///
/// Dropping it drops the unread messages, and makes sending fail. To shut down without losing any,
/// [`close`](Self::close) it and read until `None`.
///
/// # Examples
///
/// ```
/// use filch::sync::{mpsc, oneshot};
///
/// # filch::block_on(async {
/// let (sender, receiver) = mpsc::channel(1);
/// let (reply, answer) = oneshot::channel::<u32>();
/// sender.send(reply).await?;
///
/// // The unread request goes with the receiver, so its caller does not wait for ever.
/// drop(receiver);
/// assert!(answer.await.is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct Receiver<T>(pub(super) Rx<T>);

/// The receiving end of an [`unbounded_channel`](super::unbounded_channel). It cannot be cloned.
///
/// Dropping it drops the unread messages, and makes sending fail. Nothing slows the senders down, so
/// [`len`](Self::len) is the way to learn that it is falling behind.
pub struct UnboundedReceiver<T>(pub(super) Rx<T>);

impl<T> Receiver<T> {
    /// How many more messages fit now. Unread messages and reserved room both count against it.
    pub fn capacity(&self) -> usize {
        self.0.free()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }
}

/// The methods of both receivers. The examples make a channel with `$channel`, and send with the method
/// named `$send`.
macro_rules! receiver_methods {
    ($receiver:ident, $channel:literal, $send:literal) => {
        impl<T> $receiver<T> {
            /// Waits for the next message.
            ///
            /// `None` means that the channel is empty and will stay so: every sender has been dropped,
            /// or the receiver has been closed and no sender holds reserved room.
            ///
            /// # Cancel safety
            ///
            /// Dropping the future loses nothing. A message leaves the channel only when it is
            /// returned.
            ///
            /// # Examples
            ///
            /// ```
            /// use filch::sync::mpsc;
            ///
            /// # filch::block_on(async {
            #[doc = concat!("let (sender, mut receiver) = ", $channel, ";")]
            #[doc = concat!("filch::spawn(async move { sender.", $send, "(\"last words\") });")]
            ///
            /// assert_eq!(receiver.recv().await, Some("last words"));
            /// assert_eq!(receiver.recv().await, None);
            /// # });
            /// ```
            #[inline]
            #[track_caller]
            pub fn recv(&mut self) -> impl Future<Output = Option<T>> {
                let site = Site::here();
                poll_pinned(
                    #[inline(always)]
                    move |cx| self.0.poll_recv(site, cx.waker()),
                )
            }

            /// Waits for at least one message, moves up to `limit` to the end of `buffer`, and returns
            /// how many it moved.
            ///
            /// It does not wait for a full batch. It returns 0 only if `limit` is 0, or where
            /// [`recv`](Self::recv) would return `None`.
            ///
            /// # Cancel safety
            ///
            /// Dropping the future loses nothing, and leaves `buffer` as it was.
            ///
            /// # Examples
            ///
            /// ```
            /// use filch::sync::mpsc;
            ///
            /// # filch::block_on(async {
            #[doc = concat!("let (sender, mut receiver) = ", $channel, ";")]
            /// for row in 1..=5 {
            #[doc = concat!("    sender.", $send, "(row)?;")]
            /// }
            ///
            /// let mut batch = Vec::new();
            /// assert_eq!(receiver.recv_many(&mut batch, 3).await, 3);
            /// assert_eq!(receiver.recv_many(&mut batch, 3).await, 2);
            /// assert_eq!(batch, [1, 2, 3, 4, 5]);
            /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
            /// ```
            #[track_caller]
            pub fn recv_many(
                &mut self,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> impl Future<Output = usize> {
                let site = Site::here();
                poll_pinned(move |cx| self.0.poll_recv_many(site, cx.waker(), buffer, limit))
            }

            /// Takes the next message if there is one now. It never waits.
            ///
            /// # Errors
            ///
            /// [`Empty`](TryRecvError::Empty) if a message may still come, and
            /// [`Disconnected`](TryRecvError::Disconnected) where [`recv`](Self::recv) would return
            /// `None`.
            ///
            /// # Examples
            ///
            /// ```
            /// use filch::sync::mpsc;
            /// use filch::sync::mpsc::error::TryRecvError;
            ///
            #[doc = concat!("let (sender, mut receiver) = ", $channel, ";")]
            /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
            ///
            #[doc = concat!("sender.", $send, "(\"pause\")?;")]
            /// drop(sender);
            /// assert_eq!(receiver.try_recv(), Ok("pause"));
            /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
            /// # Ok::<(), Box<dyn std::error::Error>>(())
            /// ```
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                self.0.try_recv()
            }

            /// Like [`recv`](Self::recv), but blocks the thread while it waits. It is for synchronous
            /// code.
            ///
            /// # Panics
            ///
            /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a
            /// simulation, whose other tasks it would stop. Also if it has to wait in a task, and the
            /// runtime has no thread left to take over that worker's other tasks.
            ///
            /// # Examples
            ///
            /// ```
            /// use filch::sync::mpsc;
            ///
            #[doc = concat!("let (sender, mut receiver) = ", $channel, ";")]
            #[doc = concat!("filch::spawn(async move { sender.", $send, "(\"redraw\") });")]
            ///
            /// assert_eq!(receiver.blocking_recv(), Some("redraw"));
            /// assert_eq!(receiver.blocking_recv(), None);
            /// ```
            #[track_caller]
            pub fn blocking_recv(&mut self) -> Option<T> {
                block_on("blocking_recv", self.recv())
            }

            /// Like [`recv_many`](Self::recv_many), but blocks the thread while it waits. It is for
            /// synchronous code.
            ///
            /// # Panics
            ///
            /// If the calling thread is running a current-thread runtime, a `LocalRuntime` or a
            /// simulation, whose other tasks it would stop. Also if it has to wait in a task, and the
            /// runtime has no thread left to take over that worker's other tasks.
            #[track_caller]
            pub fn blocking_recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                block_on("blocking_recv_many", self.recv_many(buffer, limit))
            }

            /// The form of [`recv`](Self::recv) for a hand-written future or stream.
            ///
            /// After `Pending`, the waker of `cx` is woken when a message arrives or the channel ends.
            /// Only the waker of the latest call is kept.
            ///
            /// # Examples
            ///
            /// ```
            /// use std::task::{Context, Poll, Waker};
            ///
            /// use filch::sync::mpsc;
            ///
            #[doc = concat!("let (sender, mut receiver) = ", $channel, ";")]
            /// let mut cx = Context::from_waker(Waker::noop());
            /// assert_eq!(receiver.poll_recv(&mut cx), Poll::Pending);
            ///
            #[doc = concat!("sender.", $send, "(7)?;")]
            /// assert_eq!(receiver.poll_recv(&mut cx), Poll::Ready(Some(7)));
            /// # Ok::<(), Box<dyn std::error::Error>>(())
            /// ```
            #[inline]
            #[track_caller]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.0.poll_recv(Site::here(), cx.waker())
            }

            /// The form of [`recv_many`](Self::recv_many) for a hand-written future or stream. Only the
            /// waker of the latest call is kept.
            #[track_caller]
            pub fn poll_recv_many(
                &mut self,
                cx: &mut Context<'_>,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> Poll<usize> {
                self.0
                    .poll_recv_many(Site::here(), cx.waker(), buffer, limit)
            }

            /// Makes sending fail from now on, but keeps the unread messages.
            ///
            /// A sender that has already reserved room can still use it. Read until `None` to get
            /// everything that was accepted.
            ///
            /// # Examples
            ///
            /// ```
            /// use filch::sync::mpsc;
            ///
            /// # filch::block_on(async {
            #[doc = concat!("let (sender, mut receiver) = ", $channel, ";")]
            #[doc = concat!("sender.", $send, "(\"accepted\")?;")]
            /// receiver.close();
            #[doc = concat!("assert!(sender.", $send, "(\"too late\").is_err());")]
            ///
            /// assert_eq!(receiver.recv().await, Some("accepted"));
            /// assert_eq!(receiver.recv().await, None);
            /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
            /// ```
            pub fn close(&mut self) {
                self.0.close();
            }

            /// Whether the receiver has been closed, or every sender dropped. There may still be
            /// messages to read.
            pub fn is_closed(&self) -> bool {
                self.sender_strong_count() == 0 || self.0.is_closed()
            }

            /// Whether there is no message to read.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many messages there are to read.
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// How many senders the channel has, not counting weak ones.
            pub fn sender_strong_count(&self) -> usize {
                self.0.senders.strong()
            }

            /// How many weak senders there are.
            pub fn sender_weak_count(&self) -> usize {
                self.0.senders.weak()
            }
        }

        impl<T> fmt::Debug for $receiver<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.debug(f, stringify!($receiver))
            }
        }
    };
}

receiver_methods!(Receiver, "mpsc::channel(8)", "try_send");
receiver_methods!(UnboundedReceiver, "mpsc::unbounded_channel()", "send");
