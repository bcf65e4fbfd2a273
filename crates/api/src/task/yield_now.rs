//! Giving way to other tasks.

use std::future::poll_fn;
use std::task::Poll;

/// Lets the other ready tasks run before this one goes on.
///
/// The task wakes itself at once and goes to the back of its queue. On a pool, one that has computed
/// little since an event woke it stays ahead of heavy tasks and bursts. Dropping the future loses nothing.
///
/// On a runtime of one thread, a yield with no other task ready looks at the sockets first.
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
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        #[cfg(feature = "__os")]
        look_at_sockets();
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Tests that are written for Tokio's current-thread runtime yield once to learn of a socket's readiness.
#[cfg(feature = "__os")]
fn look_at_sockets() {
    let idle = filch_scheduler::context::with_current(|runtime| {
        runtime
            .filter(|runtime| runtime.has_only_sockets())
            .cloned()
    });
    if let Some(runtime) = idle {
        runtime.poll_driver();
    }
}
