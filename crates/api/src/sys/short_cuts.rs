//! When a file operation may take another way than a job on the blocking pool, and how it hides that.

use std::future::poll_fn;
use std::mem;
use std::sync::LazyLock;
use std::task::{Context, Poll};

use filch_scheduler::{context, env};

/// Whether operations may be done on the spot or gathered, with system calls that Tokio does not make.
///
/// They may not if the user has turned that off, or after shutdown. Nor may they on a paused clock, where the
/// order of events is to be Tokio's, and what is cached is not up to a simulation's seed.
pub(crate) fn are_allowed() -> bool {
    static WITHOUT_A_RUNTIME: LazyLock<bool> =
        LazyLock::new(|| matches!(env::switch("FILCH_IO_URING"), Ok(None | Some(true))));

    let setting = context::with_current(|runtime| Some(runtime?.allows_file_short_cuts()));
    setting.unwrap_or_else(|| *WITHOUT_A_RUNTIME) && !clock_is_paused()
}

/// Such a clock waits for the jobs of its runtime's blocking pool, and for nothing else.
pub(crate) fn clock_is_paused() -> bool {
    #[cfg(feature = "sim")]
    return crate::runtime::driver::try_with_driver(|driver, _| driver.is_paused()) == Some(true);
    #[cfg(not(feature = "sim"))]
    false
}

/// Makes an operation that would wait for a job on Tokio pending once, so that its task's other futures are polled.
///
/// The budget cannot do this. When that is spent, it refuses the later branches of a `select!` too.
#[derive(Default)]
pub(crate) struct GiveWay {
    has_given_way: bool,
}

impl GiveWay {
    pub(crate) fn poll(&mut self, cx: &Context<'_>) -> Poll<()> {
        if mem::take(&mut self.has_given_way) {
            return Poll::Ready(());
        }
        self.has_given_way = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    pub(crate) async fn once() {
        let mut give_way = Self::default();
        poll_fn(|cx| give_way.poll(cx)).await;
    }
}
