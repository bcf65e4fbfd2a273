//! The pool's promises, by counts, with workers that are stepped by hand on a clock that only polls move.

use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use filch_core::{Label, Meta, Priority, new_task};

use super::idle::Sleeper;
use super::rig::{Rig, fall_asleep};
use super::worker::Worker;
use crate::driver::Driver;
use crate::parker::Interrupt;
use crate::{clock, spawn_on_current};

/// A driver whose events the test makes.
#[derive(Default)]
struct Events {
    waiting: Mutex<Vec<Waker>>,
    ready: Mutex<Vec<Waker>>,
}

impl Events {
    async fn wait(&self) {
        let mut is_first = true;
        poll_fn(|cx| {
            if !std::mem::take(&mut is_first) {
                return Poll::Ready(());
            }
            self.waiting.lock().unwrap().push(cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    fn fire(&self) {
        self.ready
            .lock()
            .unwrap()
            .append(&mut self.waiting.lock().unwrap());
    }
}

impl Driver for Events {
    fn turn(&self, _: Option<Duration>, woken: &mut Vec<Waker>) {
        woken.append(&mut self.ready.lock().unwrap());
    }

    fn has_sources(&self) -> bool {
        true
    }

    fn has_due_timer(&self, _: Instant) -> bool {
        false
    }

    fn shut_down(&self, woken: &mut Vec<Waker>) {
        self.fire();
        self.turn(None, woken);
    }
}

impl Interrupt for Events {
    fn interrupt(&self) {}
}

#[derive(Clone, Default)]
struct Count(Arc<AtomicU64>);

impl Count {
    fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

fn spawn_as(priority: Priority, future: impl Future<Output = ()> + Send + 'static) {
    let (task, _) = new_task(
        future,
        Meta::with_label(Label {
            name: None,
            priority,
        }),
    );
    spawn_on_current(task).unwrap();
}

fn spawn(future: impl Future<Output = ()> + Send + 'static) {
    spawn_as(Priority::Normal, future);
}

fn work(micros: u64) {
    clock::advance(Duration::from_micros(micros));
}

/// Spawns a task that takes `micros`, and counts itself.
fn spawn_job(micros: u64, done: &Count) {
    let done = done.clone();
    spawn(async move { _ = (work(micros), done.add(1)) });
}

/// A future that makes a poll of each of these lengths, and adds them up.
fn hog<I: Iterator<Item = u64> + Send>(
    mut micros: I,
    spent: &Count,
) -> impl Future<Output = ()> + Send + use<I> {
    let spent = spent.clone();
    poll_fn(move |cx| {
        let Some(micros) = micros.next() else {
            return Poll::Ready(());
        };
        work(micros);
        spent.add(micros);
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

impl Rig {
    /// Steps `worker` until `is_done`, and returns the number of polls.
    fn run(&self, worker: &mut Worker, mut is_done: impl FnMut() -> bool) -> u64 {
        let polls = std::iter::from_fn(|| {
            (!is_done()).then(|| assert!(self.on(worker, Worker::step), "it ran dry"))
        });
        polls.take(10_000_000).count() as u64
    }

    fn run_dry(&self, worker: &mut Worker) {
        while self.on(worker, Worker::step) {}
        self.on(worker, Worker::stop_searching);
    }
}

#[test]
fn a_hand_over_rouses_nobody_and_a_second_task_rouses_one() {
    fn chain(left: u32) {
        (left > 0).then(|| spawn(async move { _ = (work(1), chain(left - 1)) }));
    }
    let (rig, [mut worker]) = Rig::new(None);
    let sleepers = [Sleeper::new(false), Sleeper::new(false)];
    let _parked = sleepers
        .each_ref()
        .map(|sleeper| fall_asleep(&rig.pool, sleeper).unwrap());
    let roused = || {
        sleepers
            .iter()
            .filter(|sleeper| sleeper.is_roused())
            .count()
    };
    rig.on(&mut worker, |_| chain(10_000));
    rig.run_dry(&mut worker);
    assert_eq!((worker.cx.stats.polls(), roused()), (10_000, 0));
    rig.on(&mut worker, |_| (0..100).for_each(|_| chain(1)));
    assert_eq!(roused(), 1);
}

#[test]
fn the_watchdog_is_set_only_while_a_runner_is_awake_and_brings_a_rescue_within_2_ms() {
    let (rig, [mut stuck, mut rescuer]) = Rig::new(Some(Arc::new(Events::default())));
    let idle = &rig.pool.idle;
    (0..2).for_each(|_| idle.remove_runner(clock::now()).unpark());
    let sleepers = [Sleeper::new(false), Sleeper::new(false)];
    let [in_driver, _sentinel] = sleepers
        .each_ref()
        .map(|sleeper| fall_asleep(&rig.pool, sleeper).unwrap());
    assert_eq!(idle.watchdog_due(), None);

    let (start, done) = (clock::now(), Count::default());
    let (searching, recruit) = idle.finish_park(in_driver, start);
    assert!(recruit.is_nobody() && idle.stop_searching(searching, || false).is_nobody());
    rig.on(&mut stuck, |_| spawn_job(0, &done));
    rig.run_dry(&mut rescuer);
    assert_eq!(done.get(), 0, "a next slot is its worker's own at first");
    let wait = idle.watchdog_due().unwrap() - start;
    assert!(wait < Duration::from_millis(2), "{wait:?}");
    clock::advance(wait);
    rig.run_dry(&mut rescuer);
    assert_eq!(done.get(), 1);
}

#[test]
fn a_busy_worker_rescues_within_2_ms_or_8_polls_whatever_their_length() {
    for (quick_polls, micros) in
        (1000..1060).flat_map(|polls| [1, 20, 500, 5000].map(|micros| (polls, micros)))
    {
        let (rig, [mut stuck, mut busy]) = Rig::new(None);
        let lengths = std::iter::repeat_n(0, quick_polls).chain(std::iter::repeat_n(micros, 3000));
        let done = Count::default();
        rig.on(&mut busy, |_| spawn(hog(lengths, &Count::default())));
        (0..quick_polls).for_each(|_| assert!(rig.on(&mut busy, Worker::step)));
        rig.on(&mut stuck, |_| spawn_job(0, &done));
        let waited = rig.run(&mut busy, || done.get() == 1) - 1;
        assert!(
            waited <= 8 || waited * micros < 2000,
            "{waited} polls of {micros} µs"
        );
    }
}

#[test]
fn thieves_back_off_from_one_worker_alone_and_only_for_a_while() {
    let (rig, [mut victim, mut other, mut thief]) = Rig::new(None);
    let done = Count::default();
    for _ in 0..10 {
        rig.on(&mut victim, |_| (0..2).for_each(|_| spawn_job(0, &done)));
        rig.run_dry(&mut thief);
        rig.run_dry(&mut victim);
    }
    assert_eq!((done.get(), thief.cx.stats.steal_operations.get()), (20, 3));

    for pushed_by_other in [true, false] {
        let sleeper = Sleeper::new(false);
        let parked = fall_asleep(&rig.pool, &sleeper).unwrap();
        rig.on(&mut victim, |_| (0..100).for_each(|_| spawn_job(10, &done)));
        assert!(!sleeper.is_roused());
        if pushed_by_other {
            rig.on(&mut other, |_| (0..2).for_each(|_| spawn_job(0, &done)));
            assert!(sleeper.is_roused());
            rig.run_dry(&mut other);
        } else {
            assert!(rig.run(&mut victim, || sleeper.is_roused()) <= 40);
        }
        let (searching, _) = rig.pool.idle.finish_park(parked, clock::now());
        rig.pool.idle.stop_searching(searching, || false).unpark();
    }
}

#[test]
fn a_request_of_16_tasks_does_not_wait_for_a_burst_wherever_that_came_from() {
    fn chain(left: u32, done: Count) {
        done.add(1);
        (left > 0).then(|| spawn(async move { _ = (work(1), chain(left - 1, done)) }));
    }
    let shapes: [fn(Count); 3] = [
        |done| chain(16, done),
        |done| (0..17).for_each(|_| spawn_job(1, &done)),
        |done| {
            (0..8).for_each(|_| spawn_job(100, &done));
            chain(8, done);
        },
    ];
    for (shape, source) in shapes
        .into_iter()
        .flat_map(|shape| ["outside", "task", "request"].map(|it| (shape, it)))
    {
        let events = Arc::new(Events::default());
        let (rig, [mut worker]) = Rig::new(Some(events.clone()));
        let (jobs, done) = (Count::default(), Count::default());
        let burst = |jobs: Count| (0..10_000).for_each(|_| spawn_job(30, &jobs));
        let (theirs, their_jobs) = (events.clone(), jobs.clone());
        rig.runtime.within(|| {
            spawn(async move {
                theirs.wait().await;
                (source == "request").then(|| burst(their_jobs));
            });
            for (events, done) in vec![(events.clone(), done.clone()); 2] {
                spawn(async move {
                    events.wait().await;
                    events.wait().await;
                    shape(done);
                });
            }
        });
        rig.run_dry(&mut worker);
        events.fire();
        rig.on(&mut worker, Worker::poll_driver);
        match source {
            "outside" => rig.runtime.within(|| burst(jobs.clone())),
            "task" => rig.on(&mut worker, |_| burst(jobs.clone())),
            _ => {}
        }
        rig.run(&mut worker, || jobs.get() == 1000);
        events.fire();
        rig.run(&mut worker, || done.get() == 2 * 17);
        assert!(
            jobs.get() < 1100,
            "{source}: it waited for {} jobs",
            jobs.get() - 1000
        );
    }
}

#[test]
fn a_task_that_a_batch_wakes_runs_once_after_it_unless_the_batch_is_long() {
    // The tasks that wake the hub are spawned by one request, or are a request each.
    for (requests, spawns, ahead_of_hub) in [(1, 20, 20), (20, 0, 20), (1, 0, 1), (200, 0, 1)] {
        let events = Arc::new(Events::default());
        let (rig, [mut worker]) = Rig::new(Some(events.clone()));
        let (hub, wakes, seen) = (
            Arc::new(Events::default()),
            Count::default(),
            Count::default(),
        );
        let wake_hub = {
            let (hub, wakes) = (hub.clone(), wakes.clone());
            move || {
                wakes.add(1);
                hub.waiting.lock().unwrap().drain(..).for_each(Waker::wake);
            }
        };
        let their_seen = seen.clone();
        rig.runtime.within(|| {
            spawn(async move {
                hub.wait().await;
                their_seen.add(wakes.get());
            });
            for (events, wake_hub) in vec![(events.clone(), wake_hub); requests] {
                spawn(async move {
                    events.wait().await;
                    (spawns == 0).then(&wake_hub);
                    for wake_hub in vec![wake_hub; spawns] {
                        spawn(async move { wake_hub() });
                    }
                });
            }
        });
        rig.run_dry(&mut worker);
        events.fire();
        rig.on(&mut worker, Worker::poll_driver);
        rig.run_dry(&mut worker);
        assert_eq!(seen.get(), ahead_of_hub, "{requests} by {spawns}");
    }
}

#[test]
fn the_backlog_keeps_half_of_the_time_under_a_flood_of_events() {
    for (event_micros, job_micros) in [(5, 5), (5, 900), (900, 5), (40, 30)] {
        let events = Arc::new(Events::default());
        let (rig, [mut worker]) = Rig::new(Some(events.clone()));
        let (for_events, for_backlog) = (Count::default(), Count::default());
        rig.on(&mut worker, |_| {
            for (events, spent) in vec![(events.clone(), for_events.clone()); 300] {
                spawn(async move {
                    loop {
                        events.wait().await;
                        work(event_micros);
                        spent.add(event_micros);
                    }
                });
            }
            spawn(hog(std::iter::repeat(job_micros), &for_backlog));
        });
        rig.run(&mut worker, || {
            events.fire();
            for_events.get() + for_backlog.get() > 200_000
        });
        let share = for_backlog.get() / 2000;
        assert!(
            (50..56).contains(&share),
            "{event_micros} and {job_micros} µs: {share}%"
        );
    }
}

#[test]
fn a_worker_with_one_endless_task_shares_anothers_queue() {
    let (rig, [mut loaded, mut other]) = Rig::new(None);
    let done = Count::default();
    rig.on(&mut other, |_| {
        spawn(hog(std::iter::repeat(10), &Count::default()))
    });
    rig.on(&mut loaded, |_| {
        (0..2000).for_each(|_| spawn_job(10, &done))
    });
    let polls = rig.run(&mut loaded, || {
        rig.on(&mut other, Worker::step);
        done.get() >= 1990
    });
    assert!(polls < 1100, "its own worker ran {polls}");
}

#[test]
fn workers_that_block_now_and_then_do_not_pass_their_queues_back_and_forth() {
    let (rig, mut workers) = Rig::new::<2>(None);
    let ten_polls = || hog(std::iter::repeat_n(1, 9), &Count::default());
    rig.on(&mut workers[0], |_| {
        (0..20_000).for_each(|_| spawn(ten_polls()))
    });
    // While one makes 2,000 polls, the other is stuck.
    for worker in (0..2).cycle().take(110) {
        (0..2000).for_each(|_| _ = rig.on(&mut workers[worker], Worker::step));
        rig.on(&mut workers[worker], Worker::stop_searching);
    }
    let counts = workers.map(|worker| worker.cx.stats.counts(0));
    assert_eq!(counts[0].polls + counts[1].polls, 200_000);
    assert!(counts[0].stolen + counts[1].stolen < 200_000, "{counts:?}");
}

#[test]
fn low_tasks_get_only_their_share_beside_fan_outs_even_during_a_back_off() {
    let (rig, [mut spawner, mut other]) = Rig::new(None);
    let (low, done) = (Count::default(), Count::default());
    rig.runtime
        .within(|| (0..8).for_each(|_| spawn_as(Priority::Low, hog(std::iter::repeat(20), &low))));
    let backoff = &rig.pool.queues.peers()[0].shared.backoff;
    (0..3).for_each(|_| backoff.record_steal(Duration::ZERO));
    rig.on(&mut spawner, |_| {
        (0..2000).for_each(|_| spawn_job(20, &done))
    });
    // Its heart beats, so it is not stuck.
    let heartbeat = &rig.pool.queues.peers()[0].shared.heartbeat;
    rig.run(&mut other, || {
        heartbeat.beat(clock::now());
        done.get() == 1990
    });
    assert!(
        (4..8).contains(&(low.get() / 400)),
        "Low took {} µs",
        low.get()
    );
}

#[test]
fn the_classes_hold_wherever_a_task_became_ready() {
    const CLASSES: [Priority; 3] = [Priority::High, Priority::Normal, Priority::Low];
    for (source, wakes) in ["outside", "worker", "stuck worker"]
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let (rig, [mut worker, mut stuck]) = Rig::new(None);
        let (gate, order) = (
            Arc::new(Events::default()),
            Arc::new(Mutex::new(Vec::new())),
        );
        let spawn_all = || {
            for class in CLASSES.repeat(100).into_iter().rev() {
                let (gate, order) = (gate.clone(), order.clone());
                spawn_as(class, async move {
                    if wakes {
                        gate.wait().await;
                    }
                    work(1);
                    order.lock().unwrap().push(class as usize);
                });
            }
        };
        if wakes {
            rig.runtime.within(spawn_all);
            rig.run_dry(&mut worker);
        }
        let make_ready = || match wakes {
            true => gate.waiting.lock().unwrap().drain(..).for_each(Waker::wake),
            false => spawn_all(),
        };
        match source {
            "outside" => rig.runtime.within(make_ready),
            "worker" => rig.on(&mut worker, |_| make_ready()),
            _ => rig.on(&mut stuck, |_| make_ready()),
        }
        work(1000);
        rig.run_dry(&mut worker);
        let order = order.lock().unwrap();
        assert!(
            order.len() == 300 && order.is_sorted(),
            "{source}, woken: {wakes}: {order:?}"
        );
    }
}

#[test]
fn an_injected_task_waits_for_64_polls_at_most_however_long_the_backlog() {
    let (rig, [mut worker]) = Rig::new(None);
    let done = Count::default();
    rig.on(&mut worker, |_| {
        (0..1000).for_each(|_| spawn(hog(std::iter::repeat(0), &Count::default())))
    });
    for injected in 1..=100 {
        rig.runtime.within(|| spawn_job(0, &done));
        assert!(rig.run(&mut worker, || done.get() == injected) <= 65);
    }
}
