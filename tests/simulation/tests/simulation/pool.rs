//! Our own pool of workers under seeds. A lost wake-up shows as a deadlock, or as time that has passed.

use std::time::Instant;

use filch::runtime::{Builder, Handle};
use filch::sim;
use filch::sync::{mpsc, oneshot};
use filch::task::{JoinSet, block_in_place, spawn_blocking, yield_now};
use filch::time::sleep;

use crate::{HOUR, MILLISECOND};

async fn burst() {
    let tasks =
        JoinSet::from_iter((0..20).map(|number| async move { (yield_now().await, number).1 }));
    assert_eq!(tasks.join_all().await.iter().sum::<u32>(), 190);
}

async fn ping_pong() {
    let ((ping, mut pinged), (pong, mut ponged)) = (mpsc::channel(1), mpsc::channel(1));
    filch::spawn(async move {
        while let Some(number) = pinged.recv().await {
            pong.send(number).await.unwrap();
        }
    });
    for number in 0..10 {
        ping.send(number).await.unwrap();
        assert_eq!(ponged.recv().await, Some(number));
    }
}

async fn wake_from_a_job() {
    let (sender, receiver) = oneshot::channel();
    spawn_blocking(|| filch::spawn(async { sender.send(()) }));
    receiver.await.unwrap();
}

/// The workers are asleep by then, so nothing else makes up for a wake that is lost.
async fn wake_from_outside() {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(|| {
        std::thread::sleep(MILLISECOND);
        sender.send(())
    });
    receiver.await.unwrap();
}

async fn wait_in_place() {
    let task = filch::spawn(sleep(MILLISECOND));
    block_in_place(|| Handle::current().block_on(task)).unwrap();
}

#[filch::test(seeds = 200)]
async fn the_pool_loses_no_wake_up() {
    let program = || {
        let workers = 1 + sim::random() as usize % 3;
        let pool = Builder::new().worker_threads(workers).build().unwrap();
        for _ in 0..3 {
            let start = Instant::now();
            let tasks = [(); 2].map(|()| match sim::random() % 5 {
                0 => pool.spawn(burst()),
                1 => pool.spawn(ping_pong()),
                2 => pool.spawn(wake_from_a_job()),
                3 => pool.spawn(wake_from_outside()),
                _ => pool.spawn(wait_in_place()),
            });
            tasks.into_iter().for_each(|task| task.join().unwrap());
            assert!(start.elapsed() < 50 * MILLISECOND, "a wake-up came late");
            // The next tasks find the workers asleep, or on their way there.
            if sim::random().is_multiple_of(2) {
                std::thread::sleep(HOUR);
            }
        }
    };
    spawn_blocking(program).await.unwrap();
}
