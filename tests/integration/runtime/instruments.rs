//! Hooks for tasks, histograms, and shutting down after a panic.

use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use filch::runtime::{
    Builder, Handle, HistogramConfiguration, LogHistogram, RngSeed, Runtime, TaskMeta,
    UnhandledPanic,
};
use filch::task::{JoinSet, LocalSet, yield_now};

use super::{assert_contains, assert_panics, hold, receive};
use crate::support::{eventually, finishes, on_drop};

const SPELL: Duration = Duration::from_millis(20);

fn both_flavors() -> [Builder; 2] {
    let mut pool = Builder::new();
    pool.worker_threads(1);
    [pool, Builder::new_current_thread()]
}

/// Below a spell, and the rest.
fn two_buckets() -> HistogramConfiguration {
    HistogramConfiguration::linear(SPELL, 2)
}

#[test]
fn hooks_see_a_task_from_its_spawn_to_its_end_however_it_ends() {
    for mut builder in both_flavors() {
        let log = Arc::new(Mutex::new(Vec::new()));
        let hook = |event| {
            let log = log.clone();
            move |task: &TaskMeta<'_>| log.lock().unwrap().push((task.id(), event))
        };
        builder
            .on_task_spawn(hook('+'))
            .on_task_terminate(hook('.'));
        builder
            .on_before_task_poll(hook('('))
            .on_after_task_poll(hook(')'));
        let runtime = builder.build().unwrap();
        let handle = runtime.handle().clone();
        let suspended = runtime.spawn(pending::<()>()).id();
        let (yields, panics) = (
            runtime.spawn(yield_now()),
            runtime.spawn(async { panic!() }),
        );
        let job = runtime.spawn_blocking(|| {});
        let ids = [suspended, yields.id(), panics.id(), job.id()];
        _ = runtime.block_on(async { (yields.await, panics.await, job.await) });
        drop(runtime);
        let late = handle.spawn(async {}).id();
        let log = log.lock().unwrap();
        let events = |id| String::from_iter(log.iter().filter(|it| it.0 == id).map(|it| it.1));
        assert_eq!(ids.map(events), ["+().", "+()().", "+().", ""]);
        assert_eq!(events(late), "+.");
    }
}

#[test]
fn a_hook_may_enter_another_runtime_and_its_panic_goes_no_further() {
    for mut builder in both_flavors() {
        let other = Builder::new_current_thread().build().unwrap();
        let calls = Arc::new(AtomicUsize::new(0));
        let (other, counted) = (other.handle().clone(), calls.clone());
        let hook = move |_: &TaskMeta<'_>| {
            drop(other.enter());
            counted.fetch_add(1, SeqCst);
            panic!("in a hook");
        };
        builder
            .on_task_spawn(hook.clone())
            .on_task_terminate(hook.clone());
        builder
            .on_before_task_poll(hook.clone())
            .on_after_task_poll(hook);
        let runtime = builder.build().unwrap();
        let output = runtime.block_on(async { filch::spawn(async { 7 }).await });
        assert_eq!((output.unwrap(), calls.load(SeqCst)), (7, 4));
    }
}

#[test]
fn a_set_spawns_with_a_name_and_is_refused_a_job_after_shutdown() {
    let (names, named) = mpsc::channel();
    let runtime = Builder::new()
        .on_task_spawn(move |task| drop(names.send(task.name().map(String::from))))
        .build()
        .unwrap();
    let (mut set, handle) = (JoinSet::new(), runtime.handle().clone());
    set.build_task()
        .name("fetch")
        .spawn_on(async {}, &handle)
        .unwrap();
    assert_eq!(receive(&named).as_deref(), Some("fetch"));
    drop(runtime);
    let refused = set.build_task().spawn_blocking_on(|| {}, &handle);
    assert_contains(refused.unwrap_err(), "shutting down");
    assert_eq!(set.len(), 1);
}

#[test]
fn a_long_poll_shows_in_its_own_time_and_in_the_latency_of_what_it_woke() {
    for mut builder in both_flavors() {
        let (latencies, latency) = mpsc::channel();
        let runtime = builder
            .enable_metrics_poll_time_histogram()
            .metrics_poll_time_histogram_configuration(two_buckets())
            .enable_metrics_schedule_latency_histogram()
            .metrics_schedule_latency_histogram_configuration(two_buckets())
            .on_before_task_poll(move |task| {
                _ = latencies.send((task.id(), task.schedule_latency()))
            })
            .build()
            .unwrap();
        let (wake, woken) = filch::sync::oneshot::channel();
        let waiter = runtime.spawn(woken);
        let waiter_id = waiter.id();
        runtime.spawn(async move {
            wake.send(()).unwrap();
            std::thread::sleep(SPELL);
            yield_now().await;
        });
        runtime.block_on(waiter).unwrap().unwrap();
        runtime.block_on(async {
            while Handle::current().metrics().num_alive_tasks() > 0 {
                yield_now().await;
            }
        });
        let of_waiter = Vec::from_iter(latency.try_iter().filter(|it| it.0 == waiter_id));
        assert!(of_waiter[1].1 >= Some(SPELL), "{of_waiter:?}");
        let metrics = runtime.metrics();
        let polls = [0, 1].map(|n| metrics.poll_time_histogram_bucket_count(0, n));
        let waits = [0, 1].map(|n| metrics.schedule_latency_histogram_bucket_count(0, n));
        for [short, long] in [polls, waits] {
            assert!(short + long == 4 && long >= 1, "{polls:?} {waits:?}");
        }
        assert_panics("no bucket 2", || {
            metrics.poll_time_histogram_bucket_count(0, 2)
        });
        assert_panics("no worker 1", || {
            metrics.poll_time_histogram_bucket_count(1, 0)
        });
    }
}

