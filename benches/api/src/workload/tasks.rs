//! Spawning, joining, task-local values, and blocking work.

use std::future::pending;
use std::hint::black_box;

use anyhow::Result;
use tokio::task::{self, JoinSet, LocalSet};

use super::Place::{CurrentThread, Main, Task, Thread};
use super::{Rows, current_thread, sum_below, sum_of_tasks};
use crate::sample::{Sample, Stopwatch};

pub(super) fn add(rows: &mut Rows) {
    rows.area = "tasks";
    rows.add("spawn_many", &[Task, Main, CurrentThread, Thread], || {
        spawn_many::<0>(60_000)
    });
    rows.add("spawn_many_4k_futures", &[Task], || {
        spawn_many::<4096>(10_000)
    });
    rows.add("spawn_and_await", &[Task, CurrentThread], || {
        spawn_and_await(120_000)
    });
    rows.add("spawn_and_await", &[Main], || spawn_and_await(2_000));
    rows.add("yield_now", &[Task, CurrentThread], || yield_now(4_000));
    rows.add("abort", &[Task], || abort(50_000));
    rows.add("join_set", &[Task, CurrentThread], || join_set(50_000));
    rows.add_plain("local_set", || local_set(80_000));
    rows.add("task_local_scope", &[Task], || task_local_scope(3_000_000));
    rows.add("select", &[Task], || select(1_500_000));
    rows.add("join", &[Task], || join(100_000));

    rows.area = "blocking";
    rows.add("spawn_blocking", &[Task, CurrentThread], || {
        spawn_blocking(1, 2_000)
    });
    rows.add("spawn_blocking_16_at_once", &[Task], || {
        spawn_blocking(16, 400)
    });
    rows.add("block_in_place", &[Task], || block_in_place(300_000));
}

async fn spawn_many<const BYTES: usize>(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let task = |number| {
        let ballast = [0_u8; BYTES];
        async move {
            black_box(&ballast);
            Ok(number)
        }
    };
    assert_eq!(sum_of_tasks(count, task).await?, sum_below(count));
    Ok(watch.stop())
}

async fn spawn_and_await(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        assert_eq!(tokio::spawn(async move { number }).await?, number);
    }
    Ok(watch.stop())
}

/// A hundred tasks each yield `count` times.
async fn yield_now(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let task = |number| async move {
        for _ in 0..count {
            task::yield_now().await;
        }
        Ok(number)
    };
    assert_eq!(sum_of_tasks(100, task).await?, sum_below(100));
    Ok(watch.stop())
}

async fn abort(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let tasks = Vec::from_iter((0..count).map(|_| tokio::spawn(pending::<()>())));
    tasks.iter().for_each(|task| task.abort());
    for task in tasks {
        assert!(task.await.is_err_and(|error| error.is_cancelled()));
    }
    Ok(watch.stop())
}

async fn join_set(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let mut set = JoinSet::from_iter((0..count).map(|number| async move { number }));
    let mut sum = 0;
    while let Some(number) = set.join_next().await {
        sum += number?;
    }
    assert_eq!(sum, sum_below(count));
    Ok(watch.stop())
}

fn local_set(count: u64) -> Result<Sample> {
    LocalSet::new().block_on(&current_thread(), async {
        let watch = Stopwatch::start();
        let tasks = (0..count).map(|number| task::spawn_local(async move { number }));
        for (task, number) in Vec::from_iter(tasks).into_iter().zip(0..) {
            assert_eq!(task.await?, number);
        }
        Ok(watch.stop())
    })
}

async fn task_local_scope(count: u64) -> Result<Sample> {
    tokio::task_local!(static REQUEST: u64);
    let watch = Stopwatch::start();
    for number in 0..count {
        let read = async { black_box(&REQUEST).get() };
        assert_eq!(REQUEST.scope(number, read).await, number);
    }
    Ok(watch.stop())
}

async fn select(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        let chosen = tokio::select! {
            never = pending() => never,
            ready = async { black_box(number) } => ready,
            never = pending() => never,
        };
        assert_eq!(chosen, number);
    }
    Ok(watch.stop())
}

async fn join(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let step = |number| async move {
        task::yield_now().await;
        number
    };
    for number in 0..count {
        assert_eq!(tokio::join!(step(0), step(1), step(number)), (0, 1, number));
    }
    Ok(watch.stop())
}

/// Each of `tasks` runs `count` jobs, one after another.
async fn spawn_blocking(tasks: u64, count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let task = |_| async move {
        let mut sum = 0;
        for number in 0..count {
            sum += task::spawn_blocking(move || number).await?;
        }
        Ok(sum)
    };
    assert_eq!(sum_of_tasks(tasks, task).await?, tasks * sum_below(count));
    Ok(watch.stop())
}

async fn block_in_place(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        assert_eq!(task::block_in_place(|| black_box(number)), number);
    }
    Ok(watch.stop())
}
