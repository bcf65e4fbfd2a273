//! Random programs must do on filch what they do on Tokio.
//!
//! `PROPTEST_CASES` sets how many are run, and `PROPTEST_RNG_SEED` which. One that differs is shrunk and printed.

#![expect(
    clippy::duplicate_mod,
    reason = "the interpreter is built on each runtime"
)]

mod program;

#[path = "."]
mod on_tokio {
    use ::tokio;
    /// It drops a job that it has just given to an idle thread, if shutdown is quicker than that thread.
    const RUNS_EVERY_JOB: bool = false;
    pub(super) mod files;
    pub(super) mod interpreter;
}

#[path = "."]
mod on_filch {
    use drop_in as tokio;
    const RUNS_EVERY_JOB: bool = true;
    pub(super) mod files;
    pub(super) mod interpreter;
}

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

use self::program::{Flavor, Program};

/// What a program did, each with the name of the task that did it.
type Events = Vec<(String, String)>;

fn compare(flavor: Flavor, usual_cases: u32) {
    let mut config = Config {
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = usual_cases;
    }
    if let RngSeed::Random = config.rng_seed {
        config.rng_seed = RngSeed::Fixed(0);
    }
    let outcome = TestRunner::new(config).run(&Program::any(flavor), |program| {
        let [mut expected, mut actual] =
            [on_tokio::interpreter::run, on_filch::interpreter::run].map(|run| run(&program));
        if flavor == Flavor::Pool {
            expected.sort_by(|a, b| a.0.cmp(&b.0));
            actual.sort_by(|a, b| a.0.cmp(&b.0));
        }
        let agreed = expected
            .iter()
            .zip(&actual)
            .take_while(|(a, b)| a == b)
            .count();
        let from_there = |events: &Events| Vec::from_iter(events[agreed..].iter().take(8).cloned());
        prop_assert!(
            expected == actual,
            "after {agreed} events,\nTokio: {:?}\nfilch: {:?}",
            from_there(&expected),
            from_there(&actual)
        );
        Ok(())
    });
    match outcome {
        Ok(()) => {}
        Err(TestError::Fail(difference, program)) => panic!("{program}\n{difference}"),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn on_one_thread_and_a_paused_clock_every_event_comes_in_tokios_order() {
    compare(Flavor::OneThread, 1000);
}

#[test]
fn on_a_pool_each_task_does_and_drops_what_it_does_on_tokio() {
    compare(Flavor::Pool, 100);
}
