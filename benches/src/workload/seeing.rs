//! What dumps, stacks and the timeline cost.

use std::future::poll_fn;
use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use filch::runtime::{Builder, Dump, Runtime, TaskState};
use futures::channel::oneshot;

use super::{Setup, Workload, YieldOnce};
use crate::meter::Sample;
use crate::runtime::Kind;

pub(crate) const ALL: &[Workload] = &[
    Workload::new(
        "timeline_yields",
        "ns more per poll",
        3_000_000,
        &[(Kind::Filch, timeline_yields)],
    ),
    Workload::new(
        "timeline_joins",
        "ns more per poll",
        3_000_000,
        &[(Kind::Filch, timeline_joins)],
    ),
    Workload::new(
        "dump",
        "ms for a million tasks",
        1_000_000,
        &[(Kind::Filch, dump)],
    ),
    Workload::new(
        "dump_with_stacks",
        "ms for 10,000 tasks",
        10_000,
        &[
            #[cfg(feature = "full")]
            (Kind::Filch, dump_with_stacks),
        ],
    ),
];

/// What `FILCH_TRACE` keeps.
const TIMELINE_BYTES: usize = 32 << 20;

/// `size` polls of a task that wakes itself.
fn timeline_yields(setup: Setup) -> Sample {
    timeline_cost(setup, async move || {
        for _ in 0..setup.size {
            YieldOnce::default().await;
        }
    })
}

/// `size` polls, each after a spawn or a wake, which is recorded too.
fn timeline_joins(setup: Setup) -> Sample {
    timeline_cost(setup, async move || {
        for _ in 0..setup.size / 2 {
            filch::spawn(async {}).await.unwrap();
        }
    })
}

fn timeline_cost<F>(setup: Setup, polls: impl FnOnce() -> F + Copy) -> Sample
where
    F: Future<Output = ()> + Send + 'static,
{
    let time = |builder: &mut Builder| {
        let runtime = start(builder, setup);
        Sample::time(setup.size, || runtime.spawn(polls()).join().unwrap()).figure
    };
    Sample::observe(setup.size, || {
        time(Builder::new().record_timeline(TIMELINE_BYTES)) - time(&mut Builder::new())
    })
}

/// The first dump of `size` tasks that each wait for a join.
fn dump(setup: Setup) -> Sample {
    time_dump(setup, Runtime::dump)
}

/// The same with stacks, and as text, for which the program's symbols are read.
#[cfg(feature = "full")]
fn dump_with_stacks(setup: Setup) -> Sample {
    time_dump(setup, |runtime| {
        let dump = runtime.dump_with_stacks(Duration::MAX);
        assert!(dump.tasks().iter().all(|task| task.stack().is_some()));
        assert!(dump.to_string().contains("seeing"));
        dump
    })
}

fn time_dump(setup: Setup, take: impl FnOnce(&Runtime) -> Dump) -> Sample {
    let runtime = start(&mut Builder::new(), setup);
    let (_never, message) = oneshot::channel::<()>();
    let mut last = runtime.spawn(wait_for(message));
    for _ in 1..setup.size {
        last = runtime.spawn(wait_for(last));
    }
    let metrics = runtime.metrics();
    let polls = || (0..setup.workers).map(|worker| metrics.worker_poll_count(worker));
    while polls().sum::<u64>() < setup.size as u64 {
        std::thread::sleep(Duration::from_millis(10));
    }
    // For the last polls to end.
    std::thread::sleep(Duration::from_millis(50));
    let mut taken = None;
    let mut sample = Sample::time(1, || taken = Some(take(&runtime)));
    let waiting = taken
        .iter()
        .flat_map(Dump::tasks)
        .filter(|task| task.state() == TaskState::Waiting);
    assert_eq!(waiting.count(), setup.size);
    sample.figure /= 1e6;
    Sample {
        worst: sample.figure,
        ..sample
    }
}

async fn wait_for(mut future: impl Future + Unpin) {
    poll_fn(|cx| poll_in_a_frame(&mut future, cx)).await;
}

/// Without debug information, a stack has only the functions that were not inlined.
#[inline(never)]
fn poll_in_a_frame(future: &mut (impl Future + Unpin), cx: &mut Context<'_>) -> Poll<()> {
    black_box(Pin::new(future).poll(cx).map(drop))
}

fn start(builder: &mut Builder, setup: Setup) -> Runtime {
    builder
        .worker_threads(setup.workers)
        .build()
        .expect("filch starts")
}
