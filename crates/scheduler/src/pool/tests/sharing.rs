//! Whom a worker rouses, and what it steals or rescues.

use super::*;
use crate::pool::Pool;
use crate::pool::idle::{Alarm, Parked, Sleeper};
use crate::pool::queues::Queue;
use crate::pool::rig::fall_asleep;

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
fn the_watchdog_is_set_only_while_a_runner_is_awake_and_brings_a_rescue_within_1_ms() {
    let (rig, [mut stuck, mut rescuer]) = Rig::new(Some(Arc::new(Events::default())));
    let idle = &rig.pool.idle;
    (0..2).for_each(|_| idle.remove_runner(clock::now()).unpark());
    idle.set_watched(true, clock::now());
    let sleepers = [Sleeper::new(false), Sleeper::new(false)];
    let [in_driver, _other] = sleepers
        .each_ref()
        .map(|sleeper| fall_asleep(&rig.pool, sleeper).unwrap());
    assert_eq!(idle.watchdog_due(), None);

    let (start, done) = (clock::now(), Count::default());
    let searching = idle.finish_park(in_driver, start);
    idle.stop_searching(searching, || false).unpark();
    rig.on(&mut stuck, |_| spawn_job(0, &done));
    rig.run_dry(&mut rescuer);
    assert_eq!(done.get(), 0, "a next slot is its worker's own at first");
    let wait = idle.watchdog_due().unwrap() - start;
    assert!(wait < Duration::from_millis(1), "{wait:?}");
    clock::advance(wait);
    assert!(!sleepers[1].is_roused());
    rig.pool.answer_watchdog(clock::now());
    assert!(sleepers[1].is_roused());
    rig.run_dry(&mut rescuer);
    assert_eq!(done.get(), 1);
}

/// A pool of two sleepers, the first of which keeps waking.
struct NearlyIdle<'a> {
    pool: &'a Pool,
    sleeper: &'a Arc<Sleeper>,
    parked: Option<Parked<'a>>,
}

impl NearlyIdle<'_> {
    fn with(test: impl FnOnce(NearlyIdle<'_>, Parked<'_>)) {
        let (rig, []) = Rig::new(None);
        let (pool, sleeper, other) = (&*rig.pool, &Sleeper::new(false), &Sleeper::new(false));
        pool.idle.set_watched(true, clock::now());
        let other = fall_asleep(pool, other).unwrap();
        let parked = fall_asleep(pool, sleeper);
        test(
            NearlyIdle {
                pool,
                sleeper,
                parked,
            },
            other,
        );
    }

    /// Wakes it for `body`, and returns how far ahead that set the watchdog.
    fn wake(&mut self, body: impl FnOnce(&Pool)) -> Duration {
        let idle = &self.pool.idle;
        work(10_000);
        let searching = idle.finish_park(self.parked.take().unwrap(), clock::now());
        idle.stop_searching(searching, || false).unpark();
        let period = idle.watchdog_due().unwrap() - clock::now();
        body(self.pool);
        idle.show_life(clock::now());
        let (searching, driver) = (idle.start_searching(), &self.pool.driver);
        self.parked = Some(idle.prepare_park(searching, self.sleeper, driver, false));
        assert_eq!(idle.watchdog_due(), None);
        period
    }

    /// How many light wake-ups it takes for the watchdog to be set for over a millisecond.
    fn wake_ups_to_relax(&mut self) -> usize {
        let periods = std::iter::repeat_with(|| self.wake(|_| work(50)));
        let is_short = |period: &Duration| *period < Duration::from_millis(1);
        periods.take(100_000).take_while(is_short).count()
    }
}

#[test]
fn a_nearly_idle_pool_relaxes_its_watchdog_to_5_ms_until_a_poll_is_long() {
    NearlyIdle::with(|mut pool, _other| {
        assert!((1..=32).contains(&pool.wake_ups_to_relax()));
        assert_eq!(pool.wake(|_| work(600)), Duration::from_millis(5));
        assert_eq!(pool.wake(|_| work(700)), Duration::from_millis(5));
        assert_eq!(pool.wake_ups_to_relax(), 65_535);
    });
}

#[test]
fn a_pool_whose_watchdog_keeps_firing_does_not_relax_it() {
    NearlyIdle::with(|mut pool, _other| {
        for wake_up in 0..1000 {
            let period = pool.wake(|pool| {
                if wake_up % 20 == 0 {
                    work(700);
                    assert_eq!(pool.idle.alarm(clock::now(), 2), Alarm::SomeAreAsleep);
                }
            });
            assert!(period < Duration::from_millis(1));
        }
    });
}

#[test]
fn a_relaxed_watchdog_is_tightened_when_the_last_sleeper_wakes() {
    NearlyIdle::with(|mut pool, other| {
        pool.wake_ups_to_relax();
        pool.wake(|Pool { idle, .. }| {
            assert!(idle.watchdog_due().unwrap() > clock::now() + Duration::from_millis(1));
            let searching = idle.finish_park(other, clock::now());
            idle.stop_searching(searching, || false).unpark();
            work(999);
            assert_eq!(idle.alarm(clock::now(), 2), Alarm::AllAreStuck);
            idle.remove_runner(clock::now()).unpark();
        });
    });
}

