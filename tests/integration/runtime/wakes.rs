//! No wake is lost, and none makes a poll that must not happen.

use std::future::poll_fn;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use filch::runtime::LocalRuntime;

use super::{hold_worker, receive};
use crate::support::{eventually, finishes, runtime};

type Job = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;

#[test]
fn a_wake_that_merges_with_another_is_seen_by_a_later_poll() {
    let runners: [fn(Job); 4] = [
        |job| runtime(1).spawn(job).join().unwrap(),
        |job| runtime(3).spawn(job).join().unwrap(),
        |job| LocalRuntime::new().unwrap().block_on(job),
        filch::block_on,
    ];
    for run in runners {
        finishes(move || {
            for _ in 0..100 {
                // Relaxed, so that only the wake publishes the count.
                let count = Arc::new(AtomicUsize::new(0));
                let (mut started, is_polled) = (false, AtomicBool::new(false));
                run(Box::pin(poll_fn(move |cx| {
                    assert!(!is_polled.swap(true, SeqCst), "two polls at once");
                    if !std::mem::replace(&mut started, true) {
                        for (count, waker) in vec![(count.clone(), cx.waker().clone()); 2] {
                            thread::spawn(move || {
                                for _ in 0..500 {
                                    count.fetch_add(1, Relaxed);
                                    waker.wake_by_ref();
                                }
                            });
                        }
                    }
                    let is_done = count.load(Relaxed) == 1000;
                    is_polled.store(false, SeqCst);
                    if is_done {
                        Poll::Ready(())
                    } else {
                        Poll::Pending
                    }
                })));
            }
        });
    }
}

#[test]
fn wakes_before_a_poll_make_one_poll_and_those_after_the_end_make_none() {
    let runtime = runtime(1);
    let (polled, polls) = mpsc::channel::<Waker>();
    let mut left = 3;
    let task = runtime.spawn(poll_fn(move |cx| {
        polled.send(cx.waker().clone()).unwrap();
        left -= 1;
        if left == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }));
    let first = receive(&polls);
    for _ in 0..2 {
        let held = hold_worker(runtime.handle());
        assert!(polls.try_recv().is_err(), "polled without a wake");
        (0..10).for_each(|_| first.wake_by_ref());
        drop(held);
        assert!(receive(&polls).will_wake(&first));
    }
    task.join().unwrap();
    first.wake_by_ref();
    drop(runtime);
    first.wake();
    assert!(polls.try_recv().is_err());
}

#[test]
fn a_task_woken_from_another_runtime_runs_on_its_own() {
    let (home, abroad) = (runtime(1), runtime(1));
    let (wake, woken) = filch::sync::oneshot::channel();
    let task = home.spawn(async {
        let before = thread::current().id();
        woken.await.unwrap();
        assert_eq!(thread::current().id(), before);
        thread::current().id()
    });
    home.spawn(async {}).join().unwrap();
    let target = home.handle().clone();
    let spawner = abroad.spawn(async move {
        wake.send(()).unwrap();
        let spawned = target.spawn(async { thread::current().id() });
        spawned.await.unwrap()
    });
    assert_eq!(spawner.join().unwrap(), task.join().unwrap());
}

#[test]
fn a_task_that_nobody_can_wake_is_still_dropped_at_shutdown() {
    let runtime = runtime(2);
    let drops = crate::support::Drops::default();
    let token = drops.token();
    let task = runtime.spawn(async move {
        let _token = token;
        std::future::pending::<()>().await
    });
    eventually(|| runtime.dump().not_started() == 0);
    drop((task, runtime));
    assert_eq!(drops.count(), 1);
}

#[test]
fn spawns_that_race_with_workers_falling_asleep_all_run() {
    finishes(|| {
        let runtime = runtime(2);
        for n in 0..20_000 {
            (0..n % 400).for_each(|_| std::hint::spin_loop());
            assert_eq!(runtime.spawn(async move { n }).join().unwrap(), n);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_threads_of_an_idle_runtime_are_never_woken() {
    use std::time::Duration;

    crate::support::in_child_process(&[("FILCH_STALL_MS", "1000")], || {
        let mut builder = filch::runtime::Builder::new();
        let runtime = builder
            .worker_threads(3)
            .thread_name("idler")
            .standby_threads(1)
            .build()
            .unwrap();
        let naps = [Duration::from_secs(3600), Duration::from_millis(1)];
        let [_far, near] = naps.map(|nap| runtime.spawn(filch::time::sleep(nap)));
        near.join().unwrap();
        crate::support::await_parked_workers(&runtime.metrics());
        // Each thread may still be on its way to sleep, or see one last tick. One that kept ticking would
        // go to sleep hundreds of times.
        let sleeps = super::sleeps_during(Duration::from_secs(1), &["idler", "filch-monitor"]);
        assert!(
            sleeps.len() >= 4 && sleeps.iter().all(|&sleeps| sleeps <= 4),
            "{sleeps:?}"
        );
    });
}

#[test]
fn a_timers_waker_that_blocks_does_not_hold_up_spawns() {
    struct Blocks(filch::runtime::Handle, mpsc::Sender<()>);

    impl std::task::Wake for Blocks {
        fn wake(self: Arc<Self>) {
            let (handle, (ran, has_run)) = (self.0.clone(), mpsc::channel());
            thread::spawn(move || handle.spawn(async move { ran.send(()) }));
            receive(&has_run);
            self.1.send(()).unwrap();
        }
    }

    let (runtime, (done, is_done)) = (runtime(2), mpsc::channel());
    let waker = Waker::from(Arc::new(Blocks(runtime.handle().clone(), done)));
    let _entered = runtime.enter();
    let mut timer = std::pin::pin!(filch::time::sleep(std::time::Duration::from_secs(3600)));
    assert!(
        timer
            .as_mut()
            .poll(&mut std::task::Context::from_waker(&waker))
            .is_pending()
    );
    timer
        .as_mut()
        .reset(filch::time::Instant::now() + std::time::Duration::from_millis(50));
    receive(&is_done);
}

#[test]
#[cfg(target_os = "linux")]
fn a_light_load_wakes_one_thread_for_each_event() {
    use std::time::Duration;

    crate::support::in_child_process(&[], || {
        let runtime = filch::runtime::Builder::new()
            .worker_threads(3)
            .thread_name("idler")
            .build()
            .unwrap();
        let ticks = Arc::new(AtomicUsize::new(0));
        let counted = ticks.clone();
        runtime.spawn(async move {
            loop {
                filch::time::sleep(Duration::from_millis(20)).await;
                counted.fetch_add(1, SeqCst);
            }
        });
        let sleeps: u64 = super::sleeps_during(Duration::from_secs(1), &["idler"])
            .iter()
            .sum();
        // A worker that is preempted has a second one roused. One that ticked after each event would take 18.
        let ticks = ticks.load(SeqCst) as u64;
        assert!(
            sleeps <= 10 + 6 * ticks,
            "{sleeps} sleeps for {ticks} ticks"
        );
    });
}
