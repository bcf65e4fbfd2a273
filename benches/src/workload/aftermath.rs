//! The memory that stays resident once the work is over.

use std::hint::black_box;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use super::{Setup, Workload, on_each};
use crate::meter::{Sample, resident_bytes};
use crate::runtime::{Channels, Gate, Runtime};

pub(crate) const ALL: &[Workload] = &[
    Workload::new("survivors_10k", "MiB", 10_000, on_each!(survivors)),
    Workload::new("survivors_100k", "MiB", 100_000, on_each!(survivors)),
    Workload::new(
        "small_survivors_10k",
        "MiB",
        10_000,
        on_each!(small_survivors),
    ),
    Workload::new(
        "small_survivors_100k",
        "MiB",
        100_000,
        on_each!(small_survivors),
    ),
    Workload::new("idle_threads_50", "MiB", 50, on_each!(idle_threads)),
    Workload::new("idle_threads_500", "MiB", 500, on_each!(idle_threads)),
];

/// Calls a function with each of these numbers as its const argument.
macro_rules! each_size {
    ($function:ident::<$runtime:ty, [$($bytes:literal),*]> $arguments:tt) => {
        $($function::<$runtime, $bytes> $arguments;)*
    };
}

/// Eight bursts of `size` tasks, each of another size. One task in a hundred lives on.
fn survivors<R: Runtime>(setup: Setup) -> Sample {
    let runtime = R::start(setup);
    added_mebibytes(|| {
        each_size!(burst::<R, [16, 64, 128, 192, 256, 384, 512, 768]>(&runtime, setup.size, 100));
    })
}

/// The same with small tasks, of which one in ten lives on.
fn small_survivors<R: Runtime>(setup: Setup) -> Sample {
    let runtime = R::start(setup);
    added_mebibytes(|| {
        each_size!(burst::<R, [56, 0, 40, 8, 32, 16, 48, 24]>(&runtime, setup.size, 10));
    })
}

/// `size` plain threads each spawn and join tasks of eight sizes, and then stay idle.
fn idle_threads<R: Runtime + Send + Sync>(setup: Setup) -> Sample {
    fn spawn_and_join<R: Runtime, const BYTES: usize>(runtime: &R) {
        let ballast = [1_u8; BYTES];
        assert_eq!(runtime.run(async move { black_box(ballast).len() }), BYTES);
    }
    let runtime = Arc::new(R::start(setup));
    added_mebibytes(|| {
        let all_idle = Arc::new(Barrier::new(setup.size + 1));
        for (runtime, all_idle) in vec![(runtime.clone(), all_idle.clone()); setup.size] {
            thread::spawn(move || {
                each_size!(spawn_and_join::<R, [8, 32, 64, 96, 128, 256, 512, 1024]>(&*runtime));
                all_idle.wait();
                thread::sleep(Duration::MAX);
            });
        }
        all_idle.wait();
    })
}

/// Has `tasks` tasks that hold `BYTES` alive at once, and ends all but one in `one_in`.
fn burst<R: Runtime, const BYTES: usize>(runtime: &R, tasks: usize, one_in: usize) {
    runtime.run(async move {
        let gate = Arc::new(<R::Channels as Channels>::Gate::shut());
        let mut mortals = Vec::new();
        for (number, gate) in vec![gate.clone(); tasks].into_iter().enumerate() {
            let (ballast, survives) = ([1_u8; BYTES], number % one_in == 0);
            let task = async move {
                gate.wait().await;
                if survives {
                    std::future::pending::<()>().await;
                }
                black_box(&ballast);
            };
            match survives {
                true => R::detach(task),
                false => mortals.push(R::spawn(task)),
            }
        }
        gate.open();
        for task in mortals {
            task.await;
        }
    });
}

/// The resident memory that `work` has added, after a rest.
fn added_mebibytes(work: impl FnOnce()) -> Sample {
    let before = resident_bytes();
    Sample::observe(1, || {
        work();
        thread::sleep(Duration::from_millis(120));
        (resident_bytes() - before) / f64::from(1 << 20)
    })
}
