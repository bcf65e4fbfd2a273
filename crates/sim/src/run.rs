//! Running a future in a simulation, under one seed or many.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use filch_core::{budget, id};
use filch_scheduler::{Config, Flavor, Runtime, context};

use crate::decisions::{Script, Source};
use crate::replay::Settings;
use crate::simulation::MainEnd;
use crate::trace::Trace;
use crate::watchdog::Watchdog;
use crate::{Failure, Simulation, linux, report, timeline, world};

/// How one run is to go.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) seed: u64,
    pub(crate) source: Source,
    /// Whether it is a repetition, whose panics have been shown before.
    pub(crate) is_quiet: bool,
    /// Whether its steps are to be put into words.
    pub(crate) explains: bool,
    /// Whether its timeline is wanted even if it passes.
    pub(crate) saves_timeline: bool,
    pub(crate) most_polls: u64,
    /// What to report if a repetition has to end the process.
    pub(crate) known_failure: Option<Failure>,
    /// Whether it repeats a run that has ended in a deadlock, and has given the world outside its time.
    pub(crate) repeats_deadlock: bool,
}

impl Plan {
    pub(crate) fn new(seed: u64) -> Plan {
        Plan {
            seed,
            source: Source::Seed,
            is_quiet: false,
            explains: false,
            saves_timeline: false,
            most_polls: u64::MAX,
            known_failure: None,
            repeats_deadlock: false,
        }
    }
}

/// How one run went.
pub(crate) struct Run<T = ()> {
    pub(crate) outcome: Result<T, Cause>,
    pub(crate) trace: Trace,
    /// Its steps, if they were recorded.
    pub(crate) script: Script,
    /// The same in words, if the plan asked for that.
    pub(crate) explanation: Vec<String>,
    /// What a report is to say about its timeline.
    pub(crate) saved: String,
}

/// Why a run failed.
pub(crate) struct Cause {
    pub(crate) text: String,
    /// Two runs with the same one fail in the same way. It leaves out times and the order of events.
    pub(crate) signature: String,
    /// Whether the main future panicked, which is what `#[should_panic]` expects.
    pub(crate) is_own_panic: bool,
    /// Whether it was given up after a time, which each repetition would take again.
    pub(crate) is_stall: bool,
}

impl Cause {
    pub(crate) fn of_simulator(text: String) -> Cause {
        Cause {
            signature: text.lines().next().unwrap_or_default().to_owned(),
            text,
            is_own_panic: false,
            is_stall: false,
        }
    }
}

impl<T> Run<T> {
    fn without_output(self) -> Run {
        Run {
            outcome: self.outcome.map(drop),
            trace: self.trace,
            script: self.script,
            explanation: self.explanation,
            saved: self.saved,
        }
    }
}

impl Run {
    /// A run of which nothing is known but why it failed.
    pub(crate) fn failed(cause: Cause) -> Run {
        Run {
            outcome: Err(cause),
            trace: Trace::default(),
            script: Script::default(),
            explanation: Vec::new(),
            saved: String::new(),
        }
    }
}

/// Runs `future`, and the tasks that it spawns, in the order that `seed` decides.
#[track_caller]
pub fn run<F: Future>(seed: u64, future: F) -> Result<F::Output, Failure> {
    let plan = Plan {
        saves_timeline: true,
        ..Plan::new(seed)
    };
    let run = simulate(&plan, None, || future);
    (run.outcome).map_err(|cause| Failure::new(seed, &cause, &run.saved, None))
}

/// Runs a new future from `make` under each of `seeds`, and stops at the first failure.
#[track_caller]
pub fn explore<F: Future>(seeds: Range<u64>, mut make: impl FnMut() -> F) -> Result<(), Failure> {
    filch_scheduler::assert_may_wait("sim::explore");
    let (settings, watchdog) = (Settings::read(), Watchdog::new());
    let mut run = |plan: &Plan| simulate(plan, Some(&watchdog), &mut make).without_output();
    watchdog.watch_this_thread(|| settings.try_seeds(seeds, &mut run))
}

