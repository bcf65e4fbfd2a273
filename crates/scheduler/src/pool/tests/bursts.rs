//! A burst is let in as fast as it is finished, and nothing waits for the whole of it.

use super::*;
use crate::tuning::CROWD;

const SOURCES: [&str; 5] = ["outside", "task", "request", "timers", "a wake"];

/// Makes 20,000 jobs ready. `events` must have no waiter but those that a request would wake.
fn start_burst<F: Future<Output = ()> + Send + 'static>(
    (rig, worker, events): (&Rig, &mut Worker, &Arc<Events>),
    source: &str,
    job: impl Fn() -> F + Send + Sync + 'static,
) {
    let gate = Arc::new(Events::default());
    let (theirs, waits) = (gate.clone(), matches!(source, "timers" | "a wake"));
    let spawn_all = move || {
        for (gate, job) in (0..20_000).map(|_| (theirs.clone(), job())) {
            spawn(async move {
                if waits {
                    gate.wait().await;
                }
                job.await;
            });
        }
    };
    let to_driver = || (events.ready.lock().unwrap()).append(&mut gate.waiting.lock().unwrap());
    match source {
        "outside" => return rig.runtime.within(spawn_all),
        "task" => return rig.runtime.within(|| spawn(async move { spawn_all() })),
        "request" => {
            let gate = gate.clone();
            rig.runtime
                .within(|| spawn(async move { _ = (gate.wait().await, spawn_all()) }));
        }
        _ => rig.runtime.within(spawn_all),
    }
    rig.run_dry(worker);
    if source == "a wake" {
        return rig.runtime.within(|| spawn(async move { gate.wake() }));
    }
    to_driver();
    events.are_timers.store(source == "timers", Relaxed);
    rig.on(worker, Worker::poll_driver);
}

#[test]
fn a_request_does_not_wait_for_a_burst_whatever_its_steps() {
    fn chain(left: u32, done: Arc<Events>) {
        spawn(async move {
            if left > 0 {
                _ = (work(1), chain(left - 1, done))
            } else {
                done.wake()
            }
        });
    }
    both_ways(|| {
        for (source, steps) in SOURCES
            .into_iter()
            .flat_map(|it| [1, 16, 50, 300].map(|steps| (it, steps)))
        {
            let (rig, mut worker, events) = one_worker();
            let (actor, jobs) = (rig.runtime.within(spawn_actor), Count::default());
            let theirs = actor.clone();
            let serve = move || {
                let (actor, done) = (theirs.clone(), Arc::new(Events::default()));
                async move {
                    for _ in 0..steps {
                        actor.call().await;
                    }
                    chain(steps, done.clone());
                    done.wait().await;
                }
            };
            let served = rig.runtime.within(|| spawn_connection(&events, serve));
            rig.run_dry(&mut worker);
            let their_jobs = jobs.clone();
            start_burst((&rig, &mut worker, &events), source, move || {
                let (actor, jobs) = (actor.clone(), their_jobs.clone());
                async move { _ = (work(40), actor.call().await, jobs.add(1)) }
            });
            rig.run(&mut worker, || jobs.get() >= 1000);
            let slowest = rig.slowest_request(&mut worker, &events, &served);
            let limit = Duration::from_micros(400 + 8 * u64::from(steps));
            assert!(slowest <= limit, "{source}, {steps} steps: {slowest:?}");
        }
    });
}

#[test]
fn a_request_that_was_preempted_does_not_wait_for_a_burst() {
    both_ways(|| {
        for source in SOURCES {
            let (rig, mut worker, events) = one_worker();
            let serve = || async {
                for _ in 0..3 {
                    _ = (work(300), operation().await, yield_now().await);
                }
            };
            let served = rig.runtime.within(|| spawn_connection(&events, serve));
            rig.run_dry(&mut worker);
            start_burst((&rig, &mut worker, &events), source, || async { work(40) });
            let begun = clock::now() + Duration::from_millis(30);
            rig.run(&mut worker, || clock::now() >= begun);
            let slowest = rig.slowest_request(&mut worker, &events, &served);
            assert!(slowest <= Duration::from_millis(2), "{source}: {slowest:?}");
        }
    });
}

