//! Events for tasks that another worker polled last.

use super::*;
use crate::pool::idle::Sleeper;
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
        rig.on(&mut home, |_| (0..backlog).for_each(|_| spawn(async {})));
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
