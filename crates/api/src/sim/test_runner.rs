//! Running the body of a `#[test]` under seeds. The macros' expansions call this.

use std::marker::PhantomData;
use std::pin::Pin;
use std::process::ExitCode;
use std::{panic, thread};

use super::replay::try_seeds;
use super::simulate;
use crate::env;

/// Runs `body` under `FILCH_SEEDS` seeds, or else under `seeds`, and panics at the first failure.
#[track_caller]
pub fn run_seeds<T: TestOutput, F: Future<Output = T>>(
    seeds: u64,
    mut body: impl FnMut() -> F + Send,
) {
    // Boxed, so that the simulator is not compiled anew for each test.
    run_on_new_threads(env::seeds().unwrap_or(seeds), &mut || {
        let run = Box::pin(body());
        Box::pin(async { run.await.assert_success() })
    });
}

type Body<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// std draws a thread's hash keys once, and libraries keep generators in thread-locals. So on a used
/// thread a seed would depend on those before it.
#[track_caller]
fn run_on_new_threads<'a>(seeds: u64, body: &mut (dyn FnMut() -> Body<'a> + Send)) {
    let name = thread::current().name().map(str::to_owned);
    let outcome = try_seeds(0..seeds, |seed| {
        let run = || simulate(seed, &mut *body);
        let mut builder = thread::Builder::new();
        if let Some(name) = &name {
            builder = builder.name(name.clone());
        }
        let ended = thread::scope(|scope| {
            builder
                .spawn_scoped(scope, run)
                .expect("cannot start a seed's thread")
                .join()
        });
        ended.unwrap_or_else(|payload| panic::resume_unwind(payload))
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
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

/// Runs an ordinary test that returns `T` under seeds, if `FILCH_SEEDS` asks for that.
///
/// Every test must still compile. So where `T` is no [`TestOutput`], the inherent method does not
/// apply, and the call finds that of [`CannotRunUnderSeeds`].
#[derive(Debug)]
pub struct UnderSeeds<T>(pub PhantomData<T>);

impl<T: TestOutput> UnderSeeds<T> {
    /// Returns `None` if the test is to run as usual.
    #[track_caller]
    pub fn run_if_asked<F: Future<Output = T>>(self, body: impl FnMut() -> F + Send) -> Option<T> {
        run_seeds(env::seeds()?, body);
        Some(T::success())
    }
}

/// See [`UnderSeeds`].
pub trait CannotRunUnderSeeds<T>: Sized {
    /// Returns `None`, or panics if seeds are asked for.
    #[track_caller]
    fn run_if_asked<F>(self, _body: impl FnMut() -> F) -> Option<T> {
        crate::__private::unfit_for_seeds();
        None
    }
}

impl<T> CannotRunUnderSeeds<T> for UnderSeeds<T> {}
