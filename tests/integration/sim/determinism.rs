//! The seed alone decides what a simulation does.

use std::collections::HashSet;
use std::sync::mpsc;

use filch::sim;
use filch::sync::watch;
use filch::task::{self, JoinSet, yield_now};
use filch::time::{Duration, Instant, interval, sleep};

use crate::support::in_child_process;

const HOUR: Duration = Duration::from_secs(3600);

/// The events of a program that uses spawn, `select!`, `watch`, timers and blocking jobs. It draws no
/// random number itself, so traces differ only by their scheduling.
fn trace(seed: u64) -> String {
    let (events, log) = mpsc::channel();
    let program = async {
        let start = Instant::now();
        let note = move |what| {
            events
                .send(format!("{}{what}@{:?}", task::id(), start.elapsed()))
                .unwrap()
        };
        let (publish, versions) = watch::channel(0);
        let mut tasks = JoinSet::new();
        for (note, mut versions) in vec![(note.clone(), versions); 5] {
            tasks.spawn(async move {
                loop {
                    filch::select! {
                        changed = versions.changed() => match changed {
                            Ok(()) => note("changed"),
                            Err(_) => break,
                        },
                        () = sleep(Duration::from_millis(10)) => note("slept"),
                    }
                }
                task::spawn_blocking(move || note("job")).await.unwrap();
            });
        }
        for version in 0..3 {
            sleep(Duration::from_millis(10)).await;
            publish.send(version).unwrap();
        }
        drop(publish);
        tasks.join_all().await;
    };
    sim::run(seed, program).unwrap();
    Vec::from_iter(log).join(" ")
}

#[test]
fn a_seed_gives_the_same_trace_in_another_process_and_other_seeds_do_not() {
    let output = in_child_process(&[], || {
        // In another order and on a used thread, so that nothing may carry over between runs.
        filch::spawn(async {}).join().unwrap();
        (0..1000)
            .rev()
            .for_each(|seed| eprintln!("{}", trace(seed)));
    });
    let theirs = String::from_utf8(output.stderr).unwrap();
    let ours = Vec::from_iter((0..1000).map(trace));
    itertools::assert_equal(theirs.lines().rev(), &ours);
    let distinct = HashSet::<_>::from_iter(&ours).len();
    assert!(distinct >= 950, "only {distinct} traces differ");
}

#[test]
fn the_seed_decides_random_numbers_and_select_branches() {
    let draws = |seed| {
        let program = async {
            let mut branches = 0_u64;
            for _ in 0..64 {
                branches =
                    branches << 1 | filch::select! { () = async {} => 0, () = async {} => 1 };
            }
            [
                branches,
                sim::random(),
                task::spawn_blocking(sim::random).await.unwrap(),
            ]
        };
        sim::run(seed, program).unwrap()
    };
    let all = Vec::from_iter((0..100).chain([u64::MAX]).flat_map(draws));
    assert_eq!(all[21..24], draws(7));
    assert_eq!(HashSet::<_>::from_iter(&all).len(), all.len());
    crate::runtime::assert_panics("inside a simulation", sim::random);
}

#[test]
fn some_seeds_let_one_task_run_far_ahead_and_others_interleave() {
    let leads = HashSet::<_>::from_iter((0..100).map(|seed| {
        let (note, log) = mpsc::channel();
        let count = |name| {
            let note = note.clone();
            async move {
                for _ in 0..200 {
                    note.send(name).unwrap();
                    yield_now().await;
                }
            }
        };
        sim::run(seed, async {
            JoinSet::from_iter(['a', 'b'].map(count)).join_all().await
        })
        .unwrap();
        log.try_iter().take(200).filter(|&name| name == 'a').count() / 50
    }));
    assert!(
        [0, 2, 4].iter().all(|lead| leads.contains(lead)),
        "{leads:?}"
    );
}

#[test]
fn a_task_that_spins_until_another_has_run_ends_under_every_seed() {
    let program = || async {
        let other = filch::spawn(async {});
        while !other.is_finished() {
            yield_now().await;
        }
    };
    sim::explore(0..50, program).unwrap();
}

#[test]
fn a_year_of_hourly_timers_is_exact() {
    let elapsed = sim::run(1, async {
        let (start, mut hourly) = (Instant::now(), interval(HOUR));
        for hour in 0..=365 * 24 {
            assert_eq!(hourly.tick().await, start + hour * HOUR);
        }
        start.elapsed()
    });
    assert_eq!(elapsed.unwrap(), 365 * 24 * HOUR);
}

#[test]
fn files_and_blocking_jobs_are_part_of_the_run_and_take_no_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let program = || async {
        let start = Instant::now();
        filch::spawn(sleep(HOUR));
        let mut file = filch::fs::File::create(&path).await.unwrap();
        file.write_all(b"text").await.unwrap();
        drop(file);
        let mut text = String::new();
        let mut file = filch::fs::File::open(&path).await.unwrap();
        file.read_to_string(&mut text).await.unwrap();
        assert_eq!((text.as_str(), start.elapsed()), ("text", Duration::ZERO));
        assert!(task::spawn_blocking(sim::is_simulated).await.unwrap());
    };
    sim::explore(0..50, program).unwrap();
}

#[filch::test(seeds = 20)]
async fn pausing_is_accepted_and_a_loop_of_empty_sleeps_lets_the_clock_move() {
    filch::time::pause();
    let start = Instant::now();
    sleep(Duration::ZERO).await;
    assert_eq!(start.elapsed(), Duration::ZERO);
    let timer = filch::spawn(sleep(Duration::from_millis(10)));
    while !timer.is_finished() {
        sleep(Duration::ZERO).await;
    }
    assert!(start.elapsed() < Duration::from_millis(20));
}
