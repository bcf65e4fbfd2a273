//! Memory follows the live tasks, and threads do not follow them at all.
//!
//! The allocator counts for the whole process, so each test runs in a child.

use std::alloc::{GlobalAlloc, Layout, System};
use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use filch::runtime::{Handle, LocalRuntime};
use filch::sync::Semaphore;
use filch::task::{self, yield_now};

use super::receive;
use crate::support::{eventually, in_child_process, runtime};

const MIB: usize = 1 << 20;

#[test]
fn a_stream_of_spawns_on_one_worker_keeps_memory_flat() {
    fn link(left: u32, peak: usize, report: mpsc::Sender<usize>, trivial_first: bool) {
        let peak = peak.max(live_bytes());
        if left == 0 {
            return report.send(peak).unwrap();
        }
        trivial_first.then(|| filch::spawn(async {}));
        filch::spawn(async move { link(left - 1, peak, report, trivial_first) });
        (!trivial_first).then(|| filch::spawn(async {}));
    }
    in_child_process(&[], || {
        for trivial_first in [true, false] {
            let runtime = runtime(1);
            let (before, (report, peak)) = (live_bytes(), mpsc::channel());
            runtime.spawn(async move { link(100_000, 0, report, trivial_first) });
            let grown = receive(&peak).saturating_sub(before);
            assert!(grown < MIB, "{grown} bytes");
        }
    });
}

/// Has `tasks` tasks queued at once, then suspended at once, then ends them.
async fn burst(tasks: u32) {
    #[cfg(target_os = "linux")]
    let threads = super::thread_count();
    let before = live_bytes();
    let gate = Arc::new(Semaphore::new(0));
    let waiter = |gate: Arc<Semaphore>| filch::spawn(async move { gate.acquire().await.is_err() });
    let handles = Vec::from_iter((0..tasks).map(|_| waiter(gate.clone())));
    let metrics = Handle::current().metrics();
    while metrics.global_queue_depth() > 0 {
        yield_now().await;
    }
    yield_now().await;
    assert!(live_bytes() > before + 32 * tasks as usize);
    #[cfg(target_os = "linux")]
    assert_eq!(super::thread_count(), threads);
    gate.close();
    for handle in handles {
        assert!(handle.await.unwrap());
    }
}

#[test]
fn queues_and_registries_shrink_after_a_burst_of_a_million_tasks() {
    in_child_process(&[], || {
        let runtime = runtime(2);
        let before = live_bytes();
        runtime.spawn(burst(1_000_000)).join().unwrap();
        settles_below(before + MIB);
    });
}

#[test]
fn the_injector_shrinks_after_a_burst_from_outside() {
    in_child_process(&[], || {
        let runtime = runtime(2);
        let before = live_bytes();
        runtime.block_on(burst(200_000));
        settles_below(before + MIB);
    });
}

#[test]
fn memory_is_given_back_when_handles_outlive_the_work() {
    in_child_process(&[], || {
        let runtime = runtime(2);
        let before = live_bytes();
        let handles = Vec::from_iter((0..100_000).map(|_| runtime.spawn(async {})));
        eventually(|| runtime.metrics().num_alive_tasks() == 0);
        // Long enough for the runtime to go quiet.
        std::thread::sleep(std::time::Duration::from_millis(200));
        drop(handles);
        settles_below(before + MIB);
    });
}

