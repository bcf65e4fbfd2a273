//! Light work does not wait for heavy work, and neither starves.

use super::*;
use crate::tuning::SLICE;

/// Ways to compute for ever, each with the length of its longest step in microseconds.
const HEAVY: [(&str, u64, fn()); 7] = [
    ("steps between ready operations", 240, || {
        spawn(async {
            loop {
                work(240);
                operation().await;
            }
        })
    }),
    ("long polls", 500, || spawn_hogs(24, 500)),
    ("short polls", 30, || spawn_hogs(100, 30)),
    ("tiny polls", 1, || spawn_hogs(200, 1)),
    ("fan-outs", 400, || fan_out(400)),
    ("chains of spawns", 20, || {
        (0..30).for_each(|_| endless_chain())
    }),
    ("callers of actors", 10, || {
        for _ in 0..30 {
            let actor = spawn_actor();
            spawn(async move {
                loop {
                    work(10);
                    actor.call().await;
                }
            });
        }
    }),
];

fn spawn_hogs(count: usize, micros: u64) {
    (0..count).for_each(|_| spawn(hog(std::iter::repeat(micros), &Count::default())));
}

/// Spawns 60 jobs, of which the last to end does it again.
fn fan_out(micros: u64) {
    for done in vec![Count::default(); 60] {
        spawn(async move {
            work(micros);
            done.add(1);
            (done.get() == 60).then(|| fan_out(micros));
        });
    }
}

fn endless_chain() {
    spawn(async { _ = (work(20), endless_chain()) });
}

#[test]
fn a_request_waits_for_about_a_slice_or_a_poll_of_tasks_that_compute() {
    both_ways(|| {
        for (name, step, start) in HEAVY {
            let (rig, mut worker, events) = one_worker();
            let child = || async {
                let done = Arc::new(Events::default());
                let theirs = done.clone();
                spawn(async move { theirs.wake() });
                done.wait().await;
            };
            let served = rig.on(&mut worker, |_| spawn_connection(&events, child));
            rig.run_dry(&mut worker);
            rig.on(&mut worker, |_| start());
            let measured = clock::now() + Duration::from_millis(30);
            rig.run(&mut worker, || clock::now() >= measured);
            let slowest = rig.slowest_request(&mut worker, &events, &served);
            // A slice has at least two polls, and a poll may be pardoned once.
            let limit = 2 * SLICE + 2 * Duration::from_micros(step);
            assert!(slowest <= limit, "{name}: {slowest:?}");
        }
    });
}

#[test]
fn an_actor_that_heavy_tasks_use_is_light_for_requests() {
    both_ways(|| {
        let (rig, mut worker, events) = one_worker();
        let actor = rig.on(&mut worker, |_| spawn_actor());
        let theirs = actor.clone();
        let call = move || {
            let actor = theirs.clone();
            async move { actor.call().await }
        };
        let served = rig.on(&mut worker, |_| spawn_connection(&events, call));
        rig.run_dry(&mut worker);
        for actor in vec![actor; 20] {
            rig.on(&mut worker, |_| {
                spawn(async move {
                    loop {
                        work(300);
                        actor.call().await;
                    }
                })
            });
        }
        let measured = clock::now() + Duration::from_millis(30);
        rig.run(&mut worker, || clock::now() >= measured);
        let slowest = rig.slowest_request(&mut worker, &events, &served);
        assert!(slowest <= Duration::from_millis(1), "{slowest:?}");
    });
}

#[test]
fn an_idle_consumer_runs_after_each_request_that_sends_to_it() {
    both_ways(|| {
        for (micros, yields) in [(1, false), (30, false), (300, false), (1, true)] {
            let (rig, mut worker, events) = one_worker();
            let (bell, sent, received) = (
                Arc::new(Events::default()),
                Count::default(),
                Count::default(),
            );
            rig.on(&mut worker, |_| {
                let (theirs, sent, received) = (bell.clone(), sent.clone(), received.clone());
                spawn(async move {
                    loop {
                        theirs.wait().await;
                        received.add(sent.get() - received.get());
                        // Now and then the OS preempts it.
                        if received.get().is_multiple_of(50) {
                            work(3000);
                        }
                    }
                });
            });
            for (events, bell, sent) in vec![(events.clone(), bell, sent.clone()); 200] {
                rig.runtime.within(|| {
                    spawn(async move {
                        events.wait().await;
                        _ = (work(micros), sent.add(1), bell.wake());
                        if yields {
                            yield_now().await;
                        }
                    })
                });
            }
            rig.run_dry(&mut worker);
            events.fire();
            rig.on(&mut worker, Worker::poll_driver);
            rig.run(&mut worker, || {
                assert!(
                    sent.get() - received.get() <= 1,
                    "{micros} µs, {yields}, at {}",
                    received.get()
                );
                received.get() == 200
            });
        }
    });
}

