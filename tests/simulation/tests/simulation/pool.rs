//! Our own pool of workers under seeds. A lost wake-up shows as a deadlock, or as time that has passed.
//!
//! The virtual clock moves only when every thread waits. So a program that has no timer takes no time at all, unless
//! a wake-up is lost and the sentinel makes up for it, which it does within a millisecond.

use std::sync::{Arc, Barrier};
use std::time::Instant;

use filch::runtime::{Builder, Handle, Runtime};
use filch::sim;
use filch::sync::{mpsc, oneshot};
use filch::task::{JoinHandle, JoinSet, block_in_place, spawn_blocking, yield_now};

use crate::HOUR;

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

async fn wake_from_outside() {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(|| sender.send(()));
    receiver.await.unwrap();
}

async fn wait_in_place() {
    let task = filch::spawn(yield_now());
    block_in_place(|| Handle::current().block_on(task)).unwrap();
}

/// Two tasks that keep their workers until both run, so a second worker has to be woken.
fn meet(pool: &Runtime) -> [JoinHandle<()>; 2] {
    let barrier = Arc::new(Barrier::new(2));
    [barrier.clone(), barrier].map(|barrier| pool.spawn(async move { _ = barrier.wait() }))
}

fn spawn_any(pool: &Runtime) -> JoinHandle<()> {
    match sim::random() % 6 {
        0 => pool.spawn(burst()),
        1 => pool.spawn(ping_pong()),
        2 => pool.spawn(wake_from_a_job()),
        3 => pool.spawn(wake_from_outside()),
        4 => pool.spawn(wait_in_place()),
        _ => pool.spawn(async {}),
    }
}

#[filch::test(seeds = 200)]
async fn the_pool_loses_no_wake_up() {
    let program = || {
        let workers = 1 + sim::random() as usize % 3;
        let pool = Builder::new().worker_threads(workers).build().unwrap();
        for _ in 0..10 {
            let start = Instant::now();
            let tasks = match sim::random() % 3 {
                0 if workers > 1 => Vec::from(meet(&pool)),
                1 => vec![spawn_any(&pool), spawn_any(&pool)],
                _ => vec![spawn_any(&pool)],
            };
            tasks.into_iter().for_each(|task| task.join().unwrap());
            assert!(start.elapsed().is_zero(), "a wake-up came late");
            // The next tasks find the workers asleep, or else on their way there.
            if sim::random().is_multiple_of(4) {
                std::thread::sleep(HOUR);
            }
        }
    };
    spawn_blocking(program).await.unwrap();
}
