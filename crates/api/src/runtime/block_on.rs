//! Waiting for a future outside any particular runtime.

/// Runs a future to completion on the calling thread.
///
/// The future need not be `Send`. This starts no runtime: tasks, timers and sockets that the future
/// makes go to the current runtime, or else to the default one.
///
/// Inside a task it acts as if in [`block_in_place`](crate::task::block_in_place), so other tasks keep
/// running. The task's own other `select!` or `join!` branches are frozen meanwhile.
///
/// # Panics
///
/// In a task of a runtime of one thread or of a simulation, and in a task for which no
/// thread can stand in: see [`max_blocking_threads`](super::Builder::max_blocking_threads).
///
/// # Examples
///
/// ```
/// let numbers = std::rc::Rc::new([1, 2, 3]);
/// assert_eq!(filch::block_on(async { numbers.len() }), 3);
/// ```
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    filch_scheduler::block_on(std::pin::pin!(Some(future)))
}
