//! Runs a simulation step by step: a poll, a timer or a packet.

use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use filch_core::budget::{self, Allowance};
use filch_core::id;
use filch_diagnose::dump;
use filch_scheduler::Ready;

use crate::decisions::{Kind, subject};
use crate::random::Rng;
use crate::trace::Trace;
use crate::world::{HOST, IS_DEAD, WAS_REFUSED};
use crate::{Simulation, World, linux};

/// The most polls in a row in which no task ends and no time passes. A debug build gets there in about a second.
const STEP_LIMIT: u64 = 1_000_000;

/// While time passes, the limit is this many times higher. A loop of sleeps may be healthy, or a timer that
/// repeats for ever may hide a wait that never ends, and only their length tells them apart.
const PATIENCE_WHILE_TIME_PASSES: u64 = 10;

/// With very many tasks alive, the limit is this many polls for each.
const STEPS_PER_TASK: u64 = 1000;

/// How likely a switch of tasks is at an operation that need not wait, as one in so many. Each seed
/// takes one of these: some bugs need many switches, and others need long runs without.
const SWITCH_ONE_IN: [Option<u8>; 3] = [None, Some(16), Some(4)];

pub(crate) const DEADLOCK: &str = "deadlock: everything is waiting, and no timer is left";

/// How far a simulation has got.
pub(crate) struct Progress {
    rng: Rng,
    switch_one_in: Option<u8>,
    /// The polls chosen so far. The main future's first poll comes before them.
    steps: u64,
    /// What `steps` was when a task last ended, and when the clock last moved.
    last_end: u64,
    last_move: u64,
    /// The time of the latest poll.
    now: Duration,
    /// Whether the main future is among the ready tasks.
    is_main_queued: bool,
    trace: Trace,
    /// Why the run was stopped, if it was.
    stopped: Option<String>,
}

impl Progress {
    pub(crate) fn new(mut rng: Rng) -> Self {
        Self {
            switch_one_in: SWITCH_ONE_IN[rng.index(SWITCH_ONE_IN.len())],
            rng,
            steps: 0,
            last_end: 0,
            last_move: 0,
            now: Duration::ZERO,
            is_main_queued: false,
            trace: Trace::new(),
            stopped: None,
        }
    }

    pub(crate) fn note_end_of_task(&mut self) {
        self.last_end = self.steps;
    }

    pub(crate) fn finish(&mut self) -> (Trace, Option<String>) {
        (std::mem::take(&mut self.trace), self.stopped.take())
    }

    /// One more than the number of operations that the next poll gets before it is switched, or zero for no switch.
    fn draw_switch(&mut self) -> u64 {
        let Some(odds) = self.switch_one_in else {
            return 0;
        };
        self.rng.tries_until(odds, budget::FULL.into()).unwrap_or(0)
    }
}

impl Simulation {
    /// Runs until the main future has ended, or the run is stopped.
    pub(crate) fn direct(&self, poll_main: &mut dyn FnMut()) {
        // To the budget, a switch is the end of a time slice. That holds up only what has the task's own waker, so
        // a future that a test polls by hand is left alone.
        budget::time_slices_by(|| true);
        let _located = (self.decisions.explains()).then(|| budget::wake_yields_by(locate_switch));
        // SAFETY: this changes only the lifetime, and the guard takes the pointer out before that ends.
        let poll_main = unsafe {
            mem::transmute::<NonNull<dyn FnMut() + '_>, NonNull<dyn FnMut() + 'static>>(
                NonNull::from(poll_main),
            )
        };
        self.poll_main.set(Some(poll_main));
        scopeguard::defer!(self.poll_main.set(None));
        self.poll_main();
        while !self.is_over.get() {
            match self.next() {
                Ok(ready) => self.perform(ready),
                Err(reason) => self.stop(&reason),
            }
        }
    }

    #[inline]
    pub(crate) fn perform(&self, ready: Ready) {
        match ready {
            Ready::Main(_) => {
                self.progress.borrow_mut().is_main_queued = false;
                self.poll_main();
            }
            Ready::Task(job) if self.threads.take_job(job.meta().id) => self.start_job(job),
            Ready::Task(task) => {
                let allowance = self.allowance(subject(task.meta().id), || title(task.meta()));
                if let Some(mut finished) = self.runtime.poll_now(task, allowance) {
                    self.finished(&mut finished);
                }
            }
            Ready::Thread(id) => self.give_turn(id),
        }
    }

    fn poll_main(&self) {
        if let Some(mut poll_main) = self.poll_main.take().filter(|_| !self.is_over.get()) {
            // SAFETY: it is only there while `direct` has the borrow, and taking it has made this its only use.
            unsafe { poll_main.as_mut()() };
            self.poll_main.set(Some(poll_main));
        }
    }

    pub(crate) fn begin_main_poll(&self, waker: &Waker) {
        budget::treat_as_own_waker(waker);
        budget::refill(self.allowance(0, || "the main future".to_owned()));
    }

    /// What to run next, or why nothing is to be. Time passes until something is ready.
    pub(crate) fn next(&self) -> Result<Ready, String> {
        self.check_limits()?;
        loop {
            if let Some(ready) = self.choose() {
                return Ok(ready);
            }
            if !self.pass_time() && !linux::wake_waits_for_ready_descriptors(self, true) {
                return Err(DEADLOCK.to_owned());
            }
        }
    }

