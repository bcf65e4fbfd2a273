//! The ways to start a task or a blocking job.

use filch_core::task_trace::{Kind, Spawned};
use filch_core::{Meta, Runnable};

use super::JoinHandle;
use crate::runtime::{Handle, context};

/// Whether to box a future or job first, so that a debug build does not copy it all the way down the stack.
pub(crate) const fn is_large<F>() -> bool {
    size_of::<F>() > 16 * 1024
}

/// Starts a task on the current runtime or, on a thread that has none, on the default runtime.
///
/// The task runs whether or not its handle is kept. If the runtime has begun to shut down, the future
/// is dropped at once and the handle reports cancellation.
///
/// # Panics
///
/// If the default runtime is needed and cannot be started.
///
/// # Examples
///
/// ```
/// let task = filch::spawn(async { 6 * 7 });
/// assert_eq!(task.join()?, 42);
/// # Ok::<(), filch::task::JoinError>(())
/// ```
///
/// A task may outlive its caller, so it owns what it uses. Share data through an `Arc`:
///
/// ```
/// use std::sync::Arc;
///
/// # filch::block_on(async {
/// let words = Arc::new(["work", "stealing"]);
/// let tasks = [0, 1].map(|index| {
///     let words = words.clone();
///     filch::spawn(async move { words[index].len() })
/// });
///
/// let [first, second] = tasks;
/// assert_eq!(first.await? + second.await?, 12);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[track_caller]
#[inline]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    spawn_with(future, Meta::plain(), None)
}

/// Spawns on `runtime`, or else as [`spawn`] does.
#[inline]
pub(crate) fn spawn_with<F>(
    future: F,
    meta: Meta,
    runtime: Option<&Handle>,
) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    filch_core::waits::note_spawn(meta.id);
    let (task, handle) = if const { is_large::<F>() } {
        filch_core::new_task_from(Box::pin(future), meta, Spawned::boxed::<F>(Kind::Task))
    } else {
        filch_core::new_task(future, meta)
    };
    submit(task, runtime);
    JoinHandle(handle)
}

#[inline(never)]
fn submit(task: Runnable, runtime: Option<&Handle>) {
    if let Some(runtime) = runtime {
        runtime.0.spawn(task);
    } else if let Err(task) = filch_scheduler::spawn_on_current(task) {
        spawn_on_default(task);
    }
}

#[inline(never)]
fn spawn_on_default(task: Runnable) {
    context::default_runtime().spawn(task);
}

/// Starts a task that need not be `Send`: in the current [`LocalSet`](super::LocalSet), or else on the current
/// [`LocalRuntime`](crate::runtime::LocalRuntime) or simulation.
///
/// # Panics
///
/// If there is none of those, or the runtime belongs to another thread.
///
/// # Examples
///
/// ```
/// let answer = filch::runtime::LocalRuntime::new()?.block_on(async {
///     let shared = std::rc::Rc::new(42);
///     filch::task::spawn_local(async move { *shared }).await
/// })?;
/// assert_eq!(answer, 42);
/// # Ok::<(), std::io::Error>(())
/// ```
#[track_caller]
pub fn spawn_local<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + 'static,
    F::Output: 'static,
{
    spawn_local_with(future, Meta::plain())
}

#[track_caller]
#[inline(always)]
pub(super) fn spawn_local_with<F: Future + 'static>(
    future: F,
    meta: Meta,
) -> JoinHandle<F::Output> {
    let spawned = if const { is_large::<F>() } {
        filch_scheduler::spawn_local(Box::pin(future), meta)
    } else {
        filch_scheduler::spawn_local(future, meta)
    };
    JoinHandle(spawned.expect(
        "`spawn_local` must be called inside a LocalSet, or a LocalRuntime on its own thread",
    ))
}

/// Runs a function that blocks on a separate pool of threads.
///
/// The pool grows as needed, up to [`max_blocking_threads`](crate::runtime::Builder::max_blocking_threads),
/// and shrinks when idle. A job that has started cannot be aborted. Shutdown waits for it, and runs those that are
/// queued. If the pool has no thread and cannot start one, the handle reports a panic whose message gives the cause.
///
/// # Panics
///
/// If the default runtime is needed and cannot be started.
///
/// # Examples
///
/// A job waits on one of std's channels, which a task must not do:
///
/// ```
/// use filch::task::spawn_blocking;
///
/// # filch::block_on(async {
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let total = spawn_blocking(move || receiver.iter().sum::<u32>());
///
/// sender.send(40).unwrap();
/// sender.send(2).unwrap();
/// drop(sender);
/// assert_eq!(total.await?, 42);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[track_caller]
pub fn spawn_blocking<F, R>(job: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    Handle::current().spawn_blocking(job)
}

/// Runs a function that blocks on this thread, while another thread stands in for the worker.
///
/// Unlike [`spawn_blocking`], the function may borrow. The task's other `select!` or `join!`
/// branches are frozen until it returns. If a task calls this twice in one poll, the other thread
/// stays until that poll ends, so that a loop of calls is cheap. Outside a task this just calls it.
///
/// # Panics
///
/// On a [`LocalRuntime`](crate::runtime::LocalRuntime) or a current-thread runtime, and in a
/// simulation that has no threads.
///
/// # Examples
///
/// ```
/// let task = filch::spawn(async {
///     let mut numbers = vec![3, 1, 2];
///     filch::task::block_in_place(|| numbers.sort());
///     numbers
/// });
/// assert_eq!(task.join()?, [1, 2, 3]);
/// # Ok::<(), filch::task::JoinError>(())
/// ```
#[track_caller]
pub fn block_in_place<F, R>(body: F) -> R
where
    F: FnOnce() -> R,
{
    filch_scheduler::block_in_place(body)
}
