//! Timers. Few of them fire, since waiting for one takes the same time on any runtime.

use std::hint::black_box;
use std::pin::pin;

use anyhow::Result;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::oneshot;
use tokio::task::{coop::unconstrained, yield_now};
use tokio::time::{self, Duration, Instant, timeout};

use super::Place::{CurrentThread, Task};
use super::{Rows, sum_below, sum_of_tasks};
use crate::sample::{Sample, Stopwatch};

const LONG: Duration = Duration::from_secs(60);

pub(super) fn add(rows: &mut Rows) {
    rows.area = "time";
    rows.add("timeout_ready", &[Task], || timeout_ready(500_000));
    rows.add("timeout_pending", &[Task, CurrentThread], || {
        timeout_pending(1_500)
    });
    rows.add("timeouts_in_futures_unordered", &[Task], || {
        timeouts_unordered(600)
    });
    rows.add("sleep_reset", &[Task, CurrentThread], || {
        sleep_reset(800_000)
    });
    rows.add("many_sleeps", &[Task, CurrentThread], || {
        many_sleeps(30_000)
    });
    rows.add("interval_catching_up", &[Task], || {
        interval_catching_up(200_000)
    });
}

async fn timeout_ready(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        assert_eq!(timeout(LONG, async { black_box(number) }).await?, number);
    }
    Ok(watch.stop())
}

/// A hundred tasks each arm and cancel `count` timers.
async fn timeout_pending(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let task = |number| async move {
        for _ in 0..count {
            timeout(LONG, yield_now()).await?;
        }
        Ok(number)
    };
    assert_eq!(sum_of_tasks(100, task).await?, sum_below(100));
    Ok(watch.stop())
}

/// Waits for a hundred answers at once, `rounds` times.
async fn timeouts_unordered(rounds: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    for _ in 0..rounds {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..100).map(|_| oneshot::channel()).unzip();
        let waits = receivers.into_iter().map(|answer| timeout(LONG, answer));
        let mut waits = FuturesUnordered::from_iter(waits);
        assert!(unconstrained(waits.next()).now_or_never().is_none());
        for (sender, number) in senders.into_iter().zip(0_u64..) {
            assert!(sender.send(number).is_ok());
        }
        let mut sum = 0;
        while let Some(number) = waits.next().await {
            sum += number??;
        }
        assert_eq!(sum, sum_below(100));
    }
    Ok(watch.stop())
}

/// Puts off an idle time-out, as a connection does at each message.
async fn sleep_reset(count: u64) -> Result<Sample> {
    let (start, watch) = (Instant::now(), Stopwatch::start());
    let mut sleep = pin!(time::sleep(LONG));
    for micros in 0..count {
        sleep
            .as_mut()
            .reset(start + LONG + Duration::from_micros(micros));
        tokio::select! {
            biased;
            () = &mut sleep => panic!("it fired"),
            () = async {} => {}
        }
    }
    Ok(watch.stop())
}

async fn many_sleeps(count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let task = |number| async move {
        let deadline = Instant::now() + Duration::from_millis(1 + number % 4);
        time::sleep_until(deadline).await;
        Ok(u64::from(Instant::now() >= deadline))
    };
    assert_eq!(sum_of_tasks(count, task).await?, count);
    Ok(watch.stop())
}

async fn interval_catching_up(count: u32) -> Result<Sample> {
    let period = Duration::from_micros(1);
    let start = Instant::now() - period * count;
    let (mut interval, watch) = (time::interval_at(start, period), Stopwatch::start());
    for number in 0..count {
        assert_eq!(interval.tick().await, start + period * number);
    }
    Ok(watch.stop())
}
