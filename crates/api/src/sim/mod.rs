//! Deterministic simulation: find a concurrency bug by seed, and replay it.
//!
//! A simulation is a [`LocalRuntime`](crate::runtime::LocalRuntime) in which the seed alone decides
//! which ready task runs next, where one is switched for another, which `select!` branch is tried
//! first, how long each packet takes, and what [`random`] returns. Its clock jumps to the next timer or
//! packet whenever nothing is ready. Blocking jobs, and so file operations, run as steps like any task.
//!
//! The ordinary socket types use a simulated network between [`Host`]s, which a test can crash, pause
//! and partition (module `net`). Stdin, pipes and child processes fail with `Unsupported`.
//!
//! The seed does not control other threads, or what is in the files. It controls the order of a
//! `HashMap`, std's clocks and the OS's randomness only with the feature `sim-libc`, on Linux. A seed
//! replays the same run for the same build of the program.
//!
//! ```
//! use std::sync::{Arc, Mutex};
//!
//! // Two tasks each read a counter, wait, and write it back.
//! let failure = filch::sim::explore(0..100, || async {
//!     let counter = Arc::new(Mutex::new(0));
//!     let tasks = [counter.clone(), counter.clone()].map(|counter| {
//!         filch::spawn(async move {
//!             let seen = *counter.lock().unwrap();
//!             filch::task::yield_now().await;
//!             *counter.lock().unwrap() = seen + 1;
//!         })
//!     });
//!     for task in tasks {
//!         task.await.unwrap();
//!     }
//!     assert_eq!(*counter.lock().unwrap(), 2, "an update was lost");
//! });
//! assert!(failure.unwrap_err().to_string().contains("an update was lost"));
//! ```

#[cfg(all(feature = "sim-libc", target_os = "linux", target_env = "gnu"))]
mod c_library;
mod chooser;
mod director;
mod failure;
mod host;
#[cfg(feature = "io")]
pub mod net;
pub(crate) mod pause;
mod replay;
mod report;
#[cfg(feature = "io")]
pub(crate) mod signals;
mod simulation;
mod tasks;
#[cfg(feature = "macros")]
pub(crate) mod test_runner;
mod timeline;
pub(crate) mod timers;

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use fastrand::Rng;
use filch_core::{Id, unwind};
use filch_scheduler::{Flavor, Runtime};

use self::director::Seeded;
pub use self::failure::Failure;
pub use self::host::Host;
use self::replay::{Run, try_seeds};
pub(crate) use self::simulation::Simulation;
pub use self::timers::set_timer_jitter;
use crate::runtime::{Builder, Handle};

thread_local! {
    /// The state of [`random`], inside a simulation.
    static RANDOM: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `future`, and the tasks that it spawns, in the order that `seed` decides.
///
/// The simulation starts only in this call, so make timers and tasks inside an `async` block: in
/// `run(seed, timeout(limit, work))` the deadline would come from the real clock.
///
/// # Errors
///
/// If `future` panics, a task panics and is not joined, everything waits with no timer left, or no task
/// ends for a million polls (or for a thousand per live task, if that is more).
///
/// # Panics
///
/// Where [`block_on`](crate::block_on) would.
///
/// # Examples
///
/// ```
/// use filch::time::{Duration, Instant, sleep};
///
/// let day = Duration::from_secs(24 * 60 * 60);
/// let slept = filch::sim::run(7, async {
///     let start = Instant::now();
///     sleep(day).await;
///     start.elapsed()
/// });
/// assert_eq!(slept?, day);
/// # Ok::<(), filch::sim::Failure>(())
/// ```
#[track_caller]
pub fn run<F: Future>(seed: u64, future: F) -> Result<F::Output, Failure> {
    // A debug build would copy a large future into every frame below.
    let future = Box::pin(future);
    let run = simulate(seed, || future);
    let saved = timeline::save(run.timeline);
    (run.outcome).map_err(|causes| Failure::new(seed, causes + &saved))
}

/// Runs a new future from `make` under each of `seeds`, and stops at the first failure.
///
/// Each output is dropped unseen, so an `Err` is no failure: unwrap it inside the future. If
/// `FILCH_SEED` is set, that seed alone is run. The [module](self) has an example.
///
/// A seed that fails is run up to four more times, and the failure says if those runs differ.
///
/// # Errors
///
/// As for [`run`].
///
/// # Panics
///
/// As [`run`] does, and if `FILCH_SEED` is not a number.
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

/// A number that the seed decides.
///
/// # Panics
///
/// Outside a simulation.
///
/// # Examples
///
/// ```
/// let draw = || filch::sim::run(3, async { filch::sim::random() }).unwrap();
/// assert_eq!(draw(), draw());
/// ```
#[track_caller]
pub fn random() -> u64 {
    try_random().expect("`sim::random` must be called inside a simulation")
}

/// [`random`], or `None` outside a simulation.
pub(crate) fn try_random() -> Option<u64> {
    let mut rng = Rng::with_seed(RANDOM.get()?);
    let number = rng.u64(..);
    RANDOM.set(Some(rng.get_seed()));
    Some(number)
}

/// Calls `make` inside the simulation too, so that whatever it spawns or draws belongs to the run.
#[track_caller]
fn simulate<F: Future>(seed: u64, make: impl FnOnce() -> F) -> Run<F::Output> {
    filch_scheduler::assert_may_wait("sim::run");
    // First, so that the driver's clock starts from the simulated one.
    #[cfg(all(feature = "sim-libc", target_os = "linux", target_env = "gnu"))]
    let _c_library = c_library::enter(seed);
    let mut rng = Rng::with_seed(seed);
    let outer = RANDOM.replace(Some(rng.u64(..)));
    let _restore = unwind::defer(|| RANDOM.set(outer));

    Id::counting_from_one(|| {
        let mut config = Builder::new().config(Flavor::Simulation);
        config.timeline = timeline::settings();
        let handle = Handle(Runtime::start(config).expect("a simulation starts no thread"));
        // Each use of chance has a generator of its own, so that one does not shift the others.
        let simulation = Rc::new(Simulation::new(handle.clone(), &mut rng));
        let _entered = (handle.enter(), simulation.enter());
        let _shut_down = unwind::defer(|| simulation.shut_down());
        let mut director = Seeded::new(&simulation, rng);

        let main = std::pin::pin!(Some(async { make().await }));
        let ended = catch_unwind(AssertUnwindSafe(|| handle.0.drive(main, &mut director)));
        Run {
            outcome: simulation.verdict(ended, director.stopped),
            trace: director.trace,
            timeline: handle.0.timeline(),
        }
    })
}
