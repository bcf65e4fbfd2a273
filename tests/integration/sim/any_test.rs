//! `FILCH_SEEDS` runs ordinary tests in the simulator. Those named `subject` are run by the others.

use std::collections::HashSet;
use std::process::{Command, ExitCode, Termination};

use filch::runtime::Handle;

use crate::runtime::assert_contains;

/// Whether the subject passed, and what it printed.
fn run_subject(name: &str, vars: &[(&str, &str)]) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("sim::any_test::{name}"), "--nocapture"])
        .envs(vars.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_contains(&text, "running 1 test");
    (output.status.success(), text)
}

#[filch::test(flavor = "multi_thread", worker_threads = 2)]
async fn subject_that_tells_where_it_runs() -> Result<(), Box<dyn std::error::Error>> {
    let workers = filch::spawn(async { Handle::current().metrics().num_workers() }).await?;
    eprintln!("ran on {workers}: {:?}", std::thread::current().id());
    assert!(workers == 2 || filch::sim::Host::current().name() == "main");
    Ok(())
}

#[filch::test]
async fn subject_that_assumes_an_order() -> Result<(), String> {
    let first = filch::spawn(async {});
    filch::spawn(async {}).await.unwrap();
    first
        .is_finished()
        .then_some(())
        .ok_or("out of order".to_owned())
}

struct Unusual;

impl Termination for Unusual {
    fn report(self) -> ExitCode {
        ExitCode::SUCCESS
    }
}

#[filch::test]
async fn subject_with_an_unusual_result() -> Unusual {
    filch::spawn(async { Unusual }).await.unwrap()
}

#[test]
fn each_seed_gets_a_simulation_on_a_thread_of_its_own() {
    let name = "subject_that_tells_where_it_runs";
    let (passed, text) = run_subject(name, &[("FILCH_SEEDS", " 7 ")]);
    let runs = HashSet::<_>::from_iter(text.lines().filter(|line| line.contains("ran on 1")));
    assert_eq!((passed, runs.len()), (true, 7), "{text}");
    // A seed alone is for the tests that have seeds anyway.
    assert_contains(run_subject(name, &[("FILCH_SEED", "7")]).1, "ran on 2");
}

#[test]
fn a_failure_gives_the_command_that_replays_it() {
    let name = "subject_that_assumes_an_order";
    let (passed, text) = run_subject(name, &[("FILCH_SEEDS", "200")]);
    assert!(!passed && !text.contains("not repeatable"), "{text}");
    let command = text
        .split("To replay it: ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    assert!(command.ends_with(name), "{command}");
    let vars = Vec::from_iter(command.split(' ').filter_map(|word| word.split_once('=')));
    let (passed, replay) = run_subject(name, &vars);
    assert!(!passed);
    assert_contains(&replay, "out of order");
    assert_contains(&replay, command);
}

#[test]
fn seeds_that_cannot_be_honoured_fail_the_test() {
    for (name, seeds, cause) in [
        (
            "subject_with_an_unusual_result",
            "5",
            "cannot run under seeds",
        ),
        (
            "subject_that_assumes_an_order",
            "many",
            "FILCH_SEEDS must be a whole number",
        ),
    ] {
        let (passed, text) = run_subject(name, &[("FILCH_SEEDS", seeds)]);
        assert!(!passed);
        assert_contains(text, cause);
    }
}
