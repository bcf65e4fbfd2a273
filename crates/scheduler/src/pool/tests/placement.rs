//! Forwarding, batching and the back-off.

use super::*;
use crate::pool::idle::Sleeper;
use crate::pool::queues::Queue;
use crate::pool::rig::fall_asleep;

/// Has `home` poll this many tasks, which then wait for `events`. They count themselves as they end.
fn settle_on(rig: &Rig, home: &mut Worker, events: &Arc<Events>, tasks: usize) -> Count {
    let done = Count::default();
    rig.on(home, |_| {
        for (events, done) in vec![(events.clone(), done.clone()); tasks] {
            spawn(async move { _ = (events.wait().await, done.add(1)) });
        }
    });
    rig.run_dry(home);
    home.cx
        .own
        .as_ref()
        .unwrap()
        .shared
        .heartbeat
        .beat(clock::now());
    done
}

fn deliver(rig: &Rig, turner: &mut Worker, events: &Events) {
    events.fire();
    rig.on(turner, Worker::poll_driver);
}

#[test]
fn events_but_the_first_go_to_their_tasks_last_worker_unless_it_is_asleep_or_far_behind() {
    for (tasks, backlog, is_parked, forwarded) in [
        (10, 0, false, 9),
        (1, 0, false, 0),
        (10, 0, true, 0),
        (10, 50, false, 0),
        (100, 0, false, 58),
    ] {
        let events = Arc::new(Events::default());
        let (rig, [mut home, mut turner]) = Rig::new(Some(events.clone()));
        settle_on(&rig, &mut home, &events, tasks);
        let ready = &home.cx.own.as_ref().unwrap()[Queue::Ready];
        (0..backlog).for_each(|_| ready.push(new_task(async {}, Meta::plain()).0));
        is_parked.then(|| home.cx.own.as_ref().unwrap().shared.heartbeat.park());
        deliver(&rig, &mut turner, &events);
        let queued = [0, 1].map(|worker| rig.pool.queued_on(worker));
        assert_eq!(queued, [backlog + forwarded, tasks - forwarded]);
    }
}

#[test]
fn a_busy_worker_serves_its_inbox_at_its_next_tick() {
    let events = Arc::new(Events::default());
    let (rig, [mut home, mut turner]) = Rig::new(Some(events.clone()));
    let done = settle_on(&rig, &mut home, &events, 10);
    rig.on(&mut home, |_| {
        spawn(hog(std::iter::repeat(10), &Count::default()))
    });
    deliver(&rig, &mut turner, &events);
    assert!(rig.run(&mut home, || done.get() == 9) <= 12 + 9);
    assert_eq!(rig.pool.queued_on(1), 1);
}

#[test]
fn a_stuck_workers_inbox_is_served_within_2_ms_whatever_its_backlog() {
    let events = Arc::new(Events::default());
    let (rig, [mut stuck, mut busy]) = Rig::new(Some(events.clone()));
    let (done, spent) = (settle_on(&rig, &mut stuck, &events, 10), Count::default());
    rig.on(&mut busy, |_| spawn(hog(std::iter::repeat(10), &spent)));
    deliver(&rig, &mut busy, &events);
    rig.on(&mut stuck, |_| (0..1000).for_each(|_| spawn_job(1, &spent)));
    rig.run(&mut busy, || done.get() == 10);
    assert!((100..2000).contains(&spent.get()), "{} µs", spent.get());
}

#[test]
fn an_inbox_is_searched_though_its_worker_has_parked_since() {
    let events = Arc::new(Events::default());
    let (rig, [mut home, mut turner]) = Rig::new(Some(events.clone()));
    let done = settle_on(&rig, &mut home, &events, 10);
    deliver(&rig, &mut turner, &events);
    home.cx.own.as_ref().unwrap().shared.heartbeat.park();
    rig.run(&mut turner, || done.get() == 1);
    assert!(fall_asleep(&rig.pool, &Sleeper::new(false)).is_none());
    rig.run_dry(&mut turner);
    assert_eq!(done.get(), 10);
}

#[test]
fn shutdown_sweeps_the_inboxes() {
    let events = Arc::new(Events::default());
    let (rig, [mut home, mut turner]) = Rig::new(Some(events.clone()));
    settle_on(&rig, &mut home, &events, 10);
    deliver(&rig, &mut turner, &events);
    rig.pool.cancel_unattended();
    assert!(rig.pool.owners().iter().all(|owner| owner.is_empty()));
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
        let searching = rig.pool.idle.finish_park(parked, clock::now());
        rig.pool.idle.stop_searching(searching, || false).unpark();
    }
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

#[test]
fn a_head_that_its_followers_wake_runs_once_after_them_unless_they_are_many() {
    for (followers, ahead_of_head) in [(1, 1), (20, 20), (100, 1)] {
        let (rig, [mut worker]) = Rig::new(None);
        let (bell, wakes, seen) = (
            Arc::new(Events::default()),
            Count::default(),
            Count::default(),
        );
        let theirs = seen.clone();
        rig.runtime.within(|| {
            spawn(async move {
                for (bell, wakes) in vec![(bell.clone(), wakes.clone()); followers] {
                    spawn(async move { _ = (wakes.add(1), bell.wake()) });
                }
                bell.wait().await;
                theirs.add(wakes.get());
            })
        });
        rig.run_dry(&mut worker);
        assert_eq!(seen.get(), ahead_of_head);
    }
}
