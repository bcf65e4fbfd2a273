//! The executor's side of threads: starting jobs, giving turns, and going on while it waits itself.

use filch_core::{Id, Runnable, TaskFailure};
use filch_driver::{Nanos, nanos};
use filch_scheduler::{Ready, Seen};

use crate::director::title;
use crate::threads::wait::{Wait, Woke};
use crate::world::{HOST, IS_DEAD};
use crate::{Simulation, linux, report, watchdog};

/// The most turns that threads get after the main future has ended, in which to end too.
const LAST_TURNS: usize = 10_000;

const LIMITS_OF_BLOCKING_IN_PLACE: &str = ". This may be no bug: in a simulation, other tasks run on the thread \
    of one that is in `block_in_place`. So they cannot wake it through a channel of std's or crossbeam's, and it \
    cannot go on until those that entered `block_in_place` later have left it. `spawn_blocking` has no such limits";

impl Simulation {
    /// From here on it cannot be aborted, as on any runtime.
    pub(crate) fn start_job(&self, job: Runnable) {
        let (world, host, id) = (self.world.clone(), HOST.get(), job.meta().id);
        let _kept = self.tasks.borrow_mut().finished(id);
        linux::start_job((id, title(job.meta())), move || {
            let mut finished = world.runtime.run_job(job);
            let task = finished.task();
            if let Some(TaskFailure::Panicked(payload)) =
                finished.failure().filter(|_| !IS_DEAD.get())
            {
                let message = report::text(&***payload).to_owned();
                world.panicked_jobs.lock().push((task, host, message));
            }
        });
    }

    pub(crate) fn give_turn(&self, thread: Id) {
        let (has_ended, is_dead) = self.threads.give_turn(thread);
        // So that what it has spawned dies with it.
        IS_DEAD.set(is_dead);
        self.collect_ready();
        IS_DEAD.set(false);
        (self.panicked.borrow_mut()).append(&mut self.panicked_jobs.lock());
        if has_ended {
            self.progress.borrow_mut().note_end_of_task();
        }
    }

    /// Has the executor wait, in the middle of a poll or a destructor. Meanwhile threads run and time passes, and
    /// inside `block_in_place` other tasks run too. Returns `None` if it is the simulator's own code that waits.
    pub(crate) fn wait(&self, wait: Wait, now: Nanos) -> Option<Woke> {
        self.tasks
            .try_borrow_mut()
            .and(self.progress.try_borrow_mut())
            .ok()?;
        self.collect_ready();
        let this = self.threads.add(None, true);
        self.threads.begin_wait(this, wait, now);
        let runs_tasks = filch_scheduler::is_blocking_in_simulation();
        let (mut held, mut is_cancelling) = (Vec::new(), false);
        loop {
            // As at a runtime's shutdown, dropping the other tasks may be what ends this wait.
            if runs_tasks && !is_cancelling && self.main_end.get().is_some() {
                is_cancelling = true;
                self.abort_tasks();
            }
            match self.next() {
                Ok(Ready::Thread(id)) if id == this => break,
                Ok(task @ Ready::Task(_)) if is_cancelling => {
                    self.runtime.as_runner(|| self.cancel(task))
                }
                Ok(ready) if !self.can_run(&ready, runs_tasks) => held.push(ready),
                Ok(ready) if runs_tasks => self.runtime.as_runner(|| self.perform(ready)),
                Ok(ready) => self.perform(ready),
                Err(mut reason) => {
                    if let Some(end) = self.main_end.get() {
                        if let Some(message) = end.panic.clone() {
                            watchdog::abandon(self, self.conclude(Err(Box::new(message))));
                        }
                        reason += ". The main future has ended, but a task still blocks its thread";
                    }
                    if runs_tasks {
                        reason += LIMITS_OF_BLOCKING_IN_PLACE;
                    } else if !held.is_empty() {
                        reason +=
                            ". A task blocks its thread, so the tasks that are ready cannot run";
                    }
                    self.stop(&reason);
                    watchdog::abandon(self, self.conclude(Ok(None)));
                }
            }
        }
        self.tasks.borrow_mut().put_back(held);
        Some(self.threads.remove(this))
    }

    /// Makes the tasks that wait ready, so that they can be dropped.
    fn abort_tasks(&self) {
        for (_, seen) in self.runtime.census().tasks {
            if let Seen::Owned(task) = seen {
                task.abort();
            }
        }
    }

    /// What waits further down the executor's stack cannot go on before that which waits above it.
    fn can_run(&self, ready: &Ready, runs_tasks: bool) -> bool {
        match ready {
            Ready::Thread(id) => !self.threads.is_wait_of_executor(*id),
            Ready::Task(_) => runs_tasks || self.threads.is_job(ready.id()),
            Ready::Main(_) => runs_tasks && self.poll_main.get().is_some(),
        }
    }

    /// Moves the clock to whatever is due next. Returns false if nothing is.
    pub(crate) fn pass_time(&self) -> bool {
        if !self.threads.is_in_use() {
            return self.network.pass_time(None);
        }
        if linux::wake_waits_that_outsiders_ended(self, false)
            || linux::wake_waits_for_ready_descriptors(self, false)
        {
            return true;
        }
        let has_passed = self.network.pass_time(self.threads.next_deadline());
        self.threads.wake_due(nanos(self.network.elapsed()));
        has_passed || linux::wake_waits_that_outsiders_ended(self, true)
    }

    /// Lets threads react to the end of the run, and waits for the blocking jobs as a runtime's shutdown does.
    pub(crate) fn end_threads(&self) {
        if !self.threads.is_in_use() {
            return;
        }
        for _ in 0..LAST_TURNS {
            match self.choose() {
                Some(ready) => self.perform(ready),
                None if self.threads.is_running_jobs() && self.pass_time() => {}
                None => break,
            }
        }
        self.threads.release();
    }
}
