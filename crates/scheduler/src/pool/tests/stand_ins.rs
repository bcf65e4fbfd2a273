//! The order in which a runner with no queues of its own takes tasks.

use super::*;
use crate::pool::queues::{Inlet, Queue};
use crate::tuning::STRANDED_AFTER;

/// One for a worker in `block_in_place`.
fn stand_in(rig: &Rig) -> Worker {
    let blocked = (rig.pool.stand_ins).change_demand(|demand| demand.blocked = 1, |_| Ok(()));
    blocked.unwrap();
    standby(rig)
}

fn standby(rig: &Rig) -> Worker {
    let stats = rig.runtime.observers.workers[0].clone();
    let mut stand_in = Worker::new(rig.pool.clone(), None, stats);
    stand_in.begin();
    stand_in
}

/// A parent that waited for its children would keep a thread until the last had run.
#[test]
fn children_go_before_the_next_parent_however_slow_they_are() {
    const PARENTS: u64 = 200;
    for micros in [1, 150, 5000] {
        for (children, is_injected) in [(1, true), (8, true), (1, false), (2, false), (8, false)] {
            let (rig, [mut blocked]) = Rig::new(None);
            let (spawned, done) = (Count::default(), Count::default());
            let spawn_parent = |_| {
                let (spawned, done) = (spawned.clone(), done.clone());
                spawn(async move {
                    (0..children).for_each(|_| spawn_job(micros, &done));
                    spawned.add(children);
                });
            };
            match is_injected {
                true => rig.runtime.within(|| (0..PARENTS).for_each(spawn_parent)),
                false => rig.on(&mut blocked, |_| (0..PARENTS).for_each(spawn_parent)),
            }
            work(1000);
            rig.run(&mut stand_in(&rig), || {
                let waiting = spawned.get() - done.get();
                assert!(waiting <= children, "{children} of {micros} µs: {waiting}");
                done.get() == PARENTS * children
            });
        }
    }
}

#[test]
fn endless_events_starve_neither_the_injector_nor_a_stuck_worker() {
    const JOBS: u64 = 20;
    let (rig, [mut stuck]) = Rig::new(None);
    let (rescued, injected) = (Count::default(), Count::default());
    let spawn_jobs = |done| (0..JOBS).for_each(|_| spawn_job(100, done));
    rig.on(&mut stuck, |_| spawn_jobs(&rescued));
    rig.runtime.within(|| spawn_jobs(&injected));
    work(1000);
    let mut stand_in = stand_in(&rig);
    let mut steps_until = |jobs| {
        rig.run(&mut stand_in, || {
            let (event, _) = new_task(async { work(100) }, Meta::plain());
            rig.pool.queues.inject(event, Inlet::Ready);
            rescued.get().min(injected.get()) >= jobs
        })
    };
    let turn = 65;
    assert!(steps_until(JOBS / 2) <= JOBS * turn);
    assert!(steps_until(JOBS) <= JOBS * turn);
}

#[test]
fn a_standby_thread_takes_bulk_work_only_once_it_is_stranded() {
    let (rig, [stuck]) = Rig::new(None);
    let (light, bulk) = (Count::default(), Count::default());
    let job = |done: &Count| {
        let done = done.clone();
        new_task(async move { done.add(1) }, Meta::plain()).0
    };
    let own = stuck.cx.own.as_ref().unwrap();
    Queue::LIGHT
        .iter()
        .for_each(|&queue| own[queue].push(job(&light)));
    Queue::BULK
        .iter()
        .for_each(|&queue| own[queue].push(job(&bulk)));
    stuck.cx.push(job(&light));
    rig.pool.queues.inject(job(&light), Inlet::Ready);
    rig.pool.queues.inject(job(&bulk), Inlet::Heavy);
    rig.runtime
        .within(|| (0..1000).for_each(|_| spawn_job(0, &bulk)));
    work(1000);
    let mut standby = standby(&rig);
    rig.run_dry(&mut standby);
    assert_eq!((light.get(), bulk.get()), (4, 0));
    clock::advance(STRANDED_AFTER);
    rig.run_dry(&mut standby);
    assert_eq!(bulk.get(), 1004);
}
