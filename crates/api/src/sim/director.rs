//! Runs a simulation step by step, and says how it ended.

use std::any::Any;
use std::thread;

use fastrand::Rng;
use filch_core::{Finished, TaskFailure, TaskRef, unwind};
use filch_driver::Driver;
use filch_scheduler::{Director, Ready, Step};

use super::chooser::Chooser;
use crate::runtime::{Handle, TaskInfo, TaskState};

/// The most polls that a run may take. A debug build gets there in about a second.
const STEP_LIMIT: u64 = 1_000_000;

/// The director of a simulation.
pub(super) struct Seeded {
    chooser: Chooser,
    driver: Driver,
    runtime: Handle,
    /// The polls chosen so far. The main future's first poll comes before them.
    steps: u64,
    /// Whether due timers have been looked for since the last poll.
    has_checked_timers: bool,
    /// Tasks that panicked, and their messages.
    panicked: Vec<(TaskRef, String)>,
    /// Why the run was stopped, if it was.
    stopped: Option<String>,
}

impl Seeded {
    pub(super) fn new(rng: Rng, driver: Driver, runtime: Handle) -> Self {
        Self {
            chooser: Chooser::new(rng),
            driver,
            runtime,
            steps: 0,
            has_checked_timers: false,
            panicked: Vec::new(),
            stopped: None,
        }
    }

    /// The main future's output, or everything that went wrong, the likeliest root cause first.
    pub(super) fn verdict<T>(self, ended: thread::Result<Option<T>>) -> Result<T, Vec<String>> {
        let unjoined = self
            .panicked
            .iter()
            .filter(|(task, _)| !task.was_joined())
            .map(|(task, message)| {
                let task = TaskInfo::new(task.meta().clone(), TaskState::Running);
                format!(
                    "{}, spawned at {}, panicked and was not joined: {message}",
                    task.title(),
                    task.location()
                )
            });
        let mut causes: Vec<_> = unjoined.chain(self.stopped).collect();
        match ended {
            Ok(Some(output)) if causes.is_empty() => return Ok(output),
            Ok(_) => {}
            Err(payload) => causes.push(format!("the main future panicked: {}", text(&*payload))),
        }
        Err(causes)
    }

    /// Takes the dump now, since dropping the main future may wake tasks.
    fn stop(&mut self, reason: &str) -> Step {
        self.stopped = Some(format!(
            "{reason}\nBesides the main future: {}",
            self.runtime.dump()
        ));
        Step::Stop
    }
}

// SAFETY: it keeps tasks in its chooser, and is made and dropped on the simulation's thread.
unsafe impl Director for Seeded {
    fn next(&mut self, ready: impl Iterator<Item = Ready>) -> Step {
        // Left to the runner, a due timer would fire at a step that depends on the real clock.
        if !std::mem::replace(&mut self.has_checked_timers, true)
            && self.driver.has_due_timer(self.driver.now())
        {
            return Step::PollDriver;
        }
        if self.steps + 1 == STEP_LIMIT {
            return self.stop(&format!(
                "the step limit of {STEP_LIMIT} polls was reached. The clock stands still while any \
                 task is ready, so a loop that only yields never ends, and a timer that repeats for \
                 ever hides a deadlock"
            ));
        }
        match self.chooser.choose(ready, self.steps) {
            Some(task) => {
                self.steps += 1;
                self.has_checked_timers = false;
                Step::Poll(task)
            }
            None if self.driver.advance_to_next_timer() => Step::PollDriver,
            None => self.stop("deadlock: everything is waiting, and no timer is left"),
        }
    }

    fn finished(&mut self, task: &mut Finished) {
        if let Some(TaskFailure::Panicked(payload)) = task.failure() {
            let message = text(&***payload).to_owned();
            self.panicked.push((task.task(), message));
        }
    }
}

fn text(payload: &(dyn Any + Send)) -> &str {
    unwind::message(payload).unwrap_or("(the payload is not text)")
}
