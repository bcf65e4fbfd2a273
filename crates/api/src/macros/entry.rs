//! `#[main]` and `#[test]`, and what their expansions call.

use std::io;
use std::marker::PhantomData;
use std::pin::{Pin, pin};

use super::seeds::unfit_for_seeds;
use crate::runtime::{LocalRuntime, Runtime};

/// Runs an async function on a runtime of its own, which is shut down when the function returns.
///
/// ```
/// #[filch::main]
/// async fn main() {
///     assert_eq!(filch::spawn(async { 6 * 7 }).await.unwrap(), 42);
/// }
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `flavor = "multi_thread"` | The default: a [`Runtime`] with a pool of workers. |
/// | `flavor = "current_thread"` | A `Runtime` that runs its tasks on the calling thread. |
/// | `flavor = "local"` | A [`LocalRuntime`], whose tasks need not be `Send`. |
/// | `worker_threads = 4` | The size of the pool. |
/// | `name = "api"` | The runtime's name. |
/// | `start_paused = true` | Starts with the clock paused. It needs a flavor of one thread, and the feature `test-util` or `sim`. |
/// | `crate = "my_filch"` | The path of this crate, if it was renamed. |
///
/// # Panics
///
/// The function panics with the cause if the runtime cannot be built.
pub use filch_macros::main;

/// Runs an async test on a runtime of its own.
///
/// It takes the options of [`main`], but the default flavor is `"current_thread"`: tasks run on the
/// test's thread, in the order in which they become ready.
///
/// ```
/// #[filch::test]
/// async fn a_task_returns_its_output() {
///     assert_eq!(filch::spawn(async { 6 * 7 }).await.unwrap(), 42);
/// }
///
/// #[filch::test(flavor = "multi_thread", worker_threads = 2)]
/// async fn on_a_pool() {}
/// ```
///
/// With the `sim` feature, `seeds = 500` runs the body in 500 simulations, each with another
/// interleaving. The test fails at the first one that panics, deadlocks or returns `Err`, and says
/// how to replay it. Such a test returns `()` or a `Result`.
pub use filch_macros::test;

/// The body of a function that runs on a `Runtime`.
#[track_caller]
pub fn run<T>(runtime: io::Result<Runtime>, body: impl Future<Output = T>) -> T {
    built(runtime).block_on(erased(pin!(body)))
}

/// The body of a function that runs on a `LocalRuntime`.
#[track_caller]
pub fn run_locally<T>(runtime: io::Result<LocalRuntime>, body: impl Future<Output = T>) -> T {
    built(runtime).block_on(erased(pin!(body)))
}

/// Runs an ordinary test that returns `T` under seeds, if `FILCH_SEEDS` asks for that.
///
/// Every test must still compile. So where `T` is no `TestOutput`, the inherent method does not
/// apply, and the call finds that of [`CannotRunUnderSeeds`].
#[derive(Debug)]
pub struct UnderSeeds<T>(pub PhantomData<T>);

/// See [`UnderSeeds`].
pub trait CannotRunUnderSeeds<T>: Sized {
    /// Returns `None`, or panics if seeds are asked for.
    #[track_caller]
    fn run_if_asked<F>(self, _body: impl FnMut() -> F) -> Option<T> {
        unfit_for_seeds();
        None
    }
}

impl<T> CannotRunUnderSeeds<T> for UnderSeeds<T> {}

/// How many seeds this thread's test is to run under, unless `FILCH_SEEDS_SKIP` has a part of its name.
#[track_caller]
pub(super) fn seeds_asked_for() -> Option<u64> {
    match filch_scheduler::env::number("FILCH_SEEDS", 1..=u64::MAX) {
        Ok(seeds) => seeds.filter(|_| !is_skipped()),
        Err(error) => panic!("{error}"),
    }
}

fn is_skipped() -> bool {
    let (skipped, thread) = (std::env::var_os("FILCH_SEEDS_SKIP"), std::thread::current());
    skipped.zip(thread.name()).is_some_and(|(skipped, test)| {
        let skipped = skipped.to_string_lossy();
        let mut parts = skipped.split(',').map(str::trim);
        parts.any(|part| !part.is_empty() && test.contains(part))
    })
}

/// Fails the test for this `cause`, if seeds are asked for.
#[track_caller]
pub(super) fn refuse_seeds(cause: &str) {
    assert!(
        seeds_asked_for().is_none(),
        "FILCH_SEEDS is set, but {cause}"
    );
}

/// Stands for a value of the type that a function returns, in code that never runs.
pub fn returned<T>(_: PhantomData<T>) -> T {
    unreachable!("only the type of this call matters")
}

#[track_caller]
fn built<R>(runtime: io::Result<R>) -> R {
    match runtime {
        Ok(runtime) => runtime,
        Err(error) => panic!("cannot start the runtime: {error}"),
    }
}

/// Has `block_on` compiled once for each output type rather than once for each test.
fn erased<T>(body: Pin<&mut dyn Future<Output = T>>) -> Pin<&mut dyn Future<Output = T>> {
    body
}
