//! Sleeps, time-outs and intervals on the real clock.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::{io, thread};

use filch::task::coop::consume_budget;
use filch::time::{
    Duration, Instant, Interval, Sleep, interval, interval_at, sleep, sleep_until, timeout,
    timeout_at,
};
use futures::{FutureExt, poll};

use crate::support::{PATIENCE, finishes, runtime};

const MOMENT: Duration = Duration::from_millis(1);

/// Runs `future` as a task on a pool of `workers`.
fn on_workers<T: Send + 'static>(
    workers: usize,
    future: impl Future<Output = T> + Send + 'static,
) -> T {
    finishes(move || {
        let runtime = runtime(workers);
        runtime.spawn(future).join().unwrap()
    })
}

#[test]
fn no_sleep_ends_early() {
    on_workers(2, async {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut sleeper = || {
            let duration = Duration::from_nanos(rng.u64(..20_000_000) >> rng.u32(..16));
            filch::spawn(async move {
                let start = std::time::Instant::now();
                sleep(duration).await;
                assert!(start.elapsed() >= duration);
            })
        };
        for task in (0..5000).map(|_| sleeper()).collect::<Vec<_>>() {
            task.await.unwrap();
        }
    });
}

#[test]
fn a_deadline_in_the_past_is_ready_at_the_first_poll() {
    on_workers(1, async {
        assert_eq!(sleep(Duration::ZERO).now_or_never(), Some(()));
        assert_eq!(sleep_until(Instant::now()).now_or_never(), Some(()));
        let late = timeout_at(Instant::now(), pending::<()>()).now_or_never();
        let error = io::Error::from(late.unwrap().unwrap_err());
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        assert_eq!(timeout(Duration::ZERO, async { 7 }).await, Ok(7));
    });
}

#[test]
fn the_longest_durations_mean_never() {
    let seconds = [u64::MAX, i64::MAX as u64, 1 << 62, u64::MAX / 1_000_000_000];
    for long in seconds
        .map(Duration::from_secs)
        .into_iter()
        .chain([Duration::MAX])
    {
        on_workers(1, async move {
            assert!(timeout(MOMENT, sleep(long)).await.is_err());
            assert!(
                timeout(MOMENT, sleep_until(Instant::now() + long))
                    .await
                    .is_err()
            );
            assert_eq!(timeout(long, sleep(MOMENT)).await, Ok(()));
            let mut ticks = interval(long);
            ticks.tick().await;
            assert!(timeout(MOMENT, ticks.tick()).await.is_err());
            ticks.reset_after(long);
            assert!(timeout(MOMENT, ticks.tick()).await.is_err());
        });
    }
}

#[test]
fn a_reset_sleep_wakes_its_task_without_another_poll() {
    for ahead in [Duration::ZERO, MOMENT] {
        let runtime = runtime(1);
        let _context = runtime.enter();
        let (woken, wakes) = mpsc::channel();
        let mut sleep = pin!(sleep(Duration::MAX));
        assert!(poll_calling(sleep.as_mut(), move || woken.send(()).unwrap()).is_pending());
        let deadline = Instant::now() + ahead;
        sleep.as_mut().reset(deadline);
        wakes.recv_timeout(PATIENCE).unwrap();
        assert!(Instant::now() >= deadline);
        assert_eq!(sleep.now_or_never(), Some(()));
    }
}

#[test]
fn a_finished_sleep_can_be_reset() {
    on_workers(1, async {
        let mut sleep = pin!(sleep(MOMENT));
        sleep.as_mut().await;
        assert!(sleep.is_elapsed());
        sleep.as_mut().reset(Instant::now() + Duration::MAX);
        assert!(!sleep.is_elapsed());
        assert!(poll!(sleep).is_pending());
    });
}

#[test]
fn a_sleep_wakes_the_task_that_polled_it_last() {
    on_workers(2, async {
        let mut sleep = Box::pin(sleep(20 * MOMENT));
        let _ = poll!(&mut sleep);
        filch::spawn(sleep).await.unwrap();
    });
}

#[test]
fn a_sleep_outlives_its_runtime() {
    finishes(|| {
        let (woken, wakes) = mpsc::channel();
        let mut sleep = pin!(sleep(Duration::MAX));
        let first = runtime(1);
        let poll = async { poll_calling(sleep.as_mut(), move || woken.send(()).unwrap()) };
        assert!(first.block_on(poll).is_pending());
        let stale = first.handle().clone();
        drop(first);
        wakes.recv().unwrap();

        // The current runtime has shut down, so it moves to the default one.
        let _context = stale.enter();
        assert!(poll_calling(sleep.as_mut(), || ()).is_pending());
        sleep.as_mut().reset(Instant::now() + MOMENT);
        futures::executor::block_on(sleep);
    });
}

