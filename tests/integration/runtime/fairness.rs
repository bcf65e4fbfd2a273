//! A blocked worker strands nothing, and no task starves.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::task::Poll;
use std::time::Duration;

use filch::sync::{mpsc::unbounded_channel, oneshot};
use filch::task::{JoinHandle, yield_now};

use super::{hold_worker, on_each_runtime, on_pool, receive};
use crate::support::{eventually, finishes, runtime};

/// Ways to keep a worker busy for ever without blocking it. Each counts its turns.
const HOGS: [fn(Arc<AtomicUsize>); 4] = [ping_pong, spawn_chain, self_waker, spawn_and_join];

#[test]
fn a_task_spawned_or_woken_by_one_that_then_blocks_runs() {
    for others in ["idle", "long idle", "busy"] {
        for (wakes, hog) in [false, true].into_iter().cycle().zip(HOGS.repeat(3)) {
            let runtime = runtime(2);
            let (ran, has_run) = mpsc::channel();
            let (wake, woken) = oneshot::channel::<()>();
            let other = async move {
                let _ = woken.await;
                ran.send(()).unwrap();
            };
            let mut other = Some(other);
            if wakes {
                runtime.spawn(other.take().unwrap());
            }
            match others {
                // Long enough for every worker to stop looking around.
                "long idle" => std::thread::sleep(Duration::from_millis(120)),
                "busy" => drop(runtime.spawn(async move { hog(Arc::default()) })),
                _ => {}
            }
            let blocker = runtime.spawn(async move {
                drop(wake);
                other.map(filch::spawn);
                receive(&has_run);
            });
            blocker.join().unwrap();
        }
    }
}

#[test]
fn the_whole_queue_of_a_blocked_worker_is_taken_over_by_a_busy_one() {
    for hog in HOGS {
        on_pool(2, async move {
            hog(Arc::default());
            let (ran, has_run) = mpsc::channel();
            for ran in vec![ran; 1000] {
                filch::spawn(async move { ran.send(()) });
            }
            (0..1000).for_each(|_| receive(&has_run));
        });
    }
}

#[test]
fn every_worker_is_woken_when_there_is_a_task_for_each() {
    for workers in [2, 3, 8] {
        on_pool(workers, async move {
            for _ in 0..50 {
                let meeting = Arc::new(Barrier::new(workers));
                let meet = |meeting: Arc<Barrier>| filch::spawn(async move { meeting.wait() });
                for task in Vec::from_iter(vec![meeting; workers].into_iter().map(meet)) {
                    task.await.unwrap();
                }
            }
        });
    }
}

#[test]
fn ready_injected_and_sleeping_tasks_get_turns_beside_a_hog() {
    for hog in HOGS {
        finishes(move || {
            let runtime = runtime(1);
            let turns = Arc::new(AtomicUsize::new(0));
            let counted = turns.clone();
            let ready = runtime.spawn(async move {
                hog(counted);
                for _ in 0..100 {
                    yield_now().await;
                }
            });
            ready.join().unwrap();
            runtime.spawn(async {}).join().unwrap();
            let nap = filch::time::sleep(Duration::from_millis(1));
            runtime.spawn(nap).join().unwrap();
            let so_far = turns.load(SeqCst);
            eventually(|| turns.load(SeqCst) > so_far);
        });
    }
}

#[test]
fn an_injected_task_waits_for_64_polls_at_most() {
    let runtime = runtime(1);
    let other = runtime.handle().clone();
    let waits = runtime.spawn(async move {
        let mut longest = 0;
        for warm_up in 0..100 {
            for _ in 0..warm_up * 7 {
                yield_now().await;
            }
            let ran = Arc::new(AtomicBool::new(false));
            let flag = ran.clone();
            let inject = || other.spawn(async move { flag.store(true, SeqCst) });
            std::thread::scope(|scope| drop(scope.spawn(inject)));
            let mut polls = 0;
            while !ran.load(SeqCst) {
                polls += 1;
                yield_now().await;
            }
            longest = longest.max(polls);
        }
        longest
    });
    let longest = waits.join().unwrap();
    assert!(longest <= 64, "it waited for {longest} polls");
}

#[test]
fn one_worker_serves_tasks_oldest_first_apart_from_the_next_slot() {
    fn spawn_numbered(log: &Arc<Mutex<Vec<usize>>>) -> Vec<JoinHandle<()>> {
        let numbered = vec![log.clone(); 2000].into_iter().enumerate();
        let spawn = |(n, log): (_, Arc<Mutex<Vec<_>>>)| {
            filch::spawn(async move { log.lock().unwrap().push(n) })
        };
        numbered.map(spawn).collect()
    }
    for from_outside in [true, false] {
        let runtime = runtime(1);
        let log = Arc::new(Mutex::new(Vec::new()));
        let tasks = if from_outside {
            let (_held, _entered) = (hold_worker(runtime.handle()), runtime.enter());
            spawn_numbered(&log)
        } else {
            let log = log.clone();
            let spawner = runtime.spawn(async move { spawn_numbered(&log) });
            spawner.join().unwrap()
        };
        tasks.into_iter().for_each(|task| task.join().unwrap());
        let mut order = log.lock().unwrap().clone();
        order.retain(|&n| n != 1999);
        assert!(order.is_sorted(), "from outside: {from_outside}: {order:?}");
    }
}

#[test]
fn yield_now_goes_behind_the_other_ready_tasks() {
    on_pool(1, async {
        let tasks = [(); 10].map(|()| filch::spawn(async {}));
        yield_now().await;
        assert!(tasks.iter().all(JoinHandle::is_finished));
    });
}

#[test]
fn a_tree_of_spawns_adds_up() {
    fn leaves(depth: u32) -> JoinHandle<u64> {
        filch::spawn(async move {
            if depth == 0 {
                return 1;
            }
            let (left, right) = (leaves(depth - 1), leaves(depth - 1));
            left.await.unwrap() + right.await.unwrap()
        })
    }
    on_each_runtime(|| async { assert_eq!(leaves(14).await.unwrap(), 1 << 14) });
}

fn ping_pong(turns: Arc<AtomicUsize>) {
    let ((to_a, for_a), (to_b, for_b)) = (unbounded_channel(), unbounded_channel());
    to_a.send(()).unwrap();
    for (mut inbox, outbox) in [(for_a, to_b), (for_b, to_a)] {
        let turns = turns.clone();
        filch::spawn(async move {
            while inbox.recv().await.is_some() && outbox.send(()).is_ok() {
                turns.fetch_add(1, SeqCst);
            }
        });
    }
}

fn spawn_chain(turns: Arc<AtomicUsize>) {
    turns.fetch_add(1, SeqCst);
    filch::spawn(async { spawn_chain(turns) });
}

fn self_waker(turns: Arc<AtomicUsize>) {
    filch::spawn(poll_fn(move |cx| {
        turns.fetch_add(1, SeqCst);
        cx.waker().wake_by_ref();
        Poll::<()>::Pending
    }));
}

fn spawn_and_join(turns: Arc<AtomicUsize>) {
    filch::spawn(async move {
        while filch::spawn(async {}).await.is_ok() {
            turns.fetch_add(1, SeqCst);
        }
    });
}
