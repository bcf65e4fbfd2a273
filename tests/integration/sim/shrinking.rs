//! A failure is cut down to the faults, delays and switches that it needs.

use std::sync::Arc;

use filch::net::TcpStream;
use filch::sim::{self, Failure, net};
use filch::sync::Mutex;
use filch::task::yield_now;
use filch::time::sleep;

use super::{MILLISECOND, echo_server, round_trip};
use crate::runtime::{assert_contains, assert_panics};
use crate::support::in_child_process;

fn steps(failure: &Failure) -> Vec<String> {
    let text = failure.to_string();
    let listed = text
        .lines()
        .skip_while(|line| !line.starts_with("It takes"));
    let steps = listed.skip(1).take_while(|line| line.starts_with("  "));
    steps.map(str::to_owned).collect()
}

/// Traffic and faults that have nothing to do with a test's bug.
async fn noise() {
    let (host, bystander) = (echo_server("echo").await, echo_server("bystander").await);
    filch::spawn(async move {
        let mut stream = TcpStream::connect("echo:7").await.unwrap();
        for _ in 0..5 {
            round_trip(&mut stream).await.unwrap();
            bystander.restart();
            net::partition(&host, &bystander);
            yield_now().await;
        }
    });
}

#[test]
fn a_race_is_cut_down_to_its_one_switch_with_its_line() {
    let line = line!() + 7;
    let failure = sim::explore(0..200, || async {
        noise().await;
        let counter = Arc::new(Mutex::new(0));
        let tasks = [counter.clone(), counter.clone()].map(|counter| {
            filch::spawn(async move {
                let seen = *counter.lock().await;
                *counter.lock().await = seen + 1;
            })
        });
        futures::future::join_all(tasks).await;
        sleep(10 * MILLISECOND).await;
        assert!(*counter.lock().await == 2, "an update was lost");
    });
    let failure = failure.unwrap_err();
    let steps = steps(&failure);
    assert!(matches!(steps.len(), 1 | 2), "{failure}");
    assert_contains(steps.concat(), "yields though it need not wait");
    // The line comes from a backtrace, which has none under wine.
    if cfg!(target_os = "linux") {
        assert_contains(steps.concat(), &format!("shrinking.rs:{line}:"));
    }
}

#[test]
fn of_many_faults_the_one_that_matters_remains() {
    let line = line!() + 5;
    let failure = sim::explore(0..1, || async {
        noise().await;
        let server = echo_server("server").await;
        let mut stream = TcpStream::connect("server:7").await.unwrap();
        server.restart();
        sleep(10 * MILLISECOND).await;
        assert!(round_trip(&mut stream).await.is_ok());
    });
    let failure = failure.unwrap_err();
    assert_eq!(steps(&failure).len(), 1, "{failure}");
    assert_contains(
        &failure,
        &format!("1. server crashes and restarts, at {}:{line}:", file!()),
    );
}

#[test]
fn a_test_that_checks_the_effect_of_a_fault_keeps_it() {
    let failure = sim::explore(0..1, || async {
        let server = echo_server("server").await;
        server.restart();
        sleep(MILLISECOND).await;
        assert!(TcpStream::connect("server:7").await.is_err());
    });
    assert_contains(failure.unwrap_err(), "1. server crashes and restarts");
}

#[test]
fn given_steps_are_run_once_and_no_others_are_taken() {
    in_child_process(&[("FILCH_SEED", "5"), ("FILCH_STEPS", " None ")], || {
        let mut runs = 0;
        let failure = sim::explore(0..10, || {
            runs += 1;
            async {
                echo_server("server").await.crash();
                TcpStream::connect("server:7").await.unwrap();
                panic!("it is still up");
            }
        });
        assert_contains(failure.unwrap_err(), "it is still up");
        assert_eq!(runs, 1);
    });
}

#[test]
fn steps_that_make_no_sense_are_refused() {
    in_child_process(&[("FILCH_SEED", "5"), ("FILCH_STEPS", "o1.2")], || {
        assert_panics("FILCH_STEPS must be", || sim::explore(0..1, || async {}));
    });
}

#[test]
fn after_a_crash_the_seed_chooses_between_a_reset_and_a_clean_end() {
    let end = |seed| {
        let program = async {
            let server = echo_server("server").await;
            let mut stream = TcpStream::connect("server:7").await.unwrap();
            round_trip(&mut stream).await.unwrap();
            server.crash();
            round_trip(&mut stream).await.unwrap_err().kind()
        };
        sim::run(seed, program).unwrap()
    };
    let ends = Vec::from_iter((0..30).map(end));
    assert!(
        ends.contains(&std::io::ErrorKind::ConnectionReset),
        "{ends:?}"
    );
    assert!(
        ends.contains(&std::io::ErrorKind::UnexpectedEof),
        "{ends:?}"
    );
}
