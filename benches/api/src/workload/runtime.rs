//! Building runtimes, and entering them.

use std::hint::black_box;
use std::thread;

use anyhow::Result;
use tokio::runtime::{Builder, Handle, Runtime};

use super::Place::Task;
use super::{Rows, current_thread, join, pool};
use crate::sample::{Sample, Stopwatch};

pub(super) fn add(rows: &mut Rows) {
    rows.area = "runtime";
    rows.add_plain("build_bare", || {
        build(20_000, || Builder::new_current_thread().build().unwrap())
    });
    rows.add_plain("build_current_thread", || build(2_000, current_thread));
    rows.add_plain("build_pool", || build(150, pool));
    // On a second thread, as in every test.
    rows.add_plain("first_current_thread", || {
        join(thread::spawn(|| build(1, current_thread)))
    });
    rows.add_plain("first_pool", || join(thread::spawn(|| build(1, pool))));
    rows.add_plain("block_on_current_thread", || {
        block_on(300_000, &current_thread())
    });
    rows.add_plain("block_on_pool", || block_on(500_000, &pool()));
    rows.add("current_handle", &[Task], || current_handle(1_500_000));
}

/// Each runtime runs one task, and is dropped.
fn build(count: u64, make: fn() -> Runtime) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        let runtime = make();
        assert_eq!(
            runtime.block_on(runtime.spawn(async move { number }))?,
            number
        );
    }
    Ok(watch.stop())
}

fn block_on(count: u64, runtime: &Runtime) -> Result<Sample> {
    let watch = Stopwatch::start();
    for number in 0..count {
        assert_eq!(runtime.block_on(async { black_box(number) }), number);
    }
    Ok(watch.stop())
}

async fn current_handle(count: u64) -> Result<Sample> {
    let (flavor, watch) = (Handle::current().runtime_flavor(), Stopwatch::start());
    for _ in 0..count {
        let handle = Handle::current();
        let _entered = handle.enter();
        assert_eq!(handle.runtime_flavor(), flavor);
    }
    Ok(watch.stop())
}