/// Keeps 300 connections busy beside the tasks that `start` spawns, and returns the microseconds of both.
fn beside_a_flood(request_micros: u64, start: impl Fn(&Count)) -> (u64, u64) {
    let (rig, mut worker, events) = one_worker();
    let (for_requests, for_others) = (Count::default(), Count::default());
    for spent in vec![for_requests.clone(); 300] {
        let serve = move || {
            work(request_micros);
            spent.add(request_micros);
            async {}
        };
        rig.runtime.within(|| spawn_connection(&events, serve));
    }
    rig.run_dry(&mut worker);
    rig.on(&mut worker, |_| start(&for_others));
    rig.run(&mut worker, || {
        events.fire();
        for_requests.get() + for_others.get() > 1_000_000
    });
    (for_requests.get(), for_others.get())
}

#[test]
fn heavy_and_new_tasks_keep_a_ninth_of_the_time_under_a_flood_of_events() {
    both_ways(|| {
        for (request, job) in [(5, 5), (5, 300), (150, 5), (40, 30)] {
            let hogs =
                |spent: &Count| (0..50).for_each(|_| spawn(hog(std::iter::repeat(job), spent)));
            let burst = |spent: &Count| {
                (0..150_000 / job).for_each(|_| spawn(hog([job].into_iter(), spent)))
            };
            for (_, others) in [
                beside_a_flood(request, hogs),
                beside_a_flood(request, burst),
            ] {
                assert!(
                    (95_000..150_000).contains(&others),
                    "{request} and {job} µs: {others} µs"
                );
            }
        }
    });
}

#[test]
fn a_task_that_only_yields_gets_about_as_much_as_one_connection() {
    both_ways(|| {
        let (requests, yields) = beside_a_flood(5, |spent| spawn(hog(std::iter::repeat(5), spent)));
        assert!(
            (requests / 600..requests / 100).contains(&yields),
            "{yields} of {requests} µs"
        );
    });
}

#[test]
fn a_poll_that_blocked_leaves_no_debt() {
    both_ways(|| {
        for blocker_is_light in [false, true] {
            let (rig, mut worker, events) = one_worker();
            let (gate, blocked) = (Arc::new(Events::default()), Count::default());
            let served = rig.on(&mut worker, |_| spawn_connection(&events, || async {}));
            let (their_gate, their_count) = (gate.clone(), blocked.clone());
            rig.on(&mut worker, |_| {
                spawn(async move {
                    their_gate.wait().await;
                    if !blocker_is_light {
                        hog([200].into_iter(), &Count::default()).await;
                    }
                    _ = (work(90_000), their_count.add(1));
                })
            });
            rig.run_dry(&mut worker);
            rig.on(&mut worker, |_| spawn_hogs(8, 20));
            let warm = clock::now() + Duration::from_millis(5);
            rig.run(&mut worker, || clock::now() >= warm);
            gate.wake();
            rig.run(&mut worker, || blocked.get() == 1);
            let start = clock::now();
            events.fire();
            rig.run(&mut worker, || served.get() == 1);
            assert!(
                clock::now() - start <= 6 * SLICE,
                "{:?}",
                clock::now() - start
            );
        }
    });
}

#[test]
fn jobs_that_yield_only_for_time_end_one_after_the_other() {
    both_ways(|| {
        let (rig, mut worker, _) = one_worker();
        let (start, done) = (clock::now(), Count::default());
        for done in vec![done.clone(); 4] {
            rig.runtime.within(|| spawn(job_in_steps(50, 100, done)));
        }
        rig.run(&mut worker, || done.get() == 1);
        assert!(
            clock::now() - start < Duration::from_millis(7),
            "{:?}",
            clock::now() - start
        );
    });
}

#[test]
fn a_connection_whose_next_request_is_always_there_does_not_serve_it_ahead_of_older_jobs() {
    both_ways(|| {
        let (rig, mut worker, events) = one_worker();
        let (served, done) = (Count::default(), Count::default());
        let job = |done| job_in_steps(10, 100, done);
        let requests = served.clone();
        rig.runtime.within(|| {
            spawn(async move {
                loop {
                    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
                    job(requests.clone()).await;
                    events.ready.lock().unwrap().push(waker);
                }
            });
            (0..20).for_each(|_| spawn(job(done.clone())));
        });
        rig.run(&mut worker, || done.get() == 20);
        assert!(served.get() <= 2, "{}", served.get());
    });
}

