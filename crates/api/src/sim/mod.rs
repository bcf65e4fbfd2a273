//! Deterministic simulation: find a concurrency bug by seed, and replay it.
//!
//! A simulation is a [`LocalRuntime`](crate::runtime::LocalRuntime) in which the seed alone decides
//! which ready task runs next, where one is switched for another, which `select!` branch is tried
//! first, how long each packet takes, and what [`random`] returns. Its clock jumps to the next timer or
//! packet whenever nothing is ready.
//!
//! The ordinary socket types use a simulated network between [`Host`]s, which a test can crash, pause
//! and partition (module `net`). Stdin, pipes and child processes fail with `Unsupported`.
//!
//! With the feature `sim-libc`, on Linux, the seed also controls the order of a `HashMap`, std's clocks and
//! the OS's randomness. On x86-64 it controls blocking jobs and the threads that the simulation starts too,
//! and each host has a [`Disk`] that can lose power. Elsewhere a blocking job is one step, like a poll. A
//! seed replays the same run for the same build of the program.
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

mod disk;
mod host;
#[cfg(feature = "net")]
pub mod net;

use std::ops::Range;
use std::time::Duration;

pub use filch_sim::Failure;

pub use self::disk::Disk;
pub use self::host::Host;

/// Runs `future`, and the tasks that it spawns, in the order that `seed` decides.
///
/// The simulation starts only in this call, so make timers and tasks inside an `async` block: in
/// `run(seed, timeout(limit, work))` the deadline would come from the real clock.
///
/// # Errors
///
/// If `future` panics, a task panics and is not joined, everything waits with no timer left, or no task
/// ends for a million polls (ten million while time passes, or a thousand per live task if that is more).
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
    filch_sim::run(seed, Box::pin(future))
}

/// Runs a new future from `make` under each of `seeds`, and stops at the first failure.
///
/// Each output is dropped unseen, so an `Err` is no failure: unwrap it inside the future. If
/// `FILCH_SEED` is set, that seed alone is run. The [module](self) has an example.
///
/// A seed that fails is run again, and the failure says if those runs differ. If they do not, it is
/// *shrunk*: run up to 2,000 more times with fewer faults, delays and switches, until none can go. The
/// failure lists those that remain. Only the first run's panics are printed.
///
/// A poll that keeps its thread for 30 s of real time ends the process, with a report.
///
/// # Errors
///
/// As for [`run`].
///
/// # Panics
///
/// As [`run`] does, and if a variable such as `FILCH_SEED` has a value that makes no sense.
#[track_caller]
pub fn explore<F: Future>(seeds: Range<u64>, make: impl FnMut() -> F) -> Result<(), Failure> {
    filch_sim::explore(seeds, make)
}

/// Whether the caller runs in a simulation.
///
/// # Examples
///
/// ```
/// assert!(!filch::sim::is_simulated());
/// assert!(filch::sim::run(0, async { filch::sim::is_simulated() })?);
/// # Ok::<(), filch::sim::Failure>(())
/// ```
pub fn is_simulated() -> bool {
    filch_sim::is_simulated()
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
    filch_sim::try_input().expect("`sim::random` must be called inside a simulation")
}

/// Lets each timer that is set from now on fire late, by up to `jitter`, as the seed decides.
///
/// By default timers are exact, so two with different deadlines never race. With this, those whose
/// deadlines are closer than `jitter` do. None fires early.
///
/// # Panics
///
/// Outside a simulation.
///
/// # Examples
///
/// ```
/// use filch::time::{Duration, sleep, timeout};
///
/// let found = filch::sim::explore(0..100, || async {
///     filch::sim::set_timer_jitter(Duration::from_millis(5));
///     let work = sleep(Duration::from_millis(99));
///     timeout(Duration::from_millis(100), work).await.unwrap();
/// });
/// assert!(found.is_err());
/// ```
#[track_caller]
pub fn set_timer_jitter(jitter: Duration) {
    filch_sim::set_timer_jitter(jitter);
}
