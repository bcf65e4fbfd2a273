//! What the expansions of our macros call. It is not part of the API, and changes without notice.

use std::io;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

pub use filch_macros::select;
use filch_scheduler::budget;

use crate::runtime::{LocalRuntime, Runtime};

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

/// The body of a test with `seeds`.
#[cfg(feature = "sim")]
#[track_caller]
pub fn run_seeds<T: TestOutput, F: Future<Output = T>>(seeds: u64, mut body: impl FnMut() -> F) {
    let outcome = crate::sim::explore(0..seeds, || {
        let run = body();
        async { run.await.assert_success() }
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// What a test with `seeds` may return.
#[cfg(feature = "sim")]
#[diagnostic::on_unimplemented(message = "a test with `seeds` returns `()` or a `Result`")]
pub trait TestOutput {
    /// Panics, and so fails the seed, if this is an error.
    fn assert_success(self);
}

#[cfg(feature = "sim")]
impl TestOutput for () {
    fn assert_success(self) {}
}

#[cfg(feature = "sim")]
impl<T: TestOutput, E: std::fmt::Debug> TestOutput for Result<T, E> {
    fn assert_success(self) {
        self.expect("the test returned an error").assert_success();
    }
}

/// Stands for a value of the type that a function returns, in code that never runs.
pub fn returned<T>(_: PhantomData<T>) -> T {
    unreachable!("only the type of this call matters")
}

/// Makes `select!` yield once the task's budget is spent, without spending any. Otherwise a branch
/// that charges no budget would win every time from then on.
#[inline]
pub fn poll_budget(cx: &mut Context<'_>) -> Poll<()> {
    match budget::has_remaining() {
        true => Poll::Ready(()),
        false => budget::charge(cx.waker()),
    }
}

/// Takes a unit for a `select!` that has ended, so that a loop of them yields even if no branch
/// charges anything. Taken any earlier, it might be the one that a ready branch needs.
#[inline]
pub fn spend_budget() {
    if crate::facade::macros::SELECT_SPENDS_BUDGET && budget::has_remaining() {
        let _granted = budget::charge(Waker::noop());
    }
}

/// The order in which one poll of `select!` tries its branches.
#[inline]
pub fn polling_order(branches: &[usize], is_biased: bool) -> impl Iterator<Item = usize> {
    let first = match is_biased || branches.len() < 2 {
        true => 0,
        false => random_below(branches.len()),
    };
    let (before, from_first) = branches.split_at(first);
    from_first.iter().chain(before).copied()
}

#[inline]
fn random_below(limit: usize) -> usize {
    use std::cell::Cell;
    use std::hash::{BuildHasher, RandomState};

    thread_local! {
        // Our own, so that `select!` neither follows nor disturbs a `fastrand::seed` of the user's.
        static STATE: Cell<u64> = Cell::new(RandomState::new().hash_one(()));
    }

    #[cfg(feature = "sim")]
    if let Some(random) = crate::sim::try_random() {
        return (random % limit as u64) as usize;
    }
    let mut generator = fastrand::Rng::with_seed(STATE.get());
    let random = generator.usize(..limit);
    STATE.set(generator.get_seed());
    random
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
