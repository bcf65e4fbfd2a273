//! What the expansions of our macros call. It is not part of the API, and changes without notice.

use std::io;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

pub use filch_macros::select;
use filch_scheduler::budget;

use crate::runtime::{LocalRuntime, Runtime};
#[cfg(feature = "sim")]
pub use crate::sim::test_runner::{CannotRunUnderSeeds, TestOutput, UnderSeeds, run_seeds};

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

/// Begins a test that cannot be run under seeds, and fails it if they are asked for.
#[track_caller]
pub fn unfit_for_seeds() {
    let cause = cfg_select! {
        feature = "sim" => {
            "this test cannot run under seeds: it must take no arguments, and return `()`, an \
             `ExitCode` or a `Result` of those"
        }
        _ => {
            "the simulator is not compiled in: add the feature `sim` to `filch`, or `test-util` to \
             `tokio`, under [dev-dependencies]"
        }
    };
    assert!(
        crate::env::seeds().is_none(),
        "FILCH_SEEDS is set, but {cause}"
    );
}

/// Stands for a value of the type that a function returns, in code that never runs.
pub fn returned<T>(_: PhantomData<T>) -> T {
    unreachable!("only the type of this call matters")
}

/// The future of a `select!`. Once it is ready, the task no longer waits for the other branches.
#[inline]
pub fn poll_branches<T>(
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> impl Future<Output = T> {
    std::future::poll_fn(move |cx| filch_core::waits::Mark::now().unless_pending(poll(cx)))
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
        budget::spend();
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