    /// What to run at the present time, if anything is ready.
    #[inline]
    pub(crate) fn choose(&self) -> Option<Ready> {
        // Left to the executor, a due timer would fire at a step that depends on the real clock.
        if self.runtime.driver().has_due_timer_now() {
            self.runtime.poll_driver_now();
        }
        self.collect_ready();
        let (mut progress, mut tasks) = (self.progress.borrow_mut(), self.tasks.borrow_mut());
        let (ready, host) = tasks.choose(progress.steps)?;
        HOST.set(host);
        IS_DEAD.set(tasks.has_crashed(host));
        WAS_REFUSED.set(false);
        self.begin_step(&mut progress, &ready);
        Some(ready)
    }

    fn begin_step(&self, progress: &mut Progress, ready: &Ready) {
        let now = self.network.elapsed();
        if std::mem::replace(&mut progress.now, now) != now {
            progress.last_move = progress.steps;
            #[cfg(all(feature = "libc", target_os = "linux", target_env = "gnu", not(miri)))]
            crate::c_library::set_elapsed(now);
        }
        progress.trace.push(subject(ready.id()), now);
        progress.steps += 1;
        let running = match ready {
            Ready::Main(_) => 0,
            other => id::number(other.id()),
        };
        // Ordering: none; see the fields.
        self.polls.store(progress.steps, Relaxed);
        self.running.store(running, Relaxed);
        if !matches!(ready, Ready::Thread(_)) {
            self.own_polls.store(progress.steps, Relaxed);
        }
    }

    /// Takes in what has become ready while the current host's code ran.
    pub(crate) fn collect_ready(&self) {
        if self.threads.is_in_use() {
            let (ready, mut tasks) = (self.threads.take_ready(), self.tasks.borrow_mut());
            ready
                .into_iter()
                .for_each(|(id, host)| tasks.add_thread(id, host));
        }
        if self.is_ending.get() {
            return;
        }
        let is_main_queued = &mut self.progress.borrow_mut().is_main_queued;
        let ready = std::iter::from_fn(|| {
            // SAFETY: a simulation stays on its thread, and `shut_down` drops the tasks that it holds.
            unsafe { self.runtime.take_ready() }.or_else(|| {
                let main = (!*is_main_queued).then(|| self.runtime.take_ready_main())?;
                *is_main_queued = main.is_some();
                main
            })
        });
        self.tasks.borrow_mut().arrive(ready, HOST.get());
    }

    fn check_limits(&self) -> Result<(), String> {
        let progress = self.progress.borrow();
        let steps = progress.steps + 1;
        if steps > self.plan.most_polls {
            return Err("it runs far longer than the run that it was to simplify".to_owned());
        }
        let without_end = steps - progress.last_end;
        let without_time = without_end.min(steps - progress.last_move);
        drop(progress);
        let polls = match without_end >= PATIENCE_WHILE_TIME_PASSES * STEP_LIMIT {
            true => without_end,
            false => without_time,
        };
        let is_at_limit =
            polls >= STEP_LIMIT && polls >= STEPS_PER_TASK * self.runtime.alive_tasks() as u64;
        // Only now and then, since it takes a dump, and since a test may end in spite of one.
        if (is_at_limit || steps.is_multiple_of(STEP_LIMIT))
            && !dump(&self.runtime).deadlocks().is_empty()
        {
            return Err("deadlock: tasks wait for each other, while others go on".to_owned());
        }
        if is_at_limit {
            return Err(format!(
                "the step limit of {polls} polls in which no task ends was reached. The clock stands \
                 still while any task is ready, so a loop that only yields never ends, and a timer \
                 that repeats for ever hides a wait that never ends"
            ));
        }
        Ok(())
    }

    /// Takes the dump now, since dropping the main future may wake tasks.
    pub(crate) fn stop(&self, reason: &str) {
        let dump = dump(&self.runtime);
        let threads = self
            .threads
            .describe(self.plan.explains || !self.plan.is_quiet);
        let text = format!("{reason}{threads}\n{dump}");
        self.progress.borrow_mut().stopped.get_or_insert(text);
        self.is_over.set(true);
    }

    /// A switch comes only at an operation that charges the budget, where a real one could.
    #[inline]
    fn allowance(&self, subject: u32, who: impl FnOnce() -> String) -> Allowance {
        let draw = || self.progress.borrow_mut().draw_switch();
        let describe = |_| format!("{} yields though it need not wait", who());
        match self.decisions.take((Kind::SWITCH, subject), draw, describe) {
            0 => Allowance::untimed(budget::FULL),
            switch => Allowance::timed((switch.min(budget::FULL.into()) - 1) as u8),
        }
    }
}

/// A task's name and the line that spawned it.
pub(crate) fn title(task: &filch_core::Meta) -> String {
    format!(
        "{} (spawned at {})",
        filch_diagnose::title(task),
        task.location()
    )
}

/// Takes the place of the wake of a task that yields, to find the line at which it was switched.
fn locate_switch(waker: &Waker) {
    if budget::ran_out_of_time() {
        World::with(|world| world.decisions.locate_latest(Kind::SWITCH));
    }
    waker.wake_by_ref();
}
