//! A thread cannot be started.
//!
//! Limits on the number of threads do not bind root, so these tests leave no room for another stack.

use std::fs;
use std::panic::catch_unwind;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use filch::process::Command;
use filch::runtime::{Builder, LocalOptions};
use filch::task::block_in_place;

use super::{Limit, holdings};
use crate::processes::{cat, exists};
use crate::runtime::assert_contains;
use crate::support::{eventually, in_child_process, runtime};

/// Far more than all else that a test maps.
const STACK: u64 = 256 << 20;

fn with_large_stacks(test: impl FnOnce()) {
    let stack = STACK.to_string();
    let vars = [
        ("RUST_MIN_STACK", stack.as_str()),
        // Each further arena would map 64 MiB, and reading symbols more still.
        ("MALLOC_ARENA_MAX", "1"),
        ("RUST_BACKTRACE", "0"),
    ];
    in_child_process(&vars, test);
}

fn room_for_threads(count: u64) -> Limit {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status.split_whitespace();
    words.find(|&word| word == "VmSize:");
    let mapped = words.next().unwrap().parse::<u64>().unwrap() * 1024;
    Limit::new(libc::RLIMIT_AS, mapped + count * STACK + STACK / 2)
}

#[test]
fn a_build_that_fails_at_any_thread_leaves_nothing_behind() {
    with_large_stacks(|| {
        let before = holdings();
        let mut builder = Builder::new();
        builder.worker_threads(3).standby_threads(1);
        // Three workers and the sentinel.
        for room in 0..4 {
            let _limit = room_for_threads(room);
            assert_contains(builder.build().unwrap_err(), "could not start");
            eventually(|| holdings() == before);
        }
        let _limit = room_for_threads(4);
        let runtime = builder.build().unwrap();
        assert_eq!(runtime.spawn(async { 7 }).join().unwrap(), 7);
    });
}

#[test]
fn a_local_runtime_needs_a_thread_only_for_its_monitor() {
    with_large_stacks(|| {
        let (before, _limit) = (holdings(), room_for_threads(0));
        let monitored = Builder::new()
            .on_stall(Duration::from_secs(1), |_| {})
            .build_local(LocalOptions::default());
        assert_contains(monitored.unwrap_err(), "monitor");
        assert_eq!(holdings(), before);

        let plain = Builder::new().build_local(LocalOptions::default());
        let sleep = filch::time::sleep(Duration::from_millis(1));
        plain.unwrap().block_on(sleep);
    });
}

#[test]
fn the_default_runtime_starts_once_it_can() {
    with_large_stacks(|| {
        let limit = room_for_threads(0);
        let panic = catch_unwind(|| filch::spawn(async {})).unwrap_err();
        assert_contains(panic.downcast::<String>().unwrap(), "worker thread");
        drop(limit);
        assert_eq!(filch::spawn(async { 7 }).join().unwrap(), 7);
    });
}

#[test]
fn jobs_fail_while_the_pool_can_have_no_thread() {
    with_large_stacks(|| {
        let runtime = runtime(2);
        let limit = room_for_threads(0);
        // From both workers at once, so that a job can be queued while another's thread is failing.
        let submit = || async { filch::task::spawn_blocking(|| 7).await };
        for task in Vec::from_iter((0..500).map(|_| runtime.spawn(submit()))) {
            assert_contains(task.join().unwrap().unwrap_err(), "blocking thread");
        }
        let metadata = runtime.block_on(filch::fs::metadata("."));
        assert_contains(metadata.unwrap_err(), "thread");
        drop(limit);
        assert_eq!(runtime.block_on(submit()).unwrap(), 7);
    });
}

#[test]
fn jobs_wait_for_a_busy_thread_if_there_can_be_no_other() {
    with_large_stacks(|| {
        let runtime = runtime(1);
        let _limit = room_for_threads(1);
        let (release, released) = mpsc::channel();
        let first = runtime.spawn_blocking(move || released.recv().unwrap());
        let others = Vec::from_iter((1..20).map(|number| runtime.spawn_blocking(move || number)));
        release.send(0).unwrap();
        for (number, job) in [first].into_iter().chain(others).enumerate() {
            assert_eq!(job.join().unwrap(), number);
        }
    });
}

#[test]
fn a_write_with_no_thread_to_do_it_is_reported_or_done() {
    with_large_stacks(|| {
        let (runtime, on_disk) = (runtime(1), tempfile::NamedTempFile::new().unwrap());
        let _limit = room_for_threads(0);
        let outcome = runtime.block_on(async {
            let mut file = filch::fs::File::from_std(on_disk.reopen()?);
            file.write_all(b"precious").await?;
            file.flush().await
        });
        match outcome {
            Ok(()) => assert_eq!(fs::read(&on_disk).unwrap(), b"precious"),
            Err(error) => assert_contains(error, "thread"),
        }
    });
}

#[test]
fn a_child_needs_no_thread_to_be_awaited_or_reaped() {
    with_large_stacks(|| {
        let runtime = runtime(1);
        let run = || runtime.block_on(async { Command::new("true").status().await });
        let _limit = room_for_threads(0);
        assert!(run().unwrap().success());
        let mut dropped = runtime.block_on(async { cat(false) });
        let (id, stdin) = (dropped.id().unwrap(), dropped.stdin.take());
        drop((dropped, stdin));
        eventually(|| !exists(id));
    });
}

#[test]
fn without_a_stand_in_blocking_goes_ahead_and_waiting_is_refused() {
    with_large_stacks(|| {
        let runtime = runtime(1);
        let limit = room_for_threads(0);
        let blocks = runtime.spawn(async { block_in_place(|| 7) });
        assert_eq!(blocks.join().unwrap(), 7);

        let waits = || runtime.spawn(async { filch::spawn(async { 7 }).join() });
        assert_contains(waits().join().unwrap_err(), "stand-in thread");
        drop(limit);
        assert_eq!(waits().join().unwrap().unwrap(), 7);
    });
}

#[test]
fn a_standby_thread_comes_once_it_can() {
    with_large_stacks(|| {
        let (stall, stalls) = mpsc::channel();
        let runtime = Builder::new()
            .worker_threads(1)
            .standby_threads(1)
            // By the time of a report, the sentinel has tried to start one.
            .on_stall(Duration::from_millis(20), move |_| _ = stall.send(()))
            .build()
            .unwrap();
        let limit = room_for_threads(0);
        let meeting = Arc::new(Barrier::new(2));
        let tasks = [meeting.clone(), meeting].map(|it| runtime.spawn(async move { it.wait() }));
        stalls.recv().unwrap();
        assert!(!tasks[0].is_finished());
        drop(limit);
        for task in tasks {
            task.join().unwrap();
        }
    });
}
