//! A thread with no runtime uses the default one, which starts on first need.

use std::thread;

use filch::runtime::Handle;

use super::assert_panics;
use crate::support::{in_child_process, runtime};

#[test]
#[cfg(target_os = "linux")]
fn it_starts_on_first_need_and_only_once() {
    in_child_process(&[("FILCH_WORKER_THREADS", "3")], || {
        let before = super::thread_count();
        filch::block_on(filch::task::yield_now());
        assert!(Handle::try_current().is_err());
        assert_eq!(super::thread_count(), before);

        let racers = [(); 8].map(|()| thread::spawn(|| filch::spawn(async {}).join().unwrap()));
        racers.into_iter().for_each(|racer| racer.join().unwrap());
        // Three workers and the sentinel.
        crate::support::eventually(|| super::thread_count() == before + 4);
        assert_eq!(Handle::current().metrics().spawned_tasks_count(), 8);
        assert!(Handle::try_current().is_err());
    });
}

#[test]
fn a_failed_start_panics_with_the_cause_each_time() {
    in_child_process(&[("FILCH_WORKER_THREADS", "many")], || {
        assert_panics("FILCH_WORKER_THREADS", || filch::spawn(async {}));
        assert_panics("FILCH_WORKER_THREADS", Handle::current);
        assert_eq!(
            runtime(1)
                .block_on(async { filch::spawn(async { 7 }).await })
                .unwrap(),
            7
        );
    });
}

#[test]
fn entering_nests_and_unwinds() {
    let current = || {
        Handle::try_current()
            .ok()
            .map(|handle| handle.metrics().num_workers())
    };
    let (one, two) = (runtime(1), runtime(2));
    let entered = one.enter();
    assert_eq!(two.block_on(async { current() }), Some(2));
    assert_panics("planted", || {
        two.block_on(async { super::throw("planted") })
    });
    assert_eq!(current(), Some(1));
    assert_eq!(thread::spawn(current).join().unwrap(), None);
    drop(entered);
    assert_eq!(current(), None);

    // Inside a task, the entered runtime wins over the worker's own.
    let other = two.handle().clone();
    let task = one.spawn(async move {
        let _entered = other.enter();
        Some(filch::spawn(async move { current() }))
    });
    assert_eq!(task.join().unwrap().unwrap().join().unwrap(), Some(2));
}
