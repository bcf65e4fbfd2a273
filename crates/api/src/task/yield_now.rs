//! Giving way to other tasks.

use std::future::poll_fn;
use std::task::Poll;

/// Lets the other ready tasks run before this one goes on.
///
/// On a pool, the task goes to the back of its queue. If it has used little CPU since an event last
/// woke it, it still goes ahead of tasks that compute for long, and of a large batch of new ones.
/// On a runtime of one thread, it goes on once the runtime has looked at its timers and sockets.
///
/// # Cancel safety
///
/// Dropping the future loses nothing.
///
/// # Examples
///
/// ```
/// filch::runtime::LocalRuntime::new()?.block_on(async {
///     let other = filch::spawn(async {});
///     filch::task::yield_now().await;
///     assert!(other.is_finished());
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
pub async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if filch_core::leaves::are_traced() {
            filch_core::budget::refuse(cx.waker());
            return Poll::Pending;
        }
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        filch_core::budget::wake_after_yield(cx.waker());
        Poll::Pending
    })
    .await;
}
