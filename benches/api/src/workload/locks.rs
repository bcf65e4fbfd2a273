//! Locks, and the other ways for tasks to wait for each other.

use std::hint::black_box;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Barrier, Mutex, Notify, OnceCell, RwLock, Semaphore};
use tokio::task::yield_now;

use super::Place::{CurrentThread, Task};
use super::{Rows, sum_of_tasks};
use crate::sample::{Sample, Stopwatch};

pub(super) fn add(rows: &mut Rows) {
    rows.area = "locks";
    rows.add("make", &[Task], || make(300_000));
    rows.add("mutex_alone", &[Task], || mutex(1, 1_000_000));
    rows.add("mutex_in_16_tasks", &[Task, CurrentThread], || {
        mutex(16, 15_000)
    });
    rows.add("rwlock_mostly_read", &[Task], || rwlock(25_000));
    rows.add("semaphore", &[Task], || semaphore(2_000));
    rows.add("notify_round_trips", &[Task], || notify(100_000));
    rows.add("barrier", &[Task], || barrier(25_000));
    rows.add("once_cell", &[Task], || once_cell(400_000));
}

/// Makes each kind of lock, and takes it once.
async fn make(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        assert_eq!(*black_box(Mutex::new(number)).lock().await, number);
        assert_eq!(*black_box(RwLock::new(number)).read().await, number);
        assert_eq!(
            black_box(Semaphore::new(1)).acquire().await?.num_permits(),
            1
        );
    }
    Ok(watch.stop())
}

async fn mutex(tasks: u64, count: u64) -> Result<Sample> {
    let (total, watch) = (Arc::new(Mutex::new(0)), Stopwatch::start());
    let task = |_| {
        let total = total.clone();
        async move {
            for _ in 0..count {
                *total.lock().await += 1;
            }
            Ok(count)
        }
    };
    let expected = sum_of_tasks(tasks, task).await?;
    assert_eq!(*total.lock().await, expected);
    Ok(watch.stop())
}

/// Sixteen tasks each take the lock `count` times, and write at every hundredth.
async fn rwlock(count: u64) -> Result<Sample> {
    let (total, watch) = (Arc::new(RwLock::new(0)), Stopwatch::start());
    let task = |_| {
        let total = total.clone();
        async move {
            for number in 0..count {
                match number % 100 {
                    0 => *total.write().await += 1,
                    _ => assert!(*total.read().await > 0),
                }
            }
            Ok(count.div_ceil(100))
        }
    };
    let expected = sum_of_tasks(16, task).await?;
    assert_eq!(*total.read().await, expected);
    Ok(watch.stop())
}

/// Each of 64 tasks holds one of 8 permits across a yield, `count` times.
async fn semaphore(count: u64) -> Result<Sample> {
    let (permits, watch) = (Arc::new(Semaphore::new(8)), Stopwatch::start());
    let task = |_| {
        let permits = permits.clone();
        async move {
            for _ in 0..count {
                let _permit = permits.acquire().await?;
                yield_now().await;
            }
            Ok(1)
        }
    };
    assert_eq!(
        (sum_of_tasks(64, task).await?, permits.available_permits()),
        (64, 8)
    );
    Ok(watch.stop())
}

async fn notify(count: u64) -> Result<Sample> {
    let turns = Arc::new([Notify::new(), Notify::new()]);
    let task = |own| {
        let turns = turns.clone();
        async move {
            for _ in 0..count {
                turns[own as usize].notified().await;
                turns[1 - own as usize].notify_one();
            }
            Ok(1)
        }
    };
    let watch = Stopwatch::start();
    turns[0].notify_one();
    assert_eq!(sum_of_tasks(2, task).await?, 2);
    Ok(watch.stop())
}

async fn barrier(count: u64) -> Result<Sample> {
    let (barrier, watch) = (Arc::new(Barrier::new(8)), Stopwatch::start());
    let task = |_| {
        let barrier = barrier.clone();
        async move {
            let mut times_leader = 0;
            for _ in 0..count {
                times_leader += u64::from(barrier.wait().await.is_leader());
            }
            Ok(times_leader)
        }
    };
    assert_eq!(sum_of_tasks(8, task).await?, count);
    Ok(watch.stop())
}

async fn once_cell(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        let cell = black_box(OnceCell::new());
        for offered in [number, 0] {
            assert_eq!(*cell.get_or_init(|| async move { offered }).await, number);
        }
    }
    Ok(watch.stop())
}
