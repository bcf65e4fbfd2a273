//! The receivers of both kinds of channel.

use std::fmt;
use std::task::{Context, Poll};

use filch_core::Site;

use super::ends::Rx;
use super::error::TryRecvError;
use crate::blocking::block_on;
use crate::operation::poll_pinned;

/// Receives from a [`channel`](super::channel).
pub struct Receiver<T>(pub(super) Rx<T>);

/// Receives from an [`unbounded_channel`](super::unbounded_channel).
pub struct UnboundedReceiver<T>(pub(super) Rx<T>);

impl<T> Receiver<T> {
    /// How much room is free: neither filled nor reserved.
    pub fn capacity(&self) -> usize {
        self.0.free()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }
}

macro_rules! receiver_methods {
    ($receiver:ident) => {
        impl<T> $receiver<T> {
            /// Waits for the next message. Cancel safe.
            ///
            /// `None` means that no more can come: every sender has been dropped, or the receiver has
            /// been closed and no permit is left.
            #[inline]
            #[track_caller]
            pub fn recv(&mut self) -> impl Future<Output = Option<T>> {
                let site = Site::here();
                poll_pinned(
                    #[inline(always)]
                    move |cx| self.0.poll_recv(site, cx.waker()),
                )
            }

            /// Waits for a message, moves up to `limit` to the end of `buffer`, and returns how many.
            /// That is 0 only if `limit` is, or no more can come. Cancel safe.
            #[track_caller]
            pub fn recv_many(
                &mut self,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> impl Future<Output = usize> {
                let site = Site::here();
                poll_pinned(move |cx| self.0.poll_recv_many(site, cx.waker(), buffer, limit))
            }

            /// Takes the next message if there is one.
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                self.0.try_recv()
            }

            /// [`recv`](Self::recv) for synchronous code. It waits, or panics, as `block_on` does.
            #[track_caller]
            pub fn blocking_recv(&mut self) -> Option<T> {
                block_on("blocking_recv", self.recv())
            }

            /// [`recv_many`](Self::recv_many) for synchronous code. It waits, or panics, as
            /// `block_on` does.
            #[track_caller]
            pub fn blocking_recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                block_on("blocking_recv_many", self.recv_many(buffer, limit))
            }

            /// Polls for [`recv`](Self::recv). Only the latest waker is woken.
            #[inline]
            #[track_caller]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.0.poll_recv(Site::here(), cx.waker())
            }

            /// Polls for [`recv_many`](Self::recv_many). Only the latest waker is woken.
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

            /// Makes sending fail, except through permits that exist. What was sent can still be read.
            pub fn close(&mut self) {
                self.0.close();
            }

            /// Whether it has been closed, or every sender dropped. There may still be messages.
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

            /// How many senders there are.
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

receiver_methods!(Receiver);
receiver_methods!(UnboundedReceiver);
