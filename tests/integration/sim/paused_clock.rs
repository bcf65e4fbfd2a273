//! A paused clock moves only by `advance`, or when the runtime has nothing to do.

use std::sync::mpsc;

use filch::runtime::LocalRuntime;
use filch::task::{spawn_blocking, yield_now};
use filch::time::{self, Duration, Instant, advance, sleep, timeout};
use futures::FutureExt;

use crate::runtime::assert_panics;
use crate::support::runtime;

const HOUR: Duration = Duration::from_secs(3600);

#[filch::test(start_paused = true)]
async fn an_idle_runtime_jumps_to_the_next_timer_and_a_busy_one_does_not() {
    let start = Instant::now();
    let woke_at = |hours| filch::spawn(sleep(hours * HOUR).map(move |()| start.elapsed()));
    let tasks = [3, 1, 2].map(woke_at);
    for _ in 0..1000 {
        yield_now().await;
    }
    assert_eq!(start.elapsed(), Duration::ZERO);
    let times = futures::future::try_join_all(tasks).await.unwrap();
    assert_eq!(times, [3 * HOUR, HOUR, 2 * HOUR]);
}

#[filch::test(start_paused = true)]
async fn advance_fires_the_timers_that_it_passes_and_no_others() {
    let start = Instant::now();
    let tasks = [1, 2, 3].map(|hours| filch::spawn(sleep(hours * HOUR)));
    yield_now().await;
    advance(2 * HOUR).await;
    // As on Tokio, the future of `block_on` goes ahead of the tasks that the timers have woken.
    assert!(!tasks[0].is_finished());
    yield_now().await;
    assert_eq!(
        tasks.each_ref().map(|task| task.is_finished()),
        [true, true, false]
    );
    assert_eq!(start.elapsed(), 2 * HOUR);

    advance(Duration::MAX).await;
    yield_now().await;
    assert!(tasks[2].is_finished() && start.elapsed() > 1000 * HOUR);
}

#[filch::test(start_paused = true)]
async fn the_clock_waits_for_blocking_jobs() {
    let start = Instant::now();
    for micros in 0..200 {
        let job = spawn_blocking(move || std::thread::sleep(Duration::from_micros(micros)));
        timeout(HOUR, job).await.expect("the clock jumped").unwrap();
    }
    assert_eq!(spawn_blocking(Instant::now).await.unwrap(), start);
    sleep(HOUR).await;
    assert_eq!(start.elapsed(), HOUR);
}

#[filch::test]
async fn resuming_goes_on_from_where_the_clock_stood() {
    let start = Instant::now();
    let (woke, has_woken) = mpsc::channel();
    let later = sleep(HOUR + Duration::from_millis(20));
    let task = filch::spawn(later.map(move |()| woke.send(())));
    time::pause();
    advance(HOUR).await;
    time::resume();
    task.await.unwrap().unwrap();
    has_woken.try_recv().unwrap();
    assert!((HOUR + Duration::from_millis(20)..2 * HOUR).contains(&start.elapsed()));
}

#[test]
fn misuse_names_the_cause() {
    assert_panics("LocalRuntime", time::pause);
    assert_panics("LocalRuntime", || {
        runtime(1).block_on(async { time::pause() })
    });
    LocalRuntime::new().unwrap().block_on(async {
        assert_panics("not paused", time::resume);
        assert_panics("not paused", || advance(HOUR).now_or_never());
        time::pause();
        assert_panics("paused already", time::pause);
    });
    filch::sim::run(0, async { assert_panics("simulation", time::resume) }).unwrap();
}
