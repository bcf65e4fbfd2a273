//! The macros that the crate root exports, with their documentation.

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
/// | `flavor = "multi_thread"` | The default: a [`Runtime`](crate::runtime::Runtime) with a pool of workers. |
/// | `flavor = "current_thread"` or `"local"` | A [`LocalRuntime`](crate::runtime::LocalRuntime) on the calling thread. |
/// | `worker_threads = 4` | The size of the pool. |
/// | `name = "api"` | The runtime's name. |
/// | `start_paused = true` | Starts a `LocalRuntime` with its clock paused. Needs the `sim` feature. |
/// | `tokio_context = true` | Lets tasks call libraries that need a Tokio runtime. Needs the `tokio-context` feature. |
/// | `crate = "my_filch"` | The path of this crate, if it was renamed. |
///
/// As `#[tokio::main]`, `"current_thread"` is a `Runtime` from `Builder::new_current_thread`, as in
/// Tokio, and the feature that brings `sim` is `test-util`.
///
/// # Panics
///
/// The function panics with the cause if the runtime cannot be built.
pub use crate::facade::macros::main;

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
pub use crate::facade::macros::test;

/// Waits on several futures in one task, and runs the handler of the first that is ready.
///
/// ```text
/// select! {
///     biased;                                        // optional
///     pattern = future => handler,
///     pattern = future, if precondition => handler,
///     #[cfg(unix)]
///     pattern = future => handler,
///     else => handler,                               // optional
/// }
/// ```
///
/// 1. Every precondition is evaluated. One that is false disables its branch.
/// 2. Every future expression is evaluated, those of disabled branches too. It may be anything that
///    implements [`IntoFuture`].
/// 3. The enabled futures are polled. One whose output does not match its pattern is disabled, and
///    the wait goes on.
/// 4. At the first output that matches, **all the futures are dropped**. Then its handler runs and
///    gives the macro its value. It may `.await`, `break`, `return` and use `?`.
/// 5. If every branch is disabled, the `else` handler runs.
///
/// Polling starts at a random branch, so that one that is always ready cannot starve the rest. In a
/// simulation the seed makes that choice. `biased;` polls from the top instead.
///
/// It yields if the task's [budget](crate::task::coop) is spent. With `filch` alone, whose channels
/// charge nothing, it also takes a unit when it ends, so that a loop around it lets other tasks run.
///
/// # Cancel safety
///
/// The futures that lose are dropped half way, and each async method says what that costs. To keep
/// a future across the turns of a loop, [`pin!`](crate::pin) it outside and select on `&mut future`.
///
/// # Panics
///
/// If every branch is disabled and there is no `else`.
///
/// # Examples
///
/// ```
/// use std::future::{pending, ready};
///
/// # filch::block_on(async {
/// let answer: u32 = filch::select! {
///     Some(number) = ready(None) => number,
///     number = pending() => number,
///     text = ready("42") => text.parse().unwrap(),
/// };
/// assert_eq!(answer, 42);
/// # });
/// ```
#[macro_export]
macro_rules! select {
    ($($branches:tt)*) => {
        $crate::__private::select! { $crate $($branches)* }
    };
}
