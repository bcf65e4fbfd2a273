//! Loom models of the sleep protocol, one race each, in single steps. The steps' names are `idle`'s.

use crate::clock::Instant;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool as PlainFlag, AtomicUsize as PlainCount};
use std::task::{Wake, Waker};
use std::time::Duration;

use filch_core::sync::{AtomicUsize, thread};
use filch_core::{Meta, new_task};

use super::Pool;
use super::idle::Sleeper;
use super::queues::{Queue, Reach};
use super::rig::{Rig, fall_asleep};
use super::worker::Worker;
use super::worker_context::Place;
use crate::driver::{Driver, DriverLock, Woken};
use crate::handle::Executor;
use crate::loom_models::{UNBOUNDED, end, join, model, spawn};
use crate::parker::{Interrupt, Parker};
use crate::test_support::config;
use crate::{Flavor, Runtime, clock};

/// Returns the sleeper, unless it saw a task itself.
fn try_to_sleep(pool: &Pool) -> Option<Arc<Sleeper>> {
    let sleeper = Sleeper::new(false);
    let sleeps = fall_asleep(pool, &sleeper).is_some();
    sleeps.then_some(sleeper)
}

/// A task is queued, so a runner that was let sleep must have been roused.
fn assert_roused(rig: &Rig, sleeper: Option<Arc<Sleeper>>) {
    assert!(
        sleeper.is_none_or(|sleeper| sleeper.is_roused()),
        "a wake-up was lost"
    );
    assert!(rig.pool.queues.pop_any().is_some());
}

fn push_to_ready(worker: &Worker) {
    let (task, _) = new_task(async {}, Meta::plain());
    worker
        .cx
        .push_to(worker.cx.own.as_ref().unwrap(), Queue::Ready, task);
}

/// Runs `runner` against a thread that pushes a task to each kind of queue.
fn against_a_push<S: 'static>(
    set_up: fn(&Pool) -> S,
    runner: fn(&Pool, S) -> Option<Arc<Sleeper>>,
) {
    for to_deque in [false, true] {
        model(UNBOUNDED, move || {
            let (rig, [worker]) = Rig::new(None);
            // The producer has just woken, so its beat races too.
            worker.cx.own.as_ref().unwrap().shared.heartbeat.park();
            let (state, runtime) = (set_up(&rig.pool), rig.runtime.clone());
            let producer = thread::spawn(move || match to_deque {
                true => {
                    worker
                        .cx
                        .own
                        .as_ref()
                        .unwrap()
                        .shared
                        .heartbeat
                        .beat(clock::now());
                    push_to_ready(&worker);
                }
                false => drop(spawn(&runtime, async {})),
            });
            let sleeper = runner(&rig.pool, state);
            producer.join().unwrap();
            assert_roused(&rig, sleeper);
        });
    }
}

#[test]
fn parking_against_notify() {
    against_a_push(|_| (), |pool, ()| try_to_sleep(pool));
}

#[test]
fn last_searcher_against_notify() {
    against_a_push(
        |pool| (try_to_sleep(pool), pool.idle.start_searching()),
        |pool, (sleeper, searching)| {
            pool.idle
                .stop_searching(searching, || pool.queues.has_work(Reach::All))
                .unpark();
            sleeper
        },
    );
}

/// The thief is not the last searcher, so it has no R2 of its own.
#[test]
fn stolen_batch_against_the_last_searcher_parking() {
    model(UNBOUNDED, || {
        let (rig, [victim, thief]) = Rig::new(None);
        let pool = rig.pool.clone();
        (0..2).for_each(|_| push_to_ready(&victim));
        let (stealing, parking) = (pool.idle.start_searching(), pool.idle.start_searching());
        let thief = thread::spawn(move || {
            let pool = &thief.cx.pool;
            assert!(
                pool.queues.peers()[0]
                    .steal(&Queue::LIGHT, thief.cx.own.as_ref())
                    .is_some()
            );
            pool.idle
                .stop_searching(stealing, || pool.queues.has_work(Reach::All))
                .unpark();
        });
        let sleeper = Sleeper::new(false);
        drop(
            pool.idle
                .prepare_park(parking, &sleeper, &pool.driver, false),
        );
        let sleeps = !pool.queues.has_work(Reach::All);
        thief.join().unwrap();
        assert_roused(&rig, sleeps.then_some(sleeper));
    });
}

#[test]
fn batch_of_events_against_parking() {
    /// Spawns a task when woken.
    struct Event(Arc<Runtime>);

    impl Wake for Event {
        fn wake(self: Arc<Self>) {
            spawn(&self.0, async {});
        }
    }

    model(3, || {
        let (rig, [mut worker]) = Rig::new(None);
        let pool = rig.pool.clone();
        let sleeper = thread::spawn(move || try_to_sleep(&pool));
        let mut events = Woken::from(vec![Arc::new(Event(rig.runtime.clone())).into(); 2]);
        rig.on(&mut worker, |worker| worker.cx.wake_events(&mut events));
        assert_roused(&rig, sleeper.join().unwrap());
    });
}

/// Spawns a task when woken, as one that the first worker has polled.
struct EventForFirst;

