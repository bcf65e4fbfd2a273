//! Runs a simulation step by step: a poll, a timer or a packet.

use crate::random::Rng;
use filch_core::Finished;
use filch_diagnose::dump;
use filch_scheduler::{Director, Ready, Step};

use super::Simulation;
use super::replay::Trace;

/// The most polls in a row in which no task ends. A debug build gets there in about a second.
const STEP_LIMIT: u64 = 1_000_000;

/// With very many tasks alive, the limit is this many polls for each.
const STEPS_PER_TASK: u64 = 1000;

/// How likely a switch of tasks is at an operation that need not wait, as one in so many. Each seed
/// takes one of these: some bugs need many switches, and others need long runs without.
const SWITCH_ONE_IN: [Option<u8>; 3] = [None, Some(16), Some(4)];

/// The director of a simulation.
pub(super) struct Seeded<'a> {
    simulation: &'a Simulation,
    rng: Rng,
    switch_one_in: Option<u8>,
    /// The polls chosen so far. The main future's first poll comes before them.
    steps: u64,
    /// What `steps` was when a task last ended.
    last_end: u64,
    /// Whether due timers have been looked for since the last poll or move of the clock.
    has_checked_timers: bool,
    pub(super) trace: Trace,
    /// Why the run was stopped, if it was.
    pub(super) stopped: Option<String>,
}

impl<'a> Seeded<'a> {
    pub(super) fn new(simulation: &'a Simulation, mut rng: Rng) -> Self {
        Self {
            simulation,
            switch_one_in: SWITCH_ONE_IN[rng.index(SWITCH_ONE_IN.len())],
            rng,
            steps: 0,
            last_end: 0,
            has_checked_timers: false,
            trace: Trace::new(),
            stopped: None,
        }
    }

    /// The limit on polls in which no task ends, if it has been reached.
    fn reached_limit(&self) -> Option<u64> {
        let polls = self.steps + 1 - self.last_end;
        let alive = || self.simulation.runtime.alive_tasks() as u64;
        (polls >= STEP_LIMIT && polls >= STEPS_PER_TASK * alive()).then_some(polls)
    }

    /// Takes the dump now, since dropping the main future may wake tasks.
    fn stop(&mut self, reason: &str) -> Step {
        let dump = dump(&self.simulation.runtime);
        self.stopped = Some(format!("{reason}\nBesides the main future: {dump}"));
        Step::Stop
    }
}

// SAFETY: it keeps tasks in the simulation, which stays on its thread and drops them in `shut_down`.
unsafe impl Director for Seeded<'_> {
    fn next(&mut self, mut ready: impl Iterator<Item = Ready>) -> Step {
        let simulation = self.simulation;
        let driver = simulation.driver();
        loop {
            // Left to the executor, a due timer would fire at a step that depends on the real clock.
            if !std::mem::replace(&mut self.has_checked_timers, true) && driver.has_due_timer_now()
            {
                return Step::PollDriver;
            }
            // Only now and then, since it takes a dump, and since a test may end in spite of one.
            let limit = self.reached_limit();
            if (limit.is_some() || (self.steps + 1).is_multiple_of(STEP_LIMIT))
                && !dump(&simulation.runtime).deadlocks().is_empty()
            {
                return self.stop("deadlock: tasks wait for each other, while others go on");
            }
            if let Some(polls) = limit {
                return self.stop(&format!(
                    "the step limit of {polls} polls in which no task ends was reached. The clock stands \
                     still while any task is ready, so a loop that only yields never ends, and a timer \
                     that repeats for ever hides a wait that never ends"
                ));
            }
            let mut tasks = simulation.tasks.borrow_mut();
            tasks.arrive(&mut ready, simulation.current_host());
            let chosen = tasks.choose(self.steps);
            drop(tasks);
            if let Some((task, host)) = chosen {
                let now = simulation.network.elapsed();
                #[cfg(all(feature = "libc", target_os = "linux", target_env = "gnu", not(miri)))]
                super::c_library::set_elapsed(now);
                simulation.host.set(host);
                self.trace.push(task.id(), now);
                self.steps += 1;
                self.has_checked_timers = false;
                return Step::Poll(task);
            }
            self.has_checked_timers = false;
            if !simulation.network.pass_time() {
                return self.stop("deadlock: everything is waiting, and no timer is left");
            }
        }
    }

    /// A switch point is a budget that runs out early, so it comes only where a real one could.
    fn budget(&mut self, usual: u8) -> u8 {
        match self.switch_one_in {
            Some(odds) => (0..usual).find(|_| self.rng.one_in(odds)).unwrap_or(usual),
            None => usual,
        }
    }

    fn finished(&mut self, task: &mut Finished) {
        self.last_end = self.steps;
        self.simulation.finished(task);
    }
}