#[test]
fn a_waker_may_use_timers_when_woken_or_dropped() {
    finishes(|| {
        let runtime = runtime(1);
        let _context = runtime.enter();
        let armed = || {
            let mut other = Box::pin(sleep(Duration::MAX));
            assert!(poll_calling(other.as_mut(), || ()).is_pending());
            other
        };
        let (woken, wakes) = mpsc::channel();
        let mut sleep = pin!(sleep(Duration::MAX));
        // Each poll drops the waker before it, and with it another timer of the same shard.
        for _ in 0..2 {
            let (other, woken) = (Mutex::new(Some(armed())), woken.clone());
            let wake = move || woken.send(other.lock().unwrap().take().map(drop)).unwrap();
            assert!(poll_calling(sleep.as_mut(), wake).is_pending());
        }
        sleep.reset(Instant::now() + MOMENT);
        assert_eq!(wakes.recv(), Ok(Some(())));
    });
}

#[test]
fn a_cancelled_timer_lets_go_of_its_waker_at_once() {
    let runtime = runtime(1);
    let _context = runtime.enter();
    let token = Arc::new(());
    let held = token.clone();
    let mut sleep = Box::pin(sleep(PATIENCE));
    assert!(poll_calling(sleep.as_mut(), move || drop(held.clone())).is_pending());
    assert_eq!(Arc::strong_count(&token), 2);
    drop(sleep);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn a_future_that_spends_the_whole_budget_still_times_out() {
    let spender = async {
        loop {
            consume_budget().await;
        }
    };
    assert!(on_workers(1, timeout(MOMENT, spender)).is_err());
}

#[test]
fn a_loop_on_elapsed_timers_lets_other_tasks_run() {
    on_workers(1, async {
        let other = filch::spawn(sleep(MOMENT));
        while !other.is_finished() {
            sleep(Duration::ZERO).await;
        }
        let other = filch::spawn(sleep(MOMENT));
        while !other.is_finished() {
            timeout(Duration::ZERO, pending::<()>()).await.unwrap_err();
        }
    });
}

#[test]
fn a_task_that_blocks_after_a_timer_stalls_no_other_timer() {
    for workers in [2, 4] {
        on_workers(workers, async {
            for _ in 0..20 {
                sleep(MOMENT).await;
                // This timer is armed on the very worker that then blocks.
                let (fired, firing) = mpsc::channel();
                let mut own = pin!(sleep(Duration::MAX));
                let _ = poll_calling(own.as_mut(), move || fired.send(()).unwrap());
                own.as_mut().reset(Instant::now() + MOMENT);
                firing.recv().unwrap();

                let (slept, sleeping) = mpsc::channel();
                filch::spawn(sleep(MOMENT).map(move |()| slept.send(())));
                sleeping.recv().unwrap();
            }
        });
    }
}

#[test]
fn a_task_that_blocks_after_a_timer_stalls_no_socket() {
    on_workers(2, async {
        let socket = filch::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        let (received, receiving) = mpsc::channel();
        filch::spawn(async move { received.send(socket.recv(&mut [0; 8]).await.unwrap()) });
        sleep(5 * MOMENT).await;
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        sender.send_to(b"abc", address).unwrap();
        assert_eq!(receiving.recv(), Ok(3));
    });
}

#[test]
fn timers_fire_while_every_worker_is_busy() {
    on_workers(2, async {
        let spin = |cx: &mut Context<'_>| {
            cx.waker().wake_by_ref();
            Poll::<()>::Pending
        };
        let _spinners =
            [(); 4].map(|()| filch::task::AbortOnDrop::new(filch::spawn(poll_fn(spin))));
        for _ in 0..10 {
            sleep(MOMENT).await;
        }
    });
}

#[test]
fn an_interval_keeps_its_schedule() {
    on_workers(1, async {
        let start = Instant::now() + MOMENT;
        let mut ticks = interval_at(start, MOMENT);
        for tick in 0..10 {
            assert_eq!(ticks.tick().await, start + MOMENT * tick);
            assert!(Instant::now() >= start + MOMENT * tick);
            thread::sleep(MOMENT * (tick % 3));
        }
    });
}

#[test]
#[should_panic(expected = "must be non-zero")]
fn an_interval_refuses_a_period_of_zero() {
    interval(Duration::ZERO);
}

#[test]
fn timers_are_small_and_can_be_shared() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Sleep, Interval)>();
    assert!(size_of::<Sleep>() <= 56);
}

/// Polls with a waker that runs `on_wake`.
fn poll_calling(sleep: Pin<&mut Sleep>, on_wake: impl Fn() + Send + Sync + 'static) -> Poll<()> {
    struct Call<F>(F);
    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    sleep.poll(&mut Context::from_waker(&Waker::from(Arc::new(Call(
        on_wake,
    )))))
}

#[test]
fn a_timer_that_was_armed_before_the_clock_was_paused_is_not_put_off() {
    filch::runtime::LocalRuntime::new()
        .unwrap()
        .block_on(async {
            let mut timer = pin!(sleep(Duration::from_secs(3600)));
            assert!(poll!(&mut timer).is_pending());
            filch::time::pause();
            timer.as_mut().await;
            assert_eq!(Instant::now(), timer.deadline());
        });
}
