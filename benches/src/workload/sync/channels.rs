//! Workloads that need only a bounded channel, and so run on kanal's too.

use super::share;
use crate::meter::Sample;
use crate::runtime::{Channel, Received, Runtime};
use crate::workload::scheduler::rally;
use crate::workload::{Setup, sum_of_tasks, time_counted};

/// `size` pairs of tasks, each with one message in flight.
pub(super) fn pairs<R: Runtime, C: Channel>(setup: Setup) -> Sample {
    let trips = share(400_000, setup.size);
    let all = sum_of_tasks::<R, _>(setup.size, move |_| rally::<R, C>(trips));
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
