//! Child processes, and signals that this process sends to itself.

use std::process::Stdio;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, raise};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::Place::{CurrentThread, Task};
use super::io::{MIB, bulk};
use super::{Rows, sum_of_tasks};
use crate::sample::{Sample, Stopwatch};

pub(super) fn add(rows: &mut Rows) {
    rows.area = "process";
    rows.add("output", &[Task, CurrentThread], || output(1, 40));
    rows.add("output_16_at_once", &[Task], || output(16, 5));
    rows.add("bulk_through_a_child", &[Task], bulk_through_a_child);
    rows.add("signals", &[Task, CurrentThread], || signals(6_000));
}

/// Each of `tasks` runs `count` children, one after another.
async fn output(tasks: u64, count: u64) -> Result<Sample> {
    let watch = Stopwatch::start();
    let task = |_| async move {
        for _ in 0..count {
            assert_eq!(
                Command::new("echo").arg("hello").output().await?.stdout,
                b"hello\n"
            );
        }
        Ok(1)
    };
    assert_eq!(sum_of_tasks(tasks, task).await?, tasks);
    Ok(watch.stop())
}

async fn bulk_through_a_child() -> Result<Sample> {
    let mut cat = Command::new("cat");
    let mut child = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = (child.stdin.take().zip(child.stdout.take())).context("no pipes")?;
    let sample = bulk(input, output, 48 * MIB).await?;
    assert!(child.wait().await?.success());
    Ok(sample)
}

/// Each signal is raised while the listener waits.
async fn signals(count: u64) -> Result<Sample> {
    let (mut stream, watch) = (signal(SignalKind::user_defined1())?, Stopwatch::start());
    for _ in 0..count {
        let (heard, raised) = tokio::join!(biased; stream.recv(), async { raise(Signal::SIGUSR1) });
        assert_eq!((heard, raised), (Some(()), Ok(())));
    }
    Ok(watch.stop())
}
