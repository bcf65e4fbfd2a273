//! Exactly when timers fire, on a paused clock.

use std::cell::RefCell;
use std::rc::Rc;

use filch::runtime::{Builder, LocalOptions};
use filch::task::spawn_local;
use filch::time::{Duration, Instant, MissedTickBehavior, interval, sleep, timeout};

use crate::support::finishes;

const SECOND: Duration = Duration::from_secs(1);

fn paused<T: Send + 'static>(body: impl AsyncFnOnce() -> T + Send + 'static) -> T {
    finishes(|| {
        let runtime = Builder::new()
            .start_paused(true)
            .build_local(LocalOptions::default());
        runtime.unwrap().block_on(body())
    })
}

#[test]
fn timers_up_to_centuries_apart_fire_in_order_and_on_time() {
    paused(async || {
        let around = |bit: u32| (1 << bit) - 1..=(1 << bit) + 1;
        let sorted: Vec<_> = (2..64).flat_map(around).map(Duration::from_nanos).collect();
        let mut shuffled = sorted.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);

        let (start, fired) = (Instant::now(), Rc::new(RefCell::new(Vec::new())));
        let sleeper = |duration| {
            let fired = fired.clone();
            spawn_local(async move {
                sleep(duration).await;
                assert_eq!(start.elapsed(), duration);
                fired.borrow_mut().push(duration);
            })
        };
        for task in shuffled.into_iter().map(sleeper).collect::<Vec<_>>() {
            task.await.unwrap();
        }
        assert_eq!(*fired.borrow(), sorted);
    });
}

#[test]
fn a_future_that_ends_at_its_deadline_wins() {
    paused(async || {
        assert_eq!(timeout(SECOND, sleep(SECOND)).await, Ok(()));
        let longer = SECOND + Duration::from_nanos(1);
        assert!(timeout(SECOND, sleep(longer)).await.is_err());
    });
}

#[test]
fn each_missed_tick_behavior_gives_its_schedule() {
    for (behavior, expected) in [
        (MissedTickBehavior::Burst, [35, 35, 35, 40]),
        (MissedTickBehavior::Delay, [35, 45, 55, 65]),
        (MissedTickBehavior::Skip, [35, 40, 50, 60]),
    ] {
        paused(async move || {
            let mut ticks = interval(10 * SECOND);
            ticks.set_missed_tick_behavior(behavior);
            let start = ticks.tick().await;
            sleep(35 * SECOND).await;
            for seconds in expected {
                ticks.tick().await;
                assert_eq!(start.elapsed(), seconds * SECOND, "{behavior:?}");
            }
        });
    }
}

#[test]
fn resetting_an_interval_moves_its_schedule() {
    paused(async || {
        let mut ticks = interval(10 * SECOND);
        let start = ticks.tick().await;
        assert!(timeout(3 * SECOND, ticks.tick()).await.is_err());
        ticks.reset();
        assert_eq!(ticks.tick().await, start + 13 * SECOND);
        ticks.reset_after(SECOND);
        assert_eq!(ticks.tick().await, start + 14 * SECOND);
        ticks.reset_immediately();
        assert_eq!(ticks.tick().await, start + 14 * SECOND);
        assert_eq!(ticks.deadline(), start + 24 * SECOND);
    });
}
