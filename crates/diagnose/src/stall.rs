//! Reports of polls that take too long.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use filch_scheduler::{StallHook, coarse_now};

use crate::{TaskInfo, TaskKind, TaskState};

/// A poll that has outlasted the threshold of `Builder::on_stall`, which has
/// an example.
#[derive(Clone, Debug)]
pub struct Stall {
    task: TaskInfo,
    elapsed: Duration,
    worker: usize,
}

impl Stall {
    /// The task or the `block_on` being polled.
    pub fn task(&self) -> &TaskInfo {
        &self.task
    }

    /// How long the poll had lasted when it was reported, at least.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The index of the worker. Threads that stand in for workers are numbered after them. It is
    /// `usize::MAX` for the future of a `block_on` on a pool, which holds its own thread and no worker.
    pub fn worker(&self) -> usize {
        self.worker
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            task,
            elapsed,
            worker,
        } = self;
        write!(
            f,
            "{}, {} at {}, has held ",
            task.title(),
            task.kind().verb(),
            task.location()
        )?;
        match *worker {
            filch_scheduler::Stall::NO_WORKER => write!(f, "its thread for {elapsed:.1?}")?,
            worker => write!(f, "worker {worker} for {elapsed:.1?}")?,
        }
        let mut frames = task.frames(f);
        frames.try_for_each(|frame| write!(f, "\n    {frame}"))
    }
}

/// What the scheduler is given so that `report` hears of each poll that outlasts `threshold`.
pub fn hook(threshold: Duration, report: impl Fn(&Stall) + Send + Sync + 'static) -> StallHook {
    let report = move |filch_scheduler::Stall {
                           task,
                           elapsed,
                           worker,
                           stack,
                       }| {
        let kind = TaskKind::of(&task);
        report(&Stall {
            task: TaskInfo::new(task, kind, TaskState::Running, coarse_now())
                .with_stack(stack.and_then(|stack| stack.downcast().ok())),
            elapsed,
            worker,
        });
    };
    StallHook {
        threshold,
        report: Arc::new(report),
    }
}

pub(crate) fn hook_from_env() -> io::Result<Option<StallHook>> {
    let millis = filch_scheduler::env::number("FILCH_STALL_MS", 1..=u64::MAX)?;
    // Not `eprintln!`, which panics if stderr is closed, and which a test harness would capture.
    let print =
        |stall: &Stall| drop(io::stderr().write_all(format!("filch: stall: {stall}\n").as_bytes()));
    Ok(millis.map(|millis| hook(Duration::from_millis(millis), print)))
}