/// The last few tasks need a new page, but are too little work for the worker to trim again.
#[test]
fn memory_is_given_back_when_a_trickle_of_tasks_follows_the_last_trim() {
    in_child_process(&[], || {
        let runtime = runtime(1);
        let (before, mut handles) = (live_bytes(), Vec::new());
        for count in [30_000, 250] {
            let task = |ballast| runtime.spawn(async move { _ = std::hint::black_box(ballast) });
            handles.extend(std::iter::repeat_n([0_u8; 160], count).map(task));
            eventually(|| runtime.metrics().num_alive_tasks() == 0);
            // Long enough for the runtime to go quiet.
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        drop(handles);
        settles_below(before + MIB);
    });
}

#[test]
fn a_local_runtime_shrinks_after_a_burst() {
    in_child_process(&[], || {
        let runtime = LocalRuntime::new().unwrap();
        let before = live_bytes();
        runtime.block_on(async {
            burst(150_000).await;
            task::spawn_blocking(move || settles_below(before + MIB))
                .await
                .unwrap();
        });
    });
}

#[test]
fn runtimes_that_come_and_go_leave_nothing_behind() {
    fn use_a_runtime() {
        let runtime = runtime(2);
        let waiting = runtime.spawn(pending::<()>());
        let work = runtime.spawn(async {
            task::Builder::new()
                .name(String::from("named"))
                .spawn(pending::<()>());
            filch::spawn(filch::time::sleep(std::time::Duration::from_secs(3600)));
            task::spawn_blocking(|| ()).join()
        });
        work.join().unwrap().unwrap();
        drop((runtime, waiting));
        assert!(filch::sim::run(0, async { filch::spawn(pending::<()>()).await }).is_err());
    }
    in_child_process(&[], || {
        (0..20).for_each(|_| use_a_runtime());
        let before = live_bytes();
        (0..500).for_each(|_| use_a_runtime());
        settles_below(before + MIB / 4);
    });
}

fn settles_below(limit: usize) {
    let _report = crate::support::on_drop(|| eprintln!("{} bytes, limit {limit}", live_bytes()));
    eventually(|| live_bytes() < limit);
}

/// The bytes that the process has allocated and not freed.
pub(crate) fn live_bytes() -> usize {
    ALLOCATOR.0.load(Relaxed)
}

#[global_allocator]
static ALLOCATOR: Counting = Counting(AtomicUsize::new(0));

/// Ordering: none, so that allocating hides no race from a sanitizer.
struct Counting(AtomicUsize);

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Spawns a task that holds `BYTES`, and lasts until `gate` closes or, if it survives, for ever.
fn ballasted<const BYTES: usize>(
    runtime: &Handle,
    gate: Arc<Semaphore>,
    survives: bool,
) -> task::JoinHandle<()> {
    let ballast = [0_u8; BYTES];
    runtime.spawn(async move {
        let _ = gate.acquire().await;
        if survives {
            pending::<()>().await;
        }
        std::hint::black_box(&ballast);
    })
}

type Spawn = fn(&Handle, Arc<Semaphore>, bool) -> task::JoinHandle<()>;

const EIGHT_SIZES: [Spawn; 8] = [
    ballasted::<0>,
    ballasted::<16>,
    ballasted::<32>,
    ballasted::<48>,
    ballasted::<64>,
    ballasted::<256>,
    ballasted::<512>,
    ballasted::<1024>,
];

#[test]
fn idle_threads_that_once_spawned_keep_no_memory() {
    in_child_process(&[], || {
        const THREADS: usize = 100;
        let (runtime, before) = (runtime(2), live_bytes());
        let (open, idle) = (
            Arc::new(Semaphore::new(THREADS)),
            std::sync::Barrier::new(THREADS + 1),
        );
        std::thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    for spawn in EIGHT_SIZES {
                        spawn(runtime.handle(), open.clone(), false).join().unwrap();
                    }
                    (idle.wait(), idle.wait())
                });
            }
            idle.wait();
            let _released = crate::support::on_drop(|| _ = idle.wait());
            settles_below(before + MIB / 2);
        });
    });
}

#[test]
fn handles_dropped_in_random_order_by_one_thread_leave_nothing() {
    in_child_process(&[], || {
        let (runtime, before) = (runtime(2), live_bytes());
        let mut handles = Vec::from_iter((0..200_000).map(|_| runtime.spawn(async {})));
        drop(runtime);
        fastrand::shuffle(&mut handles);
        drop(handles);
        settles_below(before + MIB / 4);
    });
}

#[test]
fn the_gaps_around_survivors_serve_later_bursts_of_other_sizes() {
    in_child_process(&[], || {
        const TASKS: usize = 30_000;
        let (runtime, before) = (runtime(2), live_bytes());
        for spawn in EIGHT_SIZES {
            let gate = Arc::new(Semaphore::new(0));
            let tasks =
                (0..TASKS).map(|n| (spawn(runtime.handle(), gate.clone(), n % 100 == 0), n));
            let mortals = Vec::from_iter(tasks.filter(|(_, n)| n % 100 != 0));
            gate.close();
            mortals
                .into_iter()
                .for_each(|(task, _)| task.join().unwrap());
        }
        // One burst of the largest small tasks, and the survivors.
        settles_below(before + TASKS * 256 + 2 * MIB);
    });
}
