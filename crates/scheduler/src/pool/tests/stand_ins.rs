//! The order in which a runner with no queues of its own takes tasks.

use super::*;
use crate::tuning::MAX_STAND_IN_STREAK;

fn stand_in(rig: &Rig) -> Worker {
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
            let _credit = crate::context::with_credit(1);
            rig.runtime.within(|| spawn(async { work(100) }));
            rescued.get().min(injected.get()) >= jobs
        })
    };
    let turn = u64::from(MAX_STAND_IN_STREAK) + 1;
    assert!(steps_until(JOBS / 2) <= JOBS * turn);
    assert!(steps_until(JOBS) <= JOBS * turn);
}
