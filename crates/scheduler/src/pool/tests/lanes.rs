//! Events and injected tasks beside a backlog.

use super::*;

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
fn a_request_does_not_wait_for_a_crowd_that_another_request_woke() {
    let [events, crowd] = [(); 2].map(|()| Arc::new(Events::default()));
    let (rig, [mut worker]) = Rig::new(Some(events.clone()));
    let (jobs, done) = (Count::default(), Count::default());
    rig.runtime.within(|| {
        for (crowd, jobs) in vec![(crowd.clone(), jobs.clone()); 10_000] {
            spawn(async move { _ = (crowd.wait().await, work(30), jobs.add(1)) });
        }
        let (events, done) = (events.clone(), done.clone());
        spawn(async move {
            events.wait().await;
            crowd
                .waiting
                .lock()
                .unwrap()
                .drain(..)
                .for_each(Waker::wake);
            events.wait().await;
            (0..16).for_each(|_| spawn_job(1, &done));
        });
    });
    rig.run_dry(&mut worker);
    events.fire();
    rig.on(&mut worker, Worker::poll_driver);
    rig.run(&mut worker, || jobs.get() == 1000);
    events.fire();
    rig.run(&mut worker, || done.get() == 16);
    assert!(jobs.get() < 1100, "it waited for {}", jobs.get() - 1000);
}

#[test]
fn a_task_that_a_batch_wakes_runs_once_after_it_unless_the_batch_is_long() {
    // The tasks that wake the hub are spawned by one request, or are a request each.
    for (requests, spawns, ahead_of_hub) in [(1, 20, 20), (20, 0, 20), (1, 0, 1), (300, 0, 1)] {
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
fn a_hub_and_its_tasks_advance_in_step_for_many_rounds_and_then_leave_the_event_lane() {
    const TASKS: u64 = 16;
    fn wake(waiters: &Events) {
        waiters
            .waiting
            .lock()
            .unwrap()
            .drain(..)
            .for_each(Waker::wake);
    }
    // Slow polls have the request suspended again and again.
    for (micros, hub_spawns) in [(0, false), (50, false), (0, true), (50, true)] {
        let [events, hub, tasks] = [(); 3].map(|()| Arc::new(Events::default()));
        let (rig, [mut worker]) = Rig::new(Some(events.clone()));
        let (steps, rounds) = (Count::default(), Count::default());
        rig.runtime.within(|| {
            for (hub, tasks, steps) in
                vec![(hub.clone(), tasks.clone(), steps.clone()); TASKS as usize]
            {
                spawn(async move {
                    loop {
                        tasks.wait().await;
                        work(micros);
                        steps.add(1);
                        wake(&hub);
                    }
                });
            }
            let (events, steps, rounds) = (events.clone(), steps.clone(), rounds.clone());
            spawn(async move {
                events.wait().await;
                // It runs once after all its tasks only while they are in the event lane.
                while steps.get() == rounds.get() * TASKS && rounds.get() < 1000 {
                    rounds.add(1);
                    for (hub, steps) in vec![(hub.clone(), steps.clone()); TASKS as usize] {
                        hub_spawns.then(|| {
                            spawn(async move { _ = (work(micros), steps.add(1), wake(&hub)) })
                        });
                    }
                    (!hub_spawns).then(|| wake(&tasks));
                    hub.wait().await;
                }
            });
        });
        rig.run_dry(&mut worker);
        events.fire();
        rig.on(&mut worker, Worker::poll_driver);
        rig.run_dry(&mut worker);
        // The credit alone lasts for five rounds. Each is two generations.
        let rounds = rounds.get();
        assert!(
            (8..=10).contains(&rounds),
            "{micros} µs, {hub_spawns}: {rounds} rounds"
        );
    }
}

#[test]
fn a_request_waits_only_once_for_a_burst_that_renews_itself() {
    fn chain(left: u32, micros: u64, done: Count) {
        spawn(async move {
            work(micros);
            done.add(1);
            if left > 1 {
                chain(left - 1, micros, done);
            }
        });
    }
    let events = Arc::new(Events::default());
    let (rig, [mut worker]) = Rig::new(Some(events.clone()));
    let (jobs, done) = (Count::default(), Count::default());
    let (theirs, their_jobs, their_done) = (events.clone(), jobs.clone(), done.clone());
    rig.runtime.within(|| {
        spawn(async move {
            theirs.wait().await;
            (0..79).for_each(|_| chain(100, 100, their_jobs.clone()));
            theirs.wait().await;
            chain(16, 1, their_done);
        })
    });
    rig.run_dry(&mut worker);
    events.fire();
    rig.on(&mut worker, Worker::poll_driver);
    rig.run(&mut worker, || jobs.get() == 1);
    events.fire();
    rig.run(&mut worker, || done.get() == 16);
    // Those in the event lane, and as many of the backlog, which has half of the time.
    assert!(jobs.get() < 200, "it waited for {} jobs", jobs.get());
}

#[test]
fn a_cascade_of_wakes_keeps_the_event_lane_short() {
    fn wake(crowd: &Events, count: usize) {
        let mut waiting = crowd.waiting.lock().unwrap();
        let rest = waiting.len().saturating_sub(count);
        waiting.drain(rest..).for_each(Waker::wake);
    }
    for fan_out in [2, 8, 100] {
        let [events, crowd] = [(); 2].map(|()| Arc::new(Events::default()));
        let (rig, [mut worker]) = Rig::new(Some(events.clone()));
        rig.runtime.within(|| {
            for awaited in [vec![crowd.clone(); 5000], vec![events.clone()]].concat() {
                let crowd = crowd.clone();
                spawn(async move { _ = (awaited.wait().await, work(1), wake(&crowd, fan_out)) });
            }
        });
        rig.run_dry(&mut worker);
        events.fire();
        rig.on(&mut worker, Worker::poll_driver);
        while rig.on(&mut worker, Worker::step) {
            let own = worker.cx.own.as_ref().unwrap();
            let ahead = own.followers.len() + own.events.len();
            assert!(ahead <= 2 * 80, "{fan_out} each: {ahead} tasks");
        }
        assert!(crowd.waiting.lock().unwrap().is_empty());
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

#[test]
fn a_worker_with_a_long_batch_asks_for_more_within_2_ms() {
    let events = Arc::new(Events::default());
    let (rig, [mut worker]) = Rig::new(Some(events.clone()));
    rig.runtime.within(|| {
        for events in vec![events.clone(); 1000] {
            spawn(async move { _ = (events.wait().await, work(10)) });
        }
    });
    rig.run_dry(&mut worker);
    events.fire();
    rig.on(&mut worker, Worker::poll_driver);
    events.ready.lock().unwrap().push(Waker::noop().clone());
    let polls = rig.run(&mut worker, || events.ready.lock().unwrap().is_empty());
    assert!((100..=210).contains(&polls), "{polls}");
}