#[test]
fn jobs_that_wait_for_a_thread_show_in_the_blocking_latency() {
    let runtime = Builder::new()
        .max_blocking_threads(1)
        .enable_metrics_blocking_latency_histogram()
        .metrics_blocking_latency_histogram_configuration(two_buckets())
        .build()
        .unwrap();
    let metrics = runtime.metrics();
    let counts = || [0, 1].map(|n| metrics.blocking_latency_histogram_bucket_count(n));
    let (held, _) = hold(|block| runtime.spawn_blocking(block));
    let [short, long] = counts();
    let jobs = [(); 3].map(|()| runtime.spawn_blocking(|| {}));
    std::thread::sleep(SPELL);
    drop(held);
    jobs.into_iter().for_each(|job| job.join().unwrap());
    assert_eq!((short + long, counts()), (1, [short, long + 3]));
    assert_eq!(metrics.poll_time_histogram_num_buckets(), 0);
}

#[test]
fn a_histogram_without_buckets_or_width_fails_the_build() {
    let cases = [
        (SPELL, 0, "from 1 to"),
        (SPELL, usize::MAX, "from 1 to"),
        (Duration::ZERO, 1, "wider"),
    ];
    for (width, count, cause) in cases {
        let built = Builder::new()
            .enable_metrics_poll_time_histogram()
            .metrics_poll_time_histogram_configuration(HistogramConfiguration::linear(width, count))
            .build();
        assert_contains(built.unwrap_err(), cause);
    }
    assert_contains(LogHistogram::builder().max_buckets(118).unwrap_err(), "119");
}

#[test]
fn a_panic_drops_the_other_tasks_and_ends_each_block_on() {
    for mut builder in both_flavors() {
        builder.unhandled_panic(UnhandledPanic::ShutdownRuntime);
        let runtime = builder.build().unwrap();
        finishes(move || {
            runtime
                .block_on(runtime.spawn_blocking(|| panic!()))
                .unwrap_err();
            let ((waiting, is_waiting), handle) = (mpsc::channel(), runtime.handle().clone());
            let other_caller = std::thread::spawn(move || {
                handle.block_on(async {
                    waiting.send(()).unwrap();
                    pending::<()>().await
                })
            });
            receive(&is_waiting);
            let other_task = runtime.spawn(pending::<()>());
            let failing = runtime.spawn(async { panic!() });
            assert_panics("a spawned task panicked", || runtime.block_on(failing));
            assert!(other_caller.join().is_err());
            assert!(other_task.join().unwrap_err().is_cancelled());
            assert!(runtime.spawn(async {}).join().unwrap_err().is_cancelled());
            assert_panics("a spawned task panicked", || runtime.block_on(async {}));
            eventually(|| runtime.metrics().num_alive_tasks() == 0);
        });
    }
}

#[test]
fn a_panic_in_a_local_set_drops_its_tasks_and_spares_the_runtime() {
    let (runtime, mut set) = (Runtime::new().unwrap(), LocalSet::new());
    set.unhandled_panic(UnhandledPanic::ShutdownRuntime);
    let (dropped, was_dropped) = mpsc::channel();
    let guard = on_drop(move || dropped.send(()).unwrap());
    set.spawn_local(async move {
        let _guard = guard;
        pending::<()>().await
    });
    set.spawn_local(async { panic!() });
    assert_panics("a spawned task panicked", || {
        set.block_on(&runtime, pending::<()>())
    });
    assert_eq!(was_dropped.try_recv(), Ok(()));
    assert_eq!(runtime.spawn(async { 7 }).join().unwrap(), 7);
}

#[test]
fn a_seed_repeats_the_choices_of_select() {
    async fn choose() -> Vec<u8> {
        let mut choices = Vec::new();
        for _ in 0..64 {
            choices.push(filch::select!(() = async {} => 0, () = async {} => 1));
        }
        choices
    }
    let run = |seed: &str| {
        both_flavors().map(|mut builder| {
            builder.rng_seed(RngSeed::from_bytes(seed.as_bytes()));
            let runtime = builder.build().unwrap();
            let in_task = runtime.block_on(runtime.spawn(choose())).unwrap();
            [
                in_task,
                runtime.block_on(choose()),
                runtime.block_on(choose()),
            ]
        })
    };
    let first = run("one");
    assert_eq!(first, run("one"));
    for (one, other) in first.as_flattened().iter().zip(run("other").as_flattened()) {
        assert_ne!(one, other);
    }
    assert_ne!(first[0][1], first[0][2]);
}

#[test]
fn without_the_lifo_slot_one_worker_runs_spawns_in_their_order() {
    let runtime = Builder::new()
        .worker_threads(1)
        .disable_lifo_slot()
        .build()
        .unwrap();
    let (ran, order) = mpsc::channel();
    runtime.spawn(async move {
        for (number, ran) in vec![ran; 3].into_iter().enumerate() {
            filch::spawn(async move { ran.send(number) });
        }
    });
    assert_eq!([(); 3].map(|()| receive(&order)), [0, 1, 2]);
}
