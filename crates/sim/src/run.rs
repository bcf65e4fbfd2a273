//! Running a future in a simulation, under one seed or many.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use filch_core::{budget, id};
use filch_scheduler::{Config, Flavor, Runtime, context};

use crate::director::Seeded;
use crate::random::Rng;
use crate::replay::{Run, try_seeds};
use crate::{Failure, Simulation, timeline};

thread_local! {
    /// The state of [`try_random`], inside a simulation.
    static RANDOM: Cell<Option<Rng>> = const { Cell::new(None) };
}

/// Runs `future`, and the tasks that it spawns, in the order that `seed` decides.
#[track_caller]
pub fn run<F: Future>(seed: u64, future: F) -> Result<F::Output, Failure> {
    let run = simulate(seed, || future);
    let saved = timeline::save(run.timeline);
    (run.outcome).map_err(|causes| Failure::new(seed, causes + &saved))
}

/// Runs a new future from `make` under each of `seeds`, and stops at the first failure.
#[track_caller]
pub fn explore<F: Future>(seeds: Range<u64>, mut make: impl FnMut() -> F) -> Result<(), Failure> {
    try_seeds(seeds, |seed| {
        let Run {
            outcome,
            trace,
            timeline,
        } = simulate(seed, &mut make);
        Run {
            outcome: outcome.map(drop),
            trace,
            timeline,
        }
    })
}

/// A number that the seed decides, or `None` outside a simulation.
pub fn try_random() -> Option<u64> {
    let mut rng = RANDOM.get()?;
    let number = rng.any();
    RANDOM.set(Some(rng));
    Some(number)
}

/// Calls `make` inside the simulation too, so that whatever it spawns or draws belongs to the run.
#[track_caller]
pub(crate) fn simulate<F: Future>(seed: u64, make: impl FnOnce() -> F) -> Run<F::Output> {
    filch_scheduler::assert_may_wait("sim::run");
    // First, so that the driver's clock starts from the simulated one.
    #[cfg(all(feature = "libc", target_os = "linux", target_env = "gnu", not(miri)))]
    let _c_library = crate::c_library::enter(seed);
    let mut rng = Rng::with_seed(seed);
    let outer = RANDOM.replace(Some(rng.fork()));
    scopeguard::defer!(RANDOM.set(outer));

    let _switches = budget::treat_refusals_as_switches();

    id::counting_from_one(|| {
        let mut config = Config::new(Flavor::Simulation);
        config.timeline = timeline::settings();
        let runtime = Runtime::start(config).expect("a simulation starts no thread");
        let simulation = Rc::new(Simulation::new(runtime.clone(), &mut rng));
        let _entered = (context::enter(runtime.clone()), simulation.enter());
        scopeguard::defer!(simulation.shut_down());
        let mut director = Seeded::new(&simulation, rng);

        let main = std::pin::pin!(Some(async { make().await }));
        let ended = catch_unwind(AssertUnwindSafe(|| runtime.direct(main, &mut director)));
        Run {
            outcome: simulation.verdict(ended, director.stopped),
            trace: director.trace,
            timeline: runtime.timeline().cloned(),
        }
    })
}
