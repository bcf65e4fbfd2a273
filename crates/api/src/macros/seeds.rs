//! What `#[test]` calls to run a test under seeds, in a build that has the simulator.

use std::cell::Cell;
use std::process::ExitCode;

use super::entry::{UnderSeeds, refuse_seeds, seeds_asked_for};

thread_local!(static EXPECTS_PANIC: Cell<bool> = const { Cell::new(false) });

/// Begins a test that has `#[should_panic]`.
pub fn expect_panic() {
    EXPECTS_PANIC.set(true);
}

/// Passes on the expansion of an option that needs the simulator.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_simulator {
    ($option:literal, $($code:tt)*) => { $($code)* };
}

/// Begins a test that cannot be run under seeds, and fails it if they are asked for.
#[track_caller]
pub fn unfit_for_seeds() {
    refuse_seeds(
        "this test cannot run under seeds: it must take no arguments, and return `()`, an \
         `ExitCode` or a `Result` of those",
    );
}

/// Runs `body` under `FILCH_SEEDS` seeds, or else under `seeds`, and panics at the first failure.
#[track_caller]
pub fn run_seeds<T: TestOutput, F: Future<Output = T>>(
    seeds: u64,
    mut body: impl FnMut() -> F + Send,
) {
    let verdict = filch_sim::run_test(seeds_asked_for().unwrap_or(seeds), &mut || {
        let run = Box::pin(body());
        Box::pin(async { run.await.assert_success() })
    });
    match verdict {
        Ok(()) => {}
        // A panic would pass such a test. Returning fails it.
        Err(failure) if EXPECTS_PANIC.take() && !failure.is_own_panic => eprintln!(
            "{}\n`#[should_panic]` accepts only a panic of the test's own body.",
            failure.text
        ),
        Err(failure) => panic!("{}", failure.text),
    }
}

/// What a test that runs under seeds may return.
#[diagnostic::on_unimplemented(message = "a test with `seeds` returns `()` or a `Result`")]
pub trait TestOutput {
    /// Panics unless the test has passed.
    fn assert_success(self);

    /// Stands for the outputs of all seeds, which stay on their threads.
    fn success() -> Self;
}

impl TestOutput for () {
    fn assert_success(self) {}

    fn success() {}
}

impl TestOutput for ExitCode {
    fn assert_success(self) {
        assert_eq!(self, ExitCode::SUCCESS, "the test returned a failure");
    }

    fn success() -> ExitCode {
        ExitCode::SUCCESS
    }
}

impl<T: TestOutput, E: std::fmt::Debug> TestOutput for Result<T, E> {
    fn assert_success(self) {
        self.expect("the test returned an error").assert_success();
    }

    fn success() -> Self {
        Ok(T::success())
    }
}

impl<T: TestOutput> UnderSeeds<T> {
    /// Returns `None` if the test is to run as usual.
    #[track_caller]
    pub fn run_if_asked<F: Future<Output = T>>(self, body: impl FnMut() -> F + Send) -> Option<T> {
        run_seeds(seeds_asked_for()?, body);
        Some(T::success())
    }
}
