//! The order and the shares of the three classes.

use super::*;

#[test]
fn low_tasks_get_only_their_share_beside_fan_outs_even_during_a_back_off() {
    let (rig, [mut spawner, mut other]) = Rig::new(None);
    let (low, done) = (Count::default(), Count::default());
    rig.runtime
        .within(|| (0..8).for_each(|_| spawn_as(Priority::Low, hog(std::iter::repeat(20), &low))));
    let backoff = &rig.pool.queues.peers()[0].shared.backoff;
    (0..3).for_each(|_| backoff.record_steal(Duration::ZERO));
    rig.on(&mut spawner, |_| {
        (0..2000).for_each(|_| spawn_job(20, &done))
    });
    // Its heart beats, so it is not stuck.
    let heartbeat = &rig.pool.queues.peers()[0].shared.heartbeat;
    rig.run(&mut other, || {
        heartbeat.beat(clock::now());
        done.get() == 1990
    });
    assert!(
        (4..8).contains(&(low.get() / 400)),
        "Low took {} µs",
        low.get()
    );
}

#[test]
fn the_classes_hold_wherever_a_task_became_ready() {
    const CLASSES: [Priority; 3] = [Priority::High, Priority::Normal, Priority::Low];
    for (source, wakes) in ["outside", "worker", "stuck worker"]
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let (rig, [mut worker, mut stuck]) = Rig::new(None);
        let (gate, order) = (
            Arc::new(Events::default()),
            Arc::new(Mutex::new(Vec::new())),
        );
        let spawn_all = || {
            for class in CLASSES.repeat(100).into_iter().rev() {
                let (gate, order) = (gate.clone(), order.clone());
                spawn_as(class, async move {
                    if wakes {
                        gate.wait().await;
                    }
                    work(1);
                    order.lock().unwrap().push(class as usize);
                });
            }
        };
        if wakes {
            rig.runtime.within(spawn_all);
            rig.run_dry(&mut worker);
        }
        let make_ready = || match wakes {
            true => gate.wake(),
            false => spawn_all(),
        };
        match source {
            "outside" => rig.runtime.within(make_ready),
            "worker" => rig.on(&mut worker, |_| make_ready()),
            _ => rig.on(&mut stuck, |_| make_ready()),
        }
        work(1000);
        rig.run_dry(&mut worker);
        let order = order.lock().unwrap();
        assert!(
            order.len() == 300 && order.is_sorted(),
            "{source}, woken: {wakes}: {order:?}"
        );
    }
}

#[test]
fn normal_keeps_no_credit_once_it_has_run_dry_though_its_worker_never_slept() {
    let (rig, [mut worker]) = Rig::new(None);
    let order = Arc::new(Mutex::new(Vec::new()));
    for _ in 0..2 {
        for class in [Priority::Normal, Priority::High] {
            let order = order.clone();
            let job = async move {
                work(if class == Priority::High { 50_000 } else { 1 });
                order.lock().unwrap().push(class as usize);
            };
            rig.runtime.within(|| spawn_as(class, job));
        }
        rig.run_dry(&mut worker);
    }
    assert_eq!(*order.lock().unwrap(), [0, 1, 0, 1]);
}

#[test]
fn an_endless_slice_does_not_take_the_whole_share_beside_a_high_task() {
    fn endless_chain() {
        spawn(async { _ = (work(1), endless_chain()) });
    }
    let (rig, mut worker, events) = one_worker();
    let served = rig
        .runtime
        .within(|| spawn_connection(&events, || async {}));
    rig.run_dry(&mut worker);
    rig.on(&mut worker, |_| {
        spawn_as(Priority::High, hog(std::iter::repeat(1), &Count::default()));
        endless_chain();
    });
    let slowest = rig.slowest_request(&mut worker, &events, &served);
    assert!(slowest < Duration::from_millis(5), "{slowest:?}");
}
