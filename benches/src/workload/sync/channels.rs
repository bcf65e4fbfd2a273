//! Workloads that need only a bounded channel, and so run on kanal's too.

use super::share;
use crate::meter::Sample;
use crate::runtime::Runtime;
use crate::workload::{Setup, sum_of_tasks, time_counted};

/// A bounded channel of numbers.
pub(super) trait Channel: 'static {
    type Sender: Clone + Send + Sync;
    type Receiver: Send;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver);
    /// True if it was sent.
    fn send(sender: &Self::Sender, message: usize) -> impl Future<Output = bool> + Send;
    fn recv(receiver: &mut Self::Receiver) -> impl Future<Output = Option<usize>> + Send;
}

macro_rules! channel {
    ($name:ident, $sender:ty, $receiver:ty, $bounded:path, $into_option:path) => {
        pub(super) struct $name;

        impl Channel for $name {
            type Sender = $sender;
            type Receiver = $receiver;

            fn bounded(capacity: usize) -> ($sender, $receiver) {
                $bounded(capacity)
            }

            async fn send(sender: &$sender, message: usize) -> bool {
                sender.send(message).await.is_ok()
            }

            async fn recv(receiver: &mut $receiver) -> Option<usize> {
                $into_option(receiver.recv().await)
            }
        }
    };
}

channel!(
    Ours,
    filch_sync::mpsc::Sender<usize>,
    filch_sync::mpsc::Receiver<usize>,
    filch_sync::mpsc::channel,
    Option::from
);
channel!(
    Tokios,
    tokio::sync::mpsc::Sender<usize>,
    tokio::sync::mpsc::Receiver<usize>,
    tokio::sync::mpsc::channel,
    Option::from
);
channel!(
    Kanal,
    kanal::AsyncSender<usize>,
    kanal::AsyncReceiver<usize>,
    kanal::bounded_async,
    Result::ok
);

/// `size` pairs of tasks, each with one message in flight.
pub(super) fn pairs<R: Runtime, C: Channel>(setup: Setup) -> Sample {
    let trips = share(400_000, setup.size);
    let pair = move |_| async move {
        let ((ping, mut pinged), (pong, mut ponged)) = (C::bounded(1), C::bounded(1));
        R::detach(async move {
            while let Some(count) = C::recv(&mut pinged).await {
                assert!(C::send(&pong, count + 1).await);
            }
        });
        let mut count = 0;
        for _ in 0..trips {
            assert!(C::send(&ping, count).await);
            count = C::recv(&mut ponged).await.unwrap();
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
                while let Some(hops) = C::recv(&mut receiver).await {
                    assert!(C::send(&sender, hops + 1).await);
                }
            });
        }
        add_up::<C>(last).await
    })
}

async fn produce<C: Channel>(sender: C::Sender, messages: usize) {
    for _ in 0..messages {
        assert!(C::send(&sender, 1).await);
    }
}

async fn add_up<C: Channel>(mut receiver: C::Receiver) -> usize {
    let mut sum = 0;
    while let Some(message) = C::recv(&mut receiver).await {
        sum += message;
    }
    sum
}
