//! Running the body of a `#[test]` under seeds.

use std::pin::Pin;

use crate::replay::Settings;
use crate::run::{Plan, simulate};
use crate::seed_process;
use crate::watchdog::Watchdog;

/// One run of a test. It is boxed, so that the simulator is not compiled anew for each test.
pub type Body<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// The report of a test that has failed under some seed.
#[derive(Debug)]
pub struct TestFailure {
    /// What to show.
    pub text: String,
    /// Whether the test's own body panicked.
    pub is_own_panic: bool,
}

/// Runs `body` under the first `seeds` seeds, until one fails.
///
/// Each has a thread of its own, since std draws a thread's hash keys once, and libraries keep generators in
/// thread-locals. Where it can, each has a process of its own too, so that statics start afresh. A replay stays
/// in this process, where a debugger can follow it.
#[track_caller]
pub fn run_test<'a>(
    seeds: u64,
    body: &mut (dyn FnMut() -> Body<'a> + Send),
) -> Result<(), TestFailure> {
    let (settings, watchdog) = (Settings::read(), Watchdog::new());
    let mut on_new_thread =
        |plan: &Plan| watchdog.watch_new_thread(|| simulate(plan, Some(&watchdog), &mut *body));
    let search = |run: &mut dyn FnMut(&Plan) -> _| {
        (settings.try_seeds(0..seeds, run)).map_err(|failure| TestFailure {
            text: failure.to_string(),
            is_own_panic: failure.is_own_panic,
        })
    };
    if settings.only_seed.is_none()
        && let Some(verdict) = seed_process::search_in_processes(&search, &mut on_new_thread)
    {
        return verdict;
    }
    search(&mut on_new_thread)
}

/// Tries seeds with the function that it is given.
pub(crate) type Search<'a> =
    &'a dyn Fn(&mut dyn FnMut(&Plan) -> crate::run::Run) -> Result<(), TestFailure>;