impl Wake for EventForFirst {
    fn wake(self: Arc<Self>) {
        let (task, _) = new_task(async {}, Meta::plain());
        task.set_last_worker(0);
        crate::spawn_on_current(task).unwrap();
    }
}

/// Has `turner` keep one event, which is then taken away, and forward the others if it will.
fn forward(rig: &Rig, turner: &mut Worker, count: usize) {
    let mut events = Woken::from(vec![Arc::new(EventForFirst).into(); 1 + count]);
    rig.on(turner, |turner| turner.cx.wake_events(&mut events));
    drop(turner.cx.own.as_ref().unwrap()[Queue::Ready].pop());
}

#[test]
fn forwarding_against_parking_of_the_receiver() {
    model(3, || {
        let (rig, [receiver, mut turner]) = Rig::new(None);
        // So that the event which the turner keeps does not hide one that was missed.
        let backoff = &turner.cx.own.as_ref().unwrap().shared.backoff;
        (0..3).for_each(|_| backoff.record_steal(Duration::ZERO));
        let sleeper = thread::spawn(move || {
            receiver.cx.own.as_ref().unwrap().shared.heartbeat.park();
            try_to_sleep(&receiver.cx.pool)
        });
        forward(&rig, &mut turner, 1);
        let sleeper = sleeper.join().unwrap();
        if rig.pool.queued_on(0) > 0 {
            assert_roused(&rig, sleeper);
        }
    });
}

#[test]
fn inbox_in_transit_against_parking() {
    model(3, || {
        let (rig, [mut receiver, mut turner]) = Rig::new(None);
        forward(&rig, &mut turner, 2);
        assert_eq!(rig.pool.queued_on(0), 2);
        let pool = rig.pool.clone();
        let sleeper = thread::spawn(move || try_to_sleep(&pool));
        assert!(rig.on(&mut receiver, Worker::step));
        assert_roused(&rig, sleeper.join().unwrap());
    });
}

#[test]
fn injected_batch_in_transit_against_parking() {
    model(3, || {
        let (rig, [mut worker]) = Rig::new(None);
        (0..2).for_each(|_| drop(spawn(&rig.runtime, async {})));
        let pool = rig.pool.clone();
        let sleeper = thread::spawn(move || try_to_sleep(&pool));
        assert!(rig.on(&mut worker, Worker::step));
        assert_roused(&rig, sleeper.join().unwrap());
    });
}

#[test]
fn end_of_a_back_off_against_parking() {
    model(UNBOUNDED, || {
        let (rig, [mut worker]) = Rig::new(None);
        let shared = worker.cx.own.as_ref().unwrap().shared.clone();
        (0..3).for_each(|_| shared.backoff.record_steal(Duration::ZERO));
        push_to_ready(&worker);
        let pool = rig.pool.clone();
        let sleeper = thread::spawn(move || try_to_sleep(&pool));
        // Loom does not see the back-off's counter, and would always end it first.
        thread::yield_now();
        while shared.backoff.is_on() {
            worker.balance();
        }
        assert_roused(&rig, sleeper.join().unwrap());
    });
}

/// A driver with no events, which checks that turns do not overlap, and that each sees the last.
#[derive(Default)]
struct Silent {
    interrupts: Parker,
    in_turn: PlainFlag,
    turns: PlainCount,
    /// A copy of `turns`, of which loom shows an old value unless the turns are ordered.
    turns_seen: AtomicUsize,
}

impl Driver for Silent {
    fn turn(&self, timeout: Option<Duration>, _: &mut Vec<Waker>) -> usize {
        assert!(
            !self.in_turn.swap(true, Relaxed),
            "two threads are in the driver"
        );
        let turns = self.turns.fetch_add(1, Relaxed);
        assert_eq!(self.turns_seen.load(Relaxed), turns, "a turn is unseen");
        self.turns_seen.store(turns + 1, Relaxed);
        if timeout != Some(Duration::ZERO) {
            self.interrupts.park(None);
        }
        self.in_turn.store(false, Relaxed);
        0
    }

    fn has_sources(&self) -> bool {
        true
    }

    fn has_due_timer(&self, _: Instant) -> bool {
        false
    }

    fn shut_down(&self, _: &mut Vec<Waker>) {
        assert!(
            !self.in_turn.swap(true, Relaxed),
            "shut down twice, or during a turn"
        );
    }
}

impl Interrupt for Silent {
    fn interrupt(&self) {
        self.interrupts.unpark();
    }
}

#[test]
fn spawn_against_a_worker_going_to_sleep() {
    for in_driver in [false, true] {
        model(3, move || {
            let driver = in_driver.then(|| DriverLock::new(Arc::new(Silent::default())));
            let (runtime, queues) = Runtime::assemble(config(Flavor::Pool { workers: 1 }), driver);
            let Executor::Pool(pool) = &runtime.executor else {
                unreachable!("the flavor is a pool");
            };
            pool.start_workers(queues).unwrap();
            assert!(join(spawn(&runtime, async {})).is_ok());
            end(&runtime);
        });
    }
}

