//! The programs that are measured. Each checks its result, and panics if that is wrong.
//!
//! Starting and stopping the runtime is outside the measured time. There is no warm-up, so a
//! runtime pays for the memory that it touches.

pub(crate) mod aftermath;
pub(crate) mod children;
pub(crate) mod delay;
pub(crate) mod driver;
pub(crate) mod files;
pub(crate) mod footprint;
pub(crate) mod scheduler;
pub(crate) mod scope;
pub(crate) mod seeing;
pub(crate) mod service;
pub(crate) mod sim;
pub(crate) mod sync;

use std::pin::Pin;
use std::task::{Context, Poll};

use anyhow::{Context as _, Result};

use crate::meter::Sample;
use crate::runtime::{Kind, Runtime};

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    /// What the figure of its samples counts.
    pub(crate) unit: &'static str,
    /// The number that `--scale` multiplies. Each workload says what it stands for.
    pub(crate) size: usize,
    pub(crate) runs: Runs,
}

/// A workload's code for each runtime that has it in this build.
type Runs = &'static [(Kind, fn(Setup) -> Sample)];

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) workers: usize,
    pub(crate) size: usize,
    pub(crate) on_stall: bool,
}

impl Workload {
    const fn new(name: &'static str, unit: &'static str, size: usize, runs: Runs) -> Workload {
        Workload {
            name,
            unit,
            size,
            runs,
        }
    }

    pub(crate) fn named(name: &str) -> Result<&'static Workload> {
        let all = [
            scheduler::ALL,
            scheduler::BASELINE,
            footprint::ALL,
            footprint::GROWTH,
            footprint::SCALE,
            children::SCALE,
            driver::ALL,
            files::ALL,
            delay::ALL,
            service::BURST,
            service::LIGHT,
            aftermath::ALL,
            scope::ALL,
            seeing::ALL,
            sim::ALL,
            sync::ALL,
        ];
        let mut all = all.into_iter().flatten();
        let names: Vec<_> = all.clone().map(|workload| workload.name).collect();
        all.find(|workload| workload.name == name).with_context(|| {
            format!(
                "no workload is called {name}; there are {}",
                names.join(", ")
            )
        })
    }

    pub(crate) fn size_at(&self, scale: f64) -> usize {
        ((self.size as f64 * scale).round() as usize).max(1)
    }
}

/// The [`Runs`] of a function that is generic over the runtime.
macro_rules! on_each {
    ($(#[$if_filch_can:meta])? $run:ident) => {
        &[
            $(#[$if_filch_can])?
            ($crate::runtime::Kind::Filch, $run::<$crate::runtime::Filch>),
            #[cfg(feature = "peers")]
            ($crate::runtime::Kind::Tokio, $run::<$crate::runtime::Tokio>),
            #[cfg(feature = "peers")]
            ($crate::runtime::Kind::Smol, $run::<$crate::runtime::Smol>),
        ]
    };
}

/// The same for a function that needs a driver.
macro_rules! on_each_driven {
    ($run:ident) => {
        $crate::workload::on_each!(
            #[cfg(feature = "full")]
            $run
        )
    };
}

use {on_each, on_each_driven};

/// Spawns `task(0)` to `task(count - 1)`, then awaits each and adds up their outputs.
async fn sum_of_tasks<R: Runtime, F>(count: usize, task: impl FnMut(usize) -> F) -> usize
where
    F: Future<Output = usize> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(task).map(R::spawn).collect();
    let mut sum = 0;
    for task in tasks {
        sum += task.await;
    }
    sum
}

/// Times `root` on a worker. It must come back with the number of operations that it completed.
fn time_counted<R: Runtime>(
    runtime: &R,
    operations: usize,
    root: impl Future<Output = usize> + Send + 'static,
) -> Sample {
    Sample::time(operations, || assert_eq!(runtime.run(root), operations))
}

/// Wakes itself and returns `Pending`, once.
#[derive(Default)]
struct YieldOnce {
    yielded: bool,
}

impl Future for YieldOnce {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.yielded {
            return Poll::Ready(());
        }
        self.yielded = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
