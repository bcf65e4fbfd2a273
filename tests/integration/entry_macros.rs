//! `#[filch::main]` and `#[filch::test]` run the body on the runtime that their options describe.
#![forbid(unsafe_code)]

use std::num::ParseIntError;
use std::panic::catch_unwind;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use filch::runtime::Handle;
use filch::task::spawn_local;

use crate::support::{Drops, in_child_process};

async fn tasks_run_on_this_thread() -> bool {
    filch::spawn(async { thread::current().id() })
        .await
        .unwrap()
        == thread::current().id()
}

#[filch::test]
async fn a_test_runs_on_one_thread() {
    assert!(tasks_run_on_this_thread().await);
}

#[filch::test(flavor = "local")]
async fn a_test_can_ask_for_a_local_runtime() {
    assert!(tasks_run_on_this_thread().await);
    assert_eq!(*spawn_local(async { Rc::new(7) }).await.unwrap(), 7);
}

#[filch::test(flavor = "multi_thread", worker_threads = 3)]
async fn a_test_can_ask_for_a_pool() {
    assert!(!tasks_run_on_this_thread().await);
    assert_eq!(Handle::current().metrics().num_workers(), 3);
}

#[test]
fn main_uses_a_pool_unless_told_otherwise() {
    #[filch::main]
    async fn by_default() -> bool {
        tasks_run_on_this_thread().await
    }
    #[filch::main(flavor = "current_thread")]
    async fn current_thread() -> bool {
        tasks_run_on_this_thread().await
    }
    #[filch::main(flavor = " local ")]
    async fn local() -> bool {
        spawn_local(tasks_run_on_this_thread()).await.unwrap()
    }
    assert_eq!(
        [by_default(), current_thread(), local()],
        [false, true, true]
    );
}

#[test]
fn any_signature_is_kept() {
    struct Parser(&'static str);
    impl Parser {
        #[filch::main(flavor = "local")]
        async fn add<T: Into<u32>>(&self, mut more: u32, last: T) -> Result<u32, ParseIntError> {
            #![allow(unused_variables)]
            let unused = ();
            more += last.into();
            Ok(self.0.parse::<u32>()? + more)
        }
    }
    #[filch::main(flavor = "local")]
    async fn opaque() -> impl ToString {
        5
    }
    #[filch::main(flavor = "local")]
    async fn diverges() -> ! {
        panic!("as it must")
    }
    assert_eq!(Parser("1").add(2, 3_u8), Ok(6));
    assert!(Parser("one").add(2, 3_u8).is_err());
    assert_eq!(opaque().to_string(), "5");
    assert!(catch_unwind(|| diverges()).is_err());
}

#[test]
fn the_runtime_is_shut_down_on_return() {
    #[filch::main(worker_threads = 1)]
    async fn leave_a_task(drops: &Drops) {
        let token = drops.token();
        filch::spawn(async move {
            let _token = token;
            std::future::pending::<()>().await;
        });
    }
    let drops = Drops::default();
    leave_a_task(&drops);
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_failed_build_panics_with_the_cause() {
    #[filch::main]
    async fn start() {}

    in_child_process(&[("FILCH_WORKER_THREADS", "many")], || {
        let message = catch_unwind(start)
            .unwrap_err()
            .downcast::<String>()
            .unwrap();
        assert!(message.contains("FILCH_WORKER_THREADS"), "{message}");
    });
}

mod renamed {
    use ::filch as other_name;

    /// Hides the crate's usual name.
    mod filch {}

    #[other_name::test(crate = "other_name")]
    async fn the_crate_can_be_renamed() {
        other_name::task_local!(static NUMBER: u8);
        let number = other_name::select! {
            number = NUMBER.scope(1, async { NUMBER.get() }) => number,
        };
        assert_eq!(number, 1);
    }
}

#[filch::test(start_paused = true)]
async fn a_paused_clock_jumps_to_the_next_timer() {
    let (start, year) = (
        filch::time::Instant::now(),
        Duration::from_secs(365 * 86_400),
    );
    filch::time::sleep(year).await;
    assert_eq!(start.elapsed(), year);
}

#[filch::test(seeds = 20)]
async fn a_seeded_test_may_return_a_result() -> Result<(), ParseIntError> {
    assert_eq!("7".parse::<u8>()?, 7);
    Ok(())
}

#[filch::test(seeds = 20)]
#[should_panic(expected = "FILCH_SEED=19")]
async fn a_panic_on_the_last_seed_fails_the_test_and_says_how_to_replay_it() {
    let of_last_seed = std::thread::spawn(|| filch::sim::run(19, async { filch::sim::random() }));
    assert!(filch::sim::random() != of_last_seed.join().unwrap().unwrap());
}

#[filch::test(seeds = 100)]
#[should_panic(expected = "an odd number")]
async fn an_error_fails_its_seed() -> Result<(), &'static str> {
    match filch::sim::random() % 2 {
        0 => Ok(()),
        _ => Err("an odd number"),
    }
}

#[test]
fn a_return_is_coerced_as_in_a_plain_async_fn() {
    #[filch::main]
    async fn boxed(fails: bool) -> Result<Box<dyn ToString>, Box<dyn std::error::Error>> {
        if fails {
            return Err(Box::new(std::fmt::Error));
        }
        Ok(Box::new(7))
    }

    #[filch::main]
    async fn opaque(word: &str) -> impl Iterator<Item = char> {
        word.chars()
    }

    #[filch::main]
    async fn never() -> std::convert::Infallible {
        panic!("as it should")
    }

    assert!(boxed(true).is_err());
    assert_eq!(boxed(false).unwrap().to_string(), "7");
    assert_eq!(opaque("word").count(), 4);
    assert!(catch_unwind(never).is_err());
}

#[filch::test(flavor = "multi_thread", name = "api")]
async fn the_runtime_can_be_named() {
    assert_eq!(Handle::current().name(), Some("api"));
}