#[test]
fn a_turn_against_a_turn() {
    model(UNBOUNDED, || {
        let driver = Arc::new(DriverLock::new(Arc::new(Silent::default())));
        let theirs = driver.clone();
        let other = thread::spawn(move || theirs.poll(&mut Woken::default()));
        driver.poll(&mut Woken::default());
        other.join().unwrap();
        assert!(!driver.is_locked());
    });
}

/// One runner has the driver for a turn while another parks, so that may wait there or on its own.
#[test]
fn driver_hand_over_against_notify() {
    model(3, || {
        let (rig, [mut busy, mut idle]) = Rig::new(Some(Arc::new(Silent::default())));
        let threads = [
            thread::spawn(move || busy.poll_driver()),
            thread::spawn(move || idle.park()),
        ];
        spawn(&rig.runtime, async {});
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert!(
            rig.pool.driver.try_lock().is_some(),
            "the driver was not given back"
        );
        assert_roused(&rig, None);
    });
}

/// A stand-in that sleeps in the driver retires, while the only other runner parks.
#[test]
fn leaving_the_driver_against_parking() {
    model(UNBOUNDED, || {
        let (rig, []) = Rig::new(Some(Arc::new(Silent::default())));
        let (pool, stand_in) = (rig.pool.clone(), Sleeper::new(true));
        let parked = fall_asleep(&pool, &stand_in).unwrap();
        let theirs = rig.pool.clone();
        let other = thread::spawn(move || {
            let sleeper = Sleeper::new(false);
            std::mem::forget(fall_asleep(&theirs, &sleeper));
            sleeper
        });
        let searching = pool.idle.finish_park(parked, clock::now());
        pool.idle.stop_searching(searching, || false).unpark();
        pool.idle.remove_runner(clock::now()).unpark();
        assert!(
            other.join().unwrap().is_roused() || pool.driver.is_locked(),
            "the driver is unattended"
        );
    });
}

/// The followers are in no queue for a while, as their slice ends or their head yields.
#[test]
fn followers_in_transit_against_parking() {
    for head_yields in [false, true] {
        model(3, move || {
            let (rig, [worker]) = Rig::new(None);
            let task = || new_task(async {}, Meta::plain()).0;
            (0..2).for_each(|_| worker.cx.push(task()));
            let pool = rig.pool.clone();
            let sleeper = thread::spawn(move || try_to_sleep(&pool));
            match head_yields {
                true => worker.cx.requeue(task(), Queue::Ready),
                false => worker.cx.end_slice(Place::Own(Queue::Heavy)),
            }
            assert_roused(&rig, sleeper.join().unwrap());
        });
    }
}

/// A standby thread takes no heavy task, so it must not stay to be roused for one in a worker's place.
#[test]
fn calling_up_a_standby_against_a_worker_parking() {
    model(UNBOUNDED, || {
        let (rig, []) = Rig::new(None);
        let pool = rig.pool.clone();
        let worker = thread::spawn(move || {
            let sleeper = Sleeper::new(false);
            std::mem::forget(fall_asleep(&pool, &sleeper));
            pool.dismiss_standby();
        });
        // It is only asked for, since a thread would make the model too large.
        let asked = (rig.pool.stand_ins).change_demand(|demand| demand.standby = 1, |_| Ok(()));
        rig.pool.recheck_standby();
        worker.join().unwrap();
        assert!(asked.is_ok() && !rig.pool.stand_ins.has_standby());
    });
}

/// The sentinel clears the watchdog when it finds all asleep.
#[test]
fn a_late_alarm_against_a_runner_waking() {
    model(UNBOUNDED, || {
        let (rig, []) = Rig::new(None);
        let (pool, sleeper) = (rig.pool.clone(), Sleeper::new(false));
        pool.idle.set_watched(true, clock::now());
        let parked = fall_asleep(&rig.pool, &sleeper).unwrap();
        let sentinel = thread::spawn(move || _ = pool.idle.alarm(clock::now(), 1));
        let _searching = rig.pool.idle.finish_park(parked, clock::now());
        sentinel.join().unwrap();
        assert!(rig.pool.idle.watchdog_due().is_some(), "nobody keeps watch");
    });
}

/// The first to wake relaxes the watchdog. If both then get stuck, a standby thread must still come in time.
#[test]
fn two_runners_waking_from_rest() {
    model(UNBOUNDED, || {
        let (rig, []) = Rig::new(None);
        let (pool, sleeper) = (rig.pool.clone(), Sleeper::new(false));
        pool.idle.set_watched(true, clock::now());
        let parked = fall_asleep(&rig.pool, &sleeper).unwrap();
        let other = thread::spawn(move || {
            let sleeper = Sleeper::new(false);
            let parked = fall_asleep(&pool, &sleeper).unwrap();
            let _searching = pool.idle.finish_park(parked, clock::now());
        });
        let _searching = rig.pool.idle.finish_park(parked, clock::now());
        other.join().unwrap();
        let due = rig.pool.idle.watchdog_due().expect("nobody keeps watch");
        assert!(due <= clock::now() + crate::tuning::WATCHDOG_PERIOD);
    });
}
