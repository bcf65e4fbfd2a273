//! A current-thread runtime keeps Tokio's order, and takes nothing from the process that it does not need.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use filch::runtime::{Builder, Runtime};
use filch::sync::{mpsc, oneshot};
use filch::task::{LocalSet, yield_now};

fn one_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// Starts `length` tasks that each wake the next, and returns the count of those that have been woken.
async fn start_chain(length: usize) -> Arc<AtomicUsize> {
    let (woken, (first, mut previous)) = (Arc::new(AtomicUsize::new(0)), oneshot::channel());
    for _ in 0..length {
        let (woken, (next, following)) = (woken.clone(), oneshot::channel());
        let signal = std::mem::replace(&mut previous, following);
        filch::spawn(async move {
            signal.await.unwrap();
            woken.fetch_add(1, Relaxed);
            _ = next.send(());
        });
    }
    for _ in 0..length {
        yield_now().await;
    }
    first.send(()).unwrap();
    woken
}

#[test]
fn main_resumes_when_no_task_is_ready() {
    one_thread().block_on(async {
        let woken = start_chain(10).await;
        yield_now().await;
        assert_eq!(woken.load(Relaxed), 10);

        let woken = start_chain(10).await;
        filch::spawn(async {}).await.unwrap();
        assert_eq!(woken.load(Relaxed), 10);
    });
}

#[test]
fn main_resumes_after_event_interval_polls() {
    for (setting, polls) in [(None, 61), (Some(5), 5), (Some(0), 1)] {
        let mut builder = Builder::new_current_thread();
        setting.map(|polls| builder.event_interval(polls));
        builder.build().unwrap().block_on(async {
            let woken = start_chain(100).await;
            yield_now().await;
            assert_eq!(woken.load(Relaxed), polls);
        });
    }
}

#[test]
fn a_task_from_another_thread_goes_first_every_global_queue_interval_polls() {
    let runtime = Builder::new_current_thread()
        .global_queue_interval(4)
        .build()
        .unwrap();
    let polls = Arc::new(AtomicUsize::new(0));
    let count = || {
        let polls = polls.clone();
        async move { polls.fetch_add(1, Relaxed) }
    };
    let remote = [runtime.spawn(count()), runtime.spawn(count())];
    let places = runtime.block_on(async {
        (0..20).for_each(|_| drop(filch::spawn(count())));
        futures::future::try_join_all(remote).await.unwrap()
    });
    assert_eq!(places, [3, 7]);
}

#[test]
fn main_keeps_up_with_a_thousand_busy_senders() {
    one_thread().block_on(async {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        for sender in vec![sender; 1000] {
            filch::spawn(async move {
                while sender.send(()).is_ok() {
                    yield_now().await;
                }
            });
        }
        for _ in 0..50_000 {
            receiver.recv().await.unwrap();
            assert!(receiver.len() <= 61, "{} behind", receiver.len());
        }
    });
}

#[test]
fn the_destructors_of_tasks_may_block_while_the_runtime_is_dropped() {
    let (runtime, (sender, mut receiver)) = (one_thread(), mpsc::channel(2));
    let guard = crate::support::on_drop(move || {
        sender.blocking_send(1).unwrap();
        let job = filch::task::spawn_blocking(|| 2);
        sender
            .blocking_send(one_thread().block_on(job).unwrap())
            .unwrap();
    });
    runtime.spawn(async move { (std::future::pending::<()>().await, guard).0 });
    runtime.block_on(yield_now());
    drop(runtime);
    assert_eq!([receiver.try_recv(), receiver.try_recv()], [Ok(1), Ok(2)]);
}

#[test]
fn a_dump_has_the_tasks_of_each_of_many_live_local_sets_and_of_no_dropped_one() {
    let runtime = one_thread();
    let mut sets = Vec::new();
    for index in 0..30_000 {
        let set = LocalSet::new();
        set.spawn_local(std::future::pending::<()>());
        set.block_on(&runtime, yield_now());
        sets.extend((index % 3 > 0).then_some(set));
    }
    assert_eq!(runtime.dump().tasks().len(), 20_000);
}

#[cfg(target_os = "linux")]
#[test]
fn runtimes_have_no_descriptor_until_a_socket_needs_one() {
    crate::support::in_child_process(&[], || {
        let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let before = descriptors();
        let build = |index| match index % 10 {
            0 => Builder::new_multi_thread()
                .worker_threads(2)
                .build()
                .unwrap(),
            _ => one_thread(),
        };
        let runtimes = Vec::from_iter((0..300).map(build));
        for runtime in &runtimes {
            runtime.block_on(filch::time::sleep(std::time::Duration::from_micros(10)));
        }
        assert_eq!(descriptors(), before);

        // The workers of the first are asleep by now, and not in an epoll.
        for runtime in &runtimes[..2] {
            runtime.block_on(async {
                let (near, far) = filch::net::UnixDatagram::pair().unwrap();
                let answer = filch::spawn(async move { far.recv(&mut [0; 8]).await.unwrap() });
                filch::time::sleep(std::time::Duration::from_millis(2)).await;
                near.send(b"ping").await.unwrap();
                assert_eq!(answer.await.unwrap(), 4);
            });
        }
    });
}