#[test]
fn a_worker_that_shows_life_keeps_the_watchdog_from_firing_and_one_poll_of_1_ms_does_not() {
    let (rig, [mut worker]) = Rig::new(None);
    let idle = &rig.pool.idle;
    idle.set_watched(true, clock::now());
    rig.on(&mut worker, |_| {
        spawn(hog(std::iter::repeat(90), &Count::default()))
    });
    for _ in 0..100 {
        assert!(rig.on(&mut worker, Worker::step));
        assert!(idle.watchdog_due().unwrap() > clock::now() + Duration::from_micros(90));
    }
    work(1000);
    assert_eq!(idle.alarm(clock::now(), 1), Alarm::AllAreStuck);
}

#[test]
fn stages_that_compute_are_offered_to_a_second_worker() {
    both_ways(|| {
        for (micros, is_offered) in [(5, false), (50, true)] {
            let (rig, [mut worker]) = Rig::new(None);
            let bells = [(); 2].map(|()| Arc::new(Events::default()));
            for [own, other] in [[0, 1], [1, 0]].map(|sides| sides.map(|side| bells[side].clone()))
            {
                rig.runtime.within(|| {
                    spawn(async move {
                        loop {
                            _ = (other.wake(), work(micros), own.wait().await);
                        }
                    })
                });
            }
            (0..2).for_each(|_| assert!(rig.on(&mut worker, Worker::step)));
            let sleeper = Sleeper::new(false);
            let _parked = fall_asleep(&rig.pool, &sleeper).unwrap();
            (0..100).for_each(|_| assert!(rig.on(&mut worker, Worker::step)));
            assert_eq!(sleeper.is_roused(), is_offered, "{micros} µs");
        }
    });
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
    // The endless task keeps one poll in each slice.
    assert!(polls < 1150, "its own worker ran {polls}");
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
fn slow_requests_are_served_in_their_order_by_whichever_worker_is_free() {
    both_ways(|| {
        let events = Arc::new(Events::default());
        let (rig, mut workers) = Rig::new::<2>(Some(events.clone()));
        let served = Vec::from_iter((0..20).map(|_| {
            rig.runtime
                .within(|| spawn_connection(&events, || async { work(100) }))
        }));
        rig.run_dry(&mut workers[0]);
        // One worker gets through three requests while the other serves one.
        for worker in [0, 0, 0, 1].repeat(500) {
            events.fire();
            rig.on(&mut workers[worker], |worker| {
                worker.step() || (worker.poll_driver(), true).1
            });
        }
        let served = Vec::from_iter(served.iter().map(Count::get));
        assert!(
            served.iter().all(|count| (95..=105).contains(count)),
            "{served:?}"
        );
    });
}

#[test]
fn no_standby_is_wanted_for_a_while_if_every_request_computes() {
    let (rig, mut worker, events) = one_worker();
    let micros = Count::default();
    let theirs = micros.clone();
    let serve = move || {
        work(theirs.get());
        async {}
    };
    let served = rig.runtime.within(|| spawn_connection(&events, serve));
    rig.run_dry(&mut worker);
    micros.add(20);
    for (requests, wants_one_soon) in [(10, true), (20, false)] {
        rig.run(&mut worker, || (events.fire(), served.get() == requests).1);
        work(1000);
        assert_eq!(rig.pool.wants_standby(clock::now()), wants_one_soon);
        work(10_000);
        assert!(rig.pool.wants_standby(clock::now()));
        rig.run_dry(&mut worker);
        micros.add(1000);
    }
}

#[test]
fn a_stuck_workers_heavy_task_is_rescued_while_light_and_heavy_polls_alternate() {
    for head_start in 2..6 {
        let events = Arc::new(Events::default());
        let (rig, [stuck, mut busy]) = Rig::new(Some(events.clone()));
        let served = rig
            .runtime
            .within(|| spawn_connection(&events, || async {}));
        rig.run_dry(&mut busy);
        let lengths = std::iter::repeat(2000).inspect(move |_| events.fire());
        rig.on(&mut busy, |_| spawn(hog(lengths, &Count::default())));
        rig.run(&mut busy, || served.get() == head_start);
        let done = Count::default();
        let theirs = done.clone();
        let (task, _) = new_task(async move { theirs.add(1) }, Meta::plain());
        stuck.cx.own.as_ref().unwrap()[Queue::Heavy].push(task);
        assert!(rig.run(&mut busy, || done.get() == 1) <= 8);
    }
}

#[test]
fn a_job_that_is_rescued_halfway_does_not_wait_for_the_queue_again() {
    let (rig, [stuck, mut busy]) = Rig::new(Some(Arc::new(Events::default())));
    let (others, done) = (Count::default(), Count::default());
    rig.on(&mut busy, |_| {
        (0..30).for_each(|_| spawn(job_in_steps(70, 100, others.clone())))
    });
    rig.run(&mut busy, || others.get() == 1);
    let (task, _) = new_task(job_in_steps(70, 100, done.clone()), Meta::plain());
    stuck.cx.own.as_ref().unwrap()[Queue::Interrupted].push(task);
    rig.run(&mut busy, || done.get() == 1);
    assert!(others.get() <= 3, "{}", others.get());
}
