//! Signals and children take no thread, so a program that must have only one can use them.

use std::process::Stdio;
use std::time::Duration;

use filch::process::Command;
use filch::runtime::{Builder, Runtime};
use filch::signal::unix::{SignalKind, signal};
use futures::FutureExt;

use super::holdings;
use super::inheritance::{signal_this_process, with_blocked};
use super::refusals::refuse;
use crate::processes::{cat, exists};
use crate::support::{eventually, in_child_process, runtime};

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn threads() -> usize {
    holdings()[0]
}

/// Hears a signal, awaits a child and drops another. Checks the number of threads at each step.
async fn use_signals_and_children() {
    let before = threads();
    let mut hangups = signal(SignalKind::hangup()).unwrap();
    let send = async { signal_this_process(SignalKind::hangup()) };
    futures::join!(hangups.recv(), send);
    assert_eq!(threads(), before);

    let mut child = cat(false);
    let stdin = child.stdin.take();
    let (status, ()) = futures::join!(child.wait(), async { drop(stdin) });
    assert!(status.unwrap().success());

    let mut child = cat(false);
    let (id, stdin) = (child.id().unwrap(), child.stdin.take());
    drop(child);
    assert_eq!(threads(), before);
    drop(stdin);
    while exists(id) {
        filch::time::sleep(Duration::from_millis(1)).await;
    }
}

#[test]
fn a_runtime_of_one_thread_starts_no_other() {
    in_child_process(&[], || {
        one_thread().block_on(use_signals_and_children());
        refuse(libc::SYS_pidfd_open, libc::ENOSYS);
        one_thread().block_on(use_signals_and_children());
    });
}

#[test]
fn a_pool_leaves_no_thread_for_a_listener_or_a_running_child() {
    in_child_process(&[], || {
        let (before, pool) = (threads(), runtime(2));
        pool.block_on(use_signals_and_children());
        let _kept =
            pool.block_on(async { (signal(SignalKind::hangup()), cat(false).stdin.take()) });
        drop(pool);
        eventually(|| threads() == before);
    });
}

#[test]
fn children_that_an_idle_runtime_dropped_leave_no_zombies() {
    in_child_process(&[], || {
        let (idle, (input, feed)) = (one_thread(), std::io::pipe().unwrap());
        let start = |_| {
            let mut cat = Command::new("cat");
            cat.stdin(input.try_clone().unwrap()).stdout(Stdio::null());
            cat.spawn().unwrap().id().unwrap()
        };
        let ids = idle.block_on(async { Vec::from_iter((0..70).map(start)) });
        let mut bystander = std::process::Command::new("true").spawn().unwrap();
        drop(feed);
        eventually(|| !ids.iter().any(|&id| exists(id)));
        assert!(bystander.wait().unwrap().success());
    });
}

#[test]
fn a_runtime_of_one_thread_leaves_a_blocked_signal_pending() {
    with_blocked(libc::SIGTERM, || {
        let before = threads();
        one_thread().block_on(async {
            let mut requests = signal(SignalKind::terminate()).unwrap();
            signal_this_process(SignalKind::terminate());
            filch::time::sleep(Duration::from_millis(1)).await;
            assert_eq!((requests.recv().now_or_never(), threads()), (None, before));
        });
    });
}

#[test]
fn the_thread_for_a_blocked_signal_ends_with_its_listener() {
    with_blocked(libc::SIGTERM, || {
        let before = threads();
        let requests = signal(SignalKind::terminate()).unwrap();
        assert_eq!(threads(), before + 1);
        drop(requests);
        eventually(|| threads() == before);
    });
}