#[test]
fn a_job_that_outlasts_its_two_slices_waits_for_few_newer_ones_of_its_size() {
    both_ways(|| {
        let (rig, mut worker, events) = one_worker();
        let served = Count::default();
        for _ in 0..20 {
            let (events, served) = (events.clone(), served.clone());
            rig.runtime.within(|| {
                spawn(async move {
                    events.wait().await;
                    job_in_steps(12, 20, served).await;
                })
            });
        }
        rig.run_dry(&mut worker);
        events.fire();
        let start = clock::now();
        rig.run(&mut worker, || served.get() == 1);
        let waited = clock::now() - start;
        assert!(waited <= Duration::from_micros(750), "{waited:?}");
    });
}

#[test]
fn an_endless_job_gives_way_to_another_after_its_quantum() {
    both_ways(|| {
        let (rig, mut worker, _) = one_worker();
        let steps = [(); 3].map(|()| Count::default());
        for steps in steps.clone() {
            rig.runtime.within(|| {
                spawn(async move {
                    loop {
                        _ = (work(100), steps.add(1), operation().await);
                    }
                })
            });
        }
        rig.run(&mut worker, || {
            steps.iter().map(Count::get).sum::<u64>() >= 3000
        });
        let steps = steps.map(|steps| steps.get());
        assert!(steps.iter().all(|&steps| steps > 850), "{steps:?}");
    });
}

#[test]
fn a_future_gets_on_behind_one_that_always_uses_up_the_slice() {
    for first_yields in [false, true] {
        let (rig, mut worker, _) = one_worker();
        let done = Count::default();
        let theirs = done.clone();
        rig.runtime.within(|| {
            spawn(poll_fn(move |cx| {
                _ = (filch_core::budget::charge(cx.waker()), work(300));
                first_yields.then(|| cx.waker().wake_by_ref());
                if filch_core::budget::charge(cx.waker()).is_ready() {
                    theirs.add(1);
                    cx.waker().wake_by_ref();
                }
                Poll::Pending
            }))
        });
        let polls = rig.run(&mut worker, || done.get() == 10);
        assert!(polls <= if first_yields { 10 } else { 400 }, "{polls}");
    }
}

#[test]
fn only_the_tasks_own_waker_is_refused_for_time_and_then_for_the_rest_of_the_poll() {
    let (rig, mut worker, _) = one_worker();
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let theirs = outcomes.clone();
    rig.runtime.within(|| {
        spawn(poll_fn(move |cx| {
            work(1000);
            let wakers = [
                cx.waker(),
                Waker::noop(),
                cx.waker(),
                Waker::noop(),
                cx.waker(),
            ];
            let passed = wakers.map(|waker| filch_core::budget::charge(waker).is_ready());
            theirs.lock().unwrap().push(passed);
            cx.waker().wake_by_ref();
            Poll::Pending
        }))
    });
    rig.run(&mut worker, || outcomes.lock().unwrap().len() == 64);
    let outcomes = outcomes.lock().unwrap();
    let count = |expected| outcomes.iter().filter(|&&it| it == expected).count();
    let (refused, pardoned) = (count([true, true, false, true, false]), count([true; 5]));
    assert!(refused >= 60 && refused + pardoned == 64, "{outcomes:?}");
}

#[test]
fn a_worker_with_a_long_batch_asks_for_more_within_2_ms() {
    let (rig, mut worker, events) = one_worker();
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

#[test]
fn events_keep_their_order_as_polls_become_slow_and_quick_again() {
    let (rig, mut worker, events) = one_worker();
    let (gate, order) = (
        Arc::new(Events::default()),
        Arc::new(Mutex::new(Vec::new())),
    );
    for (number, (gate, order)) in vec![(gate.clone(), order.clone()); 1000]
        .into_iter()
        .enumerate()
    {
        rig.runtime.within(|| {
            spawn(async move {
                gate.wait().await;
                work(if number / 100 % 2 == 0 { 3000 } else { 1 });
                order.lock().unwrap().push(number);
            })
        });
    }
    rig.run_dry(&mut worker);
    rig.run(&mut worker, || {
        let mut waiting = gate.waiting.lock().unwrap();
        let batch = waiting.len().min(3);
        events.ready.lock().unwrap().extend(waiting.drain(..batch));
        order.lock().unwrap().len() == 1000
    });
    assert!(order.lock().unwrap().is_sorted());
}
