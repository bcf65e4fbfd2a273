//! `FILCH_SEEDS` runs ordinary tests in the simulator. Those named `subject` are run by the others.

use std::collections::HashSet;
use std::process::{Command, ExitCode, Termination};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use filch::runtime::Handle;
use filch::sim::is_simulated;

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
    let (process, thread) = (std::process::id(), std::thread::current().id());
    eprintln!("ran on {workers}: {process} {thread:?}");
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
    for text in [text, replay] {
        // Once where it happened, and once for the report.
        assert_eq!(text.matches("panicked at").count(), 2, "{text}");
    }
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

#[filch::test]
async fn subject_with_a_static() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    assert_eq!(RUNS.fetch_add(1, SeqCst), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn statics_start_afresh_under_each_seed() {
    let (passed, text) = run_subject("subject_with_a_static", &[("FILCH_SEEDS", "5")]);
    assert!(passed, "{text}");
}

#[cfg(target_os = "linux")]
#[filch::test]
async fn subject_that_aborts() {
    if is_simulated() {
        // SAFETY: it needs nothing. `exit` would run a sanitizer's check for leaks, which changes the status.
        unsafe { libc::_exit(3) };
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_seed_whose_process_ends_is_named() {
    let (passed, text) = run_subject("subject_that_aborts", &[("FILCH_SEEDS", "5")]);
    assert!(!passed);
    assert_contains(text, "seed 0: its process ended with exit status: 3");
}

#[filch::test]
async fn subject_that_no_seed_decides() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let nanos = std::process::id() + RUNS.fetch_add(1, SeqCst);
    filch::time::sleep(filch::time::Duration::new(0, nanos)).await;
}

#[test]
fn running_seeds_twice_fails_a_test_whose_runs_differ() {
    let (once, twice) = (("FILCH_SEEDS", "3"), ("FILCH_SEEDS_TWICE", " On "));
    assert!(run_subject("subject_that_no_seed_decides", &[once]).0);
    assert!(run_subject("subject_that_tells_where_it_runs", &[once, twice]).0);
    let (passed, text) = run_subject("subject_that_no_seed_decides", &[once, twice]);
    assert!(!passed);
    assert_contains(text, "it passed, but is not repeatable");
}

#[test]
fn skipped_tests_run_as_usual() {
    let seeds = ("FILCH_SEEDS", "200");
    for name in [
        "subject_that_assumes_an_order",
        "subject_with_an_unusual_result",
    ] {
        assert!(run_subject(name, &[seeds, ("FILCH_SEEDS_SKIP", "unusual, an_order ")]).0);
        assert!(!run_subject(name, &[seeds, ("FILCH_SEEDS_SKIP", "other,,")]).0);
    }
}

#[filch::test]
#[should_panic]
async fn subject_that_should_panic() {
    if std::env::var_os("DEADLOCK").is_some() {
        std::future::pending::<()>().await;
    }
    panic!("planted");
}

#[test]
fn should_panic_accepts_only_the_tests_own_panic() {
    let (name, seeds) = ("subject_that_should_panic", ("FILCH_SEEDS", "3"));
    assert!(run_subject(name, &[seeds]).0);
    let (passed, text) = run_subject(name, &[seeds, ("DEADLOCK", "1")]);
    assert!(!passed);
    assert_contains(text, "deadlock");
}

#[filch::test]
async fn subject_that_keeps_its_thread() {
    while is_simulated() {
        std::hint::spin_loop();
    }
}

#[test]
fn a_test_that_keeps_its_thread_is_reported_with_its_seed() {
    for (seeds, seed) in [(("FILCH_SEEDS", "3"), 0), (("FILCH_SEED", "7"), 7)] {
        let vars = [("FILCH_SEEDS", "1"), seeds, ("FILCH_SEEDS_TIMEOUT", "1")];
        let (passed, text) = run_subject("subject_that_keeps_its_thread", &vars);
        assert!(!passed);
        assert_contains(
            text,
            &format!("seed {seed}: the main future has kept its thread for 1 s"),
        );
    }
}
