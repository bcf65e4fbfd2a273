//! Whom a worker rouses, and what it steals or rescues.

use super::*;
use crate::pool::idle::Sleeper;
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
fn a_thief_leaves_a_short_batch_whole_if_the_driver_has_enough_for_it() {
    for (batch, fresh, steals) in [(20, 20, 0), (20, 1, 1), (20, 0, 1), (200, 200, 1)] {
        let [events, later] = [(); 2].map(|()| Arc::new(Events::default()));
        let (rig, [mut victim, mut thief]) = Rig::new(Some(events.clone()));
        rig.runtime.within(|| {
            for events in [vec![events.clone(); batch], vec![later.clone(); fresh]].concat() {
                spawn(async move { events.wait().await });
            }
        });
        rig.run_dry(&mut victim);
        events.fire();
        rig.on(&mut victim, Worker::poll_driver);
        (events.ready.lock().unwrap()).append(&mut later.waiting.lock().unwrap());
        assert!(rig.on(&mut thief, Worker::step));
        let stats = &thief.cx.stats;
        assert_eq!(stats.steal_operations.get(), steals, "{batch}, {fresh}");
    }
}

#[test]
fn a_thief_that_has_made_many_polls_since_its_last_fetch_leaves_a_short_batch_whole() {
    for (spawns, steals) in [(20, 0), (2, 1)] {
        let [events, later] = [(); 2].map(|()| Arc::new(Events::default()));
        let (rig, [mut victim, mut thief]) = Rig::new(Some(events.clone()));
        rig.runtime.within(|| {
            for events in [vec![events.clone(); 20], vec![later.clone()]].concat() {
                spawn(async move { events.wait().await });
            }
        });
        rig.run_dry(&mut victim);
        rig.on(&mut thief, |_| (0..spawns).for_each(|_| spawn(async {})));
        rig.run_dry(&mut thief);
        events.fire();
        rig.on(&mut victim, Worker::poll_driver);
        (events.ready.lock().unwrap()).append(&mut later.waiting.lock().unwrap());
        assert!(rig.on(&mut thief, Worker::step));
        assert_eq!(thief.cx.stats.steal_operations.get(), steals, "{spawns}");
    }
}