/// Calls `make` inside the simulation too, so that whatever it spawns or draws belongs to the run.
#[track_caller]
pub(crate) fn simulate<F: Future>(
    plan: &Plan,
    watchdog: Option<&Watchdog>,
    make: impl FnOnce() -> F,
) -> Run<F::Output> {
    filch_scheduler::assert_may_wait("sim::run");
    if plan.is_quiet {
        world::allow_quiet_panics();
    }
    // First, so that the driver's clock starts from the simulated one.
    #[cfg(all(feature = "libc", target_os = "linux", target_env = "gnu", not(miri)))]
    let _c_library = crate::c_library::enter(plan.seed);
    let _switches = budget::treat_refusals_as_switches();

    id::counting_from_one(|| {
        let mut config = Config::new(Flavor::Simulation);
        config.timeline = timeline::settings();
        let runtime = Runtime::start(config).expect("a simulation starts no thread");
        let traps = linux::trap_this_thread();
        let simulation = Rc::new(Simulation::new(runtime.clone(), plan, traps.is_some()));
        let _watched = watchdog.map(|watchdog| watchdog.follow(&simulation.world));
        let _entered = (context::enter(runtime.clone()), simulation.enter());
        let shut_down = scopeguard::guard((), |()| simulation.shut_down());

        let ended = Cell::new(Ok(None));
        let main = pin!(Some(async {
            let mut main = pin!(async { make().await });
            let result = std::future::poll_fn(|cx| {
                simulation.begin_main_poll(cx.waker());
                match catch_unwind(AssertUnwindSafe(|| main.as_mut().poll(cx))) {
                    Ok(polled) => polled.map(|output| Ok(Some(output))),
                    Err(payload) => Poll::Ready(Err(payload)),
                }
            });
            let result = result.await;
            simulation.end_main(panic_message(&result));
            ended.set(result);
        }));
        let direct = || {
            runtime.direct(main, traps.is_some(), |poll_main| {
                simulation.direct(poll_main)
            })
        };
        let ended = catch_unwind(AssertUnwindSafe(direct)).and_then(|()| ended.replace(Ok(None)));

        let mut run = simulation.conclude(ended);
        drop(shut_down);
        let saves = plan.saves_timeline || (run.outcome.is_err() && !plan.is_quiet);
        run.saved = timeline::save(runtime.timeline().filter(|_| saves).cloned());
        run
    })
}

fn panic_message<T>(ended: &std::thread::Result<T>) -> Option<String> {
    (ended.as_ref().err()).map(|payload| report::text(&**payload).to_owned())
}

impl Simulation {
    fn end_main(&self, panic: Option<String>) {
        let panicked_tasks = self.panicked.borrow().len();
        _ = self.main_end.set(MainEnd {
            panic,
            panicked_tasks,
        });
        self.is_over.set(true);
    }

    /// How the run has gone, given how its main future has `ended`, if it has.
    pub(crate) fn conclude<T>(&self, ended: std::thread::Result<Option<T>>) -> Run<T> {
        let (trace, stopped) = self.progress.borrow_mut().finish();
        // They are dropped last, since that may drop a task's output.
        let _later_panics = self.main_end.get().map(|end| {
            let mut panicked = self.panicked.borrow_mut();
            let earlier = end.panicked_tasks.min(panicked.len());
            panicked.split_off(earlier)
        });
        let own_panic = panic_message(&ended);
        let signature = self.signature(own_panic.as_deref(), stopped.as_deref());
        let is_own_panic = own_panic.is_some() && stopped.is_none();
        let outcome = self.verdict(ended, stopped).map_err(|text| Cause {
            text,
            signature,
            is_own_panic,
            is_stall: false,
        });
        let (script, explanation) = self.decisions.finish();
        Run {
            outcome,
            trace,
            script,
            explanation,
            saved: String::new(),
        }
    }
}