#[test]
fn few_jobs_are_under_way_at_once() {
    both_ways(|| {
        let shapes = [(0, 1), (40, 1), (40, 5), (300, 3)];
        for (source, (micros, waits)) in SOURCES
            .into_iter()
            .flat_map(|it| shapes.map(|shape| (it, shape)))
        {
            let (rig, mut worker, events) = one_worker();
            let actor = rig.runtime.within(spawn_actor);
            let (begun, ended) = (Count::default(), Count::default());
            let theirs = (actor, begun.clone(), ended.clone());
            start_burst((&rig, &mut worker, &events), source, move || {
                let (actor, begun, ended) = theirs.clone();
                async move {
                    begun.add(1);
                    for _ in 0..waits {
                        _ = (work(micros), actor.call().await, yield_now().await);
                    }
                    ended.add(1);
                }
            });
            rig.run(&mut worker, || {
                let under_way = begun.get() - ended.get();
                assert!(
                    under_way <= 2 * CROWD as u64,
                    "{source}, {waits} of {micros} µs"
                );
                ended.get() == 20_000
            });
        }
    });
}

#[test]
fn a_task_that_only_yields_does_not_hold_a_burst_up() {
    both_ways(|| {
        for source in ["outside", "task"] {
            let (rig, mut worker, events) = one_worker();
            let (spent, done) = (Count::default(), Count::default());
            rig.runtime
                .within(|| spawn(hog(std::iter::repeat(1), &spent)));
            let theirs = done.clone();
            start_burst((&rig, &mut worker, &events), source, move || {
                let done = theirs.clone();
                async move { _ = (work(10), done.add(1)) }
            });
            rig.run(&mut worker, || done.get() == 20_000);
            assert!(spent.get() < 4000, "{source}: {} µs", spent.get());
        }
    });
}

#[test]
fn a_spawn_from_outside_waits_for_64_polls_at_most_and_for_two_of_heavy_tasks() {
    both_ways(|| {
        for (micros, most) in [(0, 65), (500, 3)] {
            let (rig, [mut worker]) = Rig::new(None);
            let done = Count::default();
            rig.on(&mut worker, |_| {
                (0..1000).for_each(|_| spawn(hog(std::iter::repeat(micros), &Count::default())))
            });
            (0..3000).for_each(|_| assert!(rig.on(&mut worker, Worker::step)));
            for injected in 1..=100 {
                rig.runtime.within(|| spawn_job(0, &done));
                let polls = rig.run(&mut worker, || done.get() == injected);
                assert!(polls <= most, "{polls} polls of {micros} µs");
            }
        }
    });
}

#[test]
fn a_steady_flow_of_long_jobs_from_outside_leaves_room_for_heavy_tasks() {
    both_ways(|| {
        let (rig, [mut worker]) = Rig::new(None);
        let (spent, done) = (Count::default(), Count::default());
        rig.runtime
            .within(|| spawn(hog(std::iter::repeat(200), &spent)));
        let mut spawned = 0;
        rig.run(&mut worker, || {
            while spawned < done.get() + 64 {
                rig.runtime.within(|| spawn_job(200, &done));
                spawned += 1;
            }
            done.get() == 1000
        });
        assert!(spent.get() > 200 * 200, "{} µs", spent.get());
    });
}

/// Each client has asked again by the end of the poll that answers it.
#[test]
fn connections_whose_requests_all_compute_are_served_in_turn() {
    both_ways(|| {
        let (rig, mut worker, events) = one_worker();
        let served = [(); 8].map(|()| Count::default());
        for served in served.clone() {
            let events = events.clone();
            let connection = async move {
                loop {
                    let mut request = std::pin::pin!(events.wait());
                    poll_fn(|cx| (request.as_mut().poll(cx), events.fire()).0).await;
                    for _ in 0..10 {
                        operation().await;
                        work(100);
                    }
                    served.add(1);
                }
            };
            rig.on(&mut worker, |_| spawn(connection));
        }
        rig.run(&mut worker, || {
            let counts = served.each_ref().map(Count::get);
            let (least, most) = (counts.iter().min().unwrap(), counts.iter().max().unwrap());
            assert!(most - least <= 2, "{counts:?}");
            *least == 20
        });
    });
}

#[test]
fn a_slice_of_jobs_runs_between_two_turns_of_a_slow_driver() {
    let (rig, mut worker, events) = one_worker();
    events.micros_per_turn.add(1000);
    let (done, start) = (Count::default(), clock::now());
    rig.on(&mut worker, |_| {
        (0..1000).for_each(|_| spawn_job(10, &done))
    });
    rig.run(&mut worker, || done.get() == 1000);
    let turns = (clock::now() - start).as_millis();
    assert!(turns < 200, "{turns}");
}
