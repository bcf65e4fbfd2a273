//! Workloads that need only a bounded channel, and so run on kanal's too.

use std::fmt::Debug;

use super::share;
use crate::meter::Sample;
use crate::runtime::Runtime;
use crate::workload::{Setup, sum_of_tasks, time_counted};

/// A bounded channel of numbers.
pub(super) trait Channel: 'static {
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
pub(super) trait Received: Send {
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
        pub(super) struct $name;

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

/// `size` pairs of tasks, each with one message in flight.
pub(super) fn pairs<R: Runtime, C: Channel>(setup: Setup) -> Sample {
    let trips = share(400_000, setup.size);
    let pair = move |_| async move {
        let ((ping, mut pinged), (pong, mut ponged)) = (C::bounded(1), C::bounded(1));
        R::detach(async move {
            while let Some(count) = C::recv(&mut pinged).await.message() {
                C::send(&pong, count + 1).await.unwrap();
            }
        });
        let mut count = 0;
        for _ in 0..trips {
            C::send(&ping, count).await.unwrap();
            count = C::recv(&mut ponged).await.message().unwrap();
        }
        count
    };
    let all = sum_of_tasks::<R, _>(setup.size, pair);
    time_counted(&R::start(setup), setup.size * trips, all)
}

/// `size` senders share one channel of 128.
pub(super) fn fan_in<R: Runtime, C: Channel>(setup: Setup) -> Sample {
    let messages = share(500_000, setup.size);
    time_counted(&R::start(setup), setup.size * messages, async move {
        let (sender, receiver) = C::bounded(128);
        for sender in vec![sender; setup.size] {
            R::detach(produce::<C>(sender, messages));
        }
        add_up::<C>(receiver).await
    })
}

/// Messages pass through `size` channels of 16, with a task between each two.
pub(super) fn pipeline<R: Runtime, C: Channel>(setup: Setup) -> Sample {
    let messages = share(1_500_000, setup.size);
    time_counted(&R::start(setup), setup.size * messages, async move {
        let (sender, mut last) = C::bounded(16);
        R::detach(produce::<C>(sender, messages));
        for _ in 1..setup.size {
            let (sender, next) = C::bounded(16);
            let mut receiver = std::mem::replace(&mut last, next);
            R::detach(async move {
                while let Some(hops) = C::recv(&mut receiver).await.message() {
                    C::send(&sender, hops + 1).await.unwrap();
                }
            });
        }
        add_up::<C>(last).await
    })
}

async fn produce<C: Channel>(sender: C::Sender, messages: usize) {
    for _ in 0..messages {
        C::send(&sender, 1).await.unwrap();
    }
}

async fn add_up<C: Channel>(mut receiver: C::Receiver) -> usize {
    let mut sum = 0;
    while let Some(message) = C::recv(&mut receiver).await.message() {
        sum += message;
    }
    sum
}
