//! A spent budget forces a yield, yet hangs nobody.

use std::time::Duration;

use filch::runtime::Handle;
use filch::task::coop::{consume_budget, unconstrained};
use filch::task::{JoinSet, block_in_place, spawn_blocking, yield_now};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::{on_each_runtime, on_pool};

/// Far more than one poll's budget.
const MANY: usize = 2000;

#[test]
fn a_loop_over_ready_resources_lets_other_tasks_run() {
    for resource in ["consume_budget", "handle", "set", "timer"] {
        on_pool(1, async move {
            let mut handles = Vec::from_iter((0..MANY).map(|_| filch::spawn(async {})));
            let mut set: JoinSet<()> = (0..MANY).map(|_| async {}).collect();
            // After a sleep this task is light again. A heavy one may go on first for longer than the loop takes.
            while Handle::current().metrics().num_alive_tasks() > 1 {
                filch::time::sleep(Duration::from_millis(1)).await;
            }
            let past = filch::time::Instant::now() - Duration::from_secs(1);
            let other = filch::spawn(async {});
            for _ in 0..MANY {
                match resource {
                    "handle" => handles.pop().unwrap().await.unwrap(),
                    "set" => set.join_next().await.unwrap().unwrap(),
                    "timer" => filch::time::sleep_until(past).await,
                    _ => consume_budget().await,
                }
            }
            assert!(other.is_finished(), "{resource} never yields");
        });
    }
}

#[test]
fn a_combinator_with_wakers_of_its_own_still_yields() {
    for loops in [1, 3, 200] {
        on_pool(1, async move {
            let spin = |_| async {
                loop {
                    consume_budget().await;
                }
            };
            let mut spinners: FuturesUnordered<_> = (0..loops).map(spin).collect();
            filch::spawn(async move { spinners.next().await });
            for _ in 0..10 {
                yield_now().await;
            }
        });
    }
}

#[test]
fn a_future_that_takes_turns_over_many_busy_channels_yields_inside_a_combinator() {
    for channels in [66, 200, 5000] {
        on_pool(1, async move {
            let mut turns = 0;
            let busy = std::future::poll_fn(|cx| {
                while (0..channels).any(|_| {
                    filch::task::coop::poll_proceed(cx)
                        .map(|unit| unit.made_progress())
                        .is_ready()
                }) {
                    turns += 1;
                    assert!(turns < 100_000, "it never yields");
                }
                std::task::Poll::<()>::Pending
            });
            let mut set = FuturesUnordered::from_iter([busy]);
            assert!(futures::poll!(set.next()).is_pending());
        });
    }
}

#[test]
fn the_budget_is_refilled_by_a_yield_and_lifted_by_unconstrained() {
    on_each_runtime(|| async {
        spend_budget();
        assert!(!charge_succeeds());
        assert!(unconstrained(spend(MANY)).now_or_never().is_some());
        assert!(!charge_succeeds());
        yield_now().await;
        assert!(charge_succeeds());
    });
}

#[test]
fn blocking_code_has_no_budget() {
    assert!(spend(MANY).now_or_never().is_some());
    on_pool(1, async {
        let job = spawn_blocking(|| spend(MANY).now_or_never());
        assert!(job.await.unwrap().is_some());
        spend_budget();
        assert!(block_in_place(|| spend(MANY).now_or_never()).is_some());
        assert!(!charge_succeeds());
    });
}

#[test]
fn another_crates_block_on_inside_a_task_finishes() {
    on_each_runtime(|| async {
        spend_budget();
        futures::executor::block_on(spend(MANY));
        futures::executor::block_on(yield_now());
    });
    on_pool(2, async {
        let sum = futures::executor::block_on(async {
            let mut sum = 0;
            for task in Vec::from_iter((0..MANY).map(|_| filch::spawn(async { 1 }))) {
                sum += task.await.unwrap();
            }
            filch::time::sleep(Duration::from_millis(1)).await;
            sum
        });
        assert_eq!(sum, MANY);
    });
}

async fn spend(units: usize) {
    for _ in 0..units {
        consume_budget().await;
    }
}

fn charge_succeeds() -> bool {
    consume_budget().now_or_never().is_some()
}

fn spend_budget() {
    assert!((0..MANY).any(|_| !charge_succeeds()));
}
