//! The channels by which a workload's tasks talk, so that each runtime can use its own.

use std::fmt::Debug;

use futures::{Stream, stream};

use super::tokio_like::Joined;

/// A crate's other channels, beside its bounded one.
pub(crate) trait Channels: Channel {
    type Oneshot<T: Send + 'static>: Oneshot<T>;
    type Gate: Gate;

    /// The receiver panics if the sender is dropped unused.
    fn oneshot<T: Send + 'static>() -> (Self::Oneshot<T>, impl Future<Output = T> + Send + 'static);

    /// Gives a function that sends, and the messages. Sending panics if those have been dropped.
    fn unbounded<T: Send + 'static>() -> (
        impl Fn(T) + Clone + Send + Sync + 'static,
        impl Stream<Item = T> + Unpin + Send + 'static,
    );
}

/// The sender of a single message.
pub(crate) trait Oneshot<T>: Send + 'static {
    fn deliver(self, message: T);
}

/// A place where tasks wait until it opens: a semaphore without permits, whose `close` lets them go.
pub(crate) trait Gate: Send + Sync + 'static {
    fn shut() -> Self;
    /// This is the semaphore's own future, so that a waiting task has its usual size.
    fn wait(&self) -> impl Future<Output = impl Sized> + Send;
    fn open(&self);
}

/// A bounded channel of numbers.
pub(crate) trait Channel: 'static {
    type Sender: Clone + Send + Sync;
    type Receiver: Send;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver);
    /// These two are the channel's own futures, with nothing round them that would be timed too.
    fn send(
        sender: &Self::Sender,
        message: usize,
    ) -> impl Future<Output = Result<(), impl Debug + Send>> + Send;
    fn recv(receiver: &mut Self::Receiver) -> impl Future<Output = impl Received> + Send;
}

/// What a receiver gives: a message, unless the channel is closed.
pub(crate) trait Received: Send {
    fn message(self) -> Option<usize>;
}

impl Received for Option<usize> {
    fn message(self) -> Option<usize> {
        self
    }
}

impl<E: Send> Received for Result<usize, E> {
    fn message(self) -> Option<usize> {
        self.ok()
    }
}

macro_rules! channel {
    ($name:ident, $sender:ty, $receiver:ty, $bounded:path) => {
        pub(crate) struct $name;

        impl Channel for $name {
            type Sender = $sender;
            type Receiver = $receiver;

            fn bounded(capacity: usize) -> ($sender, $receiver) {
                $bounded(capacity)
            }

            fn send(
                sender: &$sender,
                message: usize,
            ) -> impl Future<Output = Result<(), impl Debug + Send>> {
                sender.send(message)
            }

            fn recv(receiver: &mut $receiver) -> impl Future<Output = impl Received> {
                receiver.recv()
            }
        }
    };
}

channel!(
    Ours,
    filch::sync::mpsc::Sender<usize>,
    filch::sync::mpsc::Receiver<usize>,
    filch::sync::mpsc::channel
);
channel!(
    Tokios,
    tokio::sync::mpsc::Sender<usize>,
    tokio::sync::mpsc::Receiver<usize>,
    tokio::sync::mpsc::channel
);
channel!(
    Kanal,
    kanal::AsyncSender<usize>,
    kanal::AsyncReceiver<usize>,
    kanal::bounded_async
);

macro_rules! impl_channels {
    ($name:ident, $api:ident) => {
        impl Channels for $name {
            type Oneshot<T: Send + 'static> = $api::sync::oneshot::Sender<T>;
            type Gate = $api::sync::Semaphore;

            fn oneshot<T: Send + 'static>()
            -> (Self::Oneshot<T>, impl Future<Output = T> + Send + 'static) {
                let (sender, receiver) = $api::sync::oneshot::channel();
                (sender, Joined(receiver))
            }

            fn unbounded<T: Send + 'static>() -> (
                impl Fn(T) + Clone + Send + Sync + 'static,
                impl Stream<Item = T> + Unpin + Send + 'static,
            ) {
                let (sender, mut receiver) = $api::sync::mpsc::unbounded_channel();
                let send = move |message| sender.send(message).unwrap();
                (send, stream::poll_fn(move |cx| receiver.poll_recv(cx)))
            }
        }

        impl<T: Send + 'static> Oneshot<T> for $api::sync::oneshot::Sender<T> {
            fn deliver(self, message: T) {
                assert!(self.send(message).is_ok(), "the receiver is gone");
            }
        }

        impl Gate for $api::sync::Semaphore {
            fn shut() -> Self {
                Self::new(0)
            }

            fn wait(&self) -> impl Future<Output = impl Sized> + Send {
                self.acquire()
            }

            fn open(&self) {
                self.close();
            }
        }
    };
}

impl_channels!(Ours, filch);
impl_channels!(Tokios, tokio);
