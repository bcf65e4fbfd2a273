//! The channels and locks work between tasks on several workers.

use std::sync::Arc;

use filch::sync::{Mutex, mpsc, oneshot};
use filch::task::yield_now;

#[filch::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lock_and_a_channel_lose_nothing_under_contention() {
    let counter = Arc::new(Mutex::new(0));
    let (sender, mut receiver) = mpsc::channel(1);
    for _ in 0..200 {
        let (counter, sender) = (counter.clone(), sender.clone());
        filch::spawn(async move {
            let mut counter = counter.lock().await;
            yield_now().await;
            sender.send(*counter).await.unwrap();
            *counter += 1;
        });
    }
    drop(sender);
    let mut received = Vec::new();
    while receiver.recv_many(&mut received, 8).await > 0 {}
    assert_eq!(received, Vec::from_iter(0..200));
}

#[filch::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_blocking_method_in_a_task_blocks_rather_than_panics() {
    let task = filch::spawn(async {
        let (sender, receiver) = oneshot::channel();
        filch::spawn(async { sender.send(7) });
        receiver.blocking_recv()
    });
    assert_eq!(task.await.unwrap(), Ok(7));
}
