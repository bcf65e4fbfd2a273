//! What a runtime adds to the future of its `block_on`: a seed, a span, and an end when a task panics.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use filch_core::task_trace;

use super::Runtime;
use crate::context;
use crate::instruments::ShutDownByPanic;
use crate::poll::MainFuture;

impl Runtime {
    /// Runs `main` on the calling thread, inside this runtime, and runs none of its tasks.
    ///
    /// # Panics
    ///
    /// As [`block_on`](crate::block_on()) does, and if a task's panic has shut the runtime down.
    #[track_caller]
    pub fn block_on<F: Future>(self: &Arc<Self>, main: Pin<&mut Option<F>>) -> F::Output {
        crate::assert_may_wait("block_on");
        let _entered = context::enter(self.clone());
        match crate::block_on(pin!(Some(self.begin_main(main)))) {
            Ok(output) => output,
            Err(shut_down) => shut_down.raise(),
        }
    }

    /// To be called on the thread that will poll the result, which drops `main` when it is dropped itself.
    #[track_caller]
    pub(crate) fn begin_main<F: Future>(
        &self,
        main: Pin<&mut Option<F>>,
    ) -> impl Future<Output = Result<F::Output, ShutDownByPanic>> {
        if let Some(seed) = &self.seeder {
            // These count down from the top, so that none is the index of a runner.
            seed(!self.seeded_calls.fetch_add(1, Relaxed));
        }
        let panics = self.instruments().and_then(|it| it.panics.as_ref());
        let (mut main, check) = (MainFuture(main), panics.map(|panics| panics.add_caller()));
        let watched = poll_fn(move |cx| {
            if let Some(Err(shut_down)) = check.as_ref().map(|check| check(cx.waker())) {
                return Poll::Ready(Err(shut_down));
            }
            let poll = main.future().poll(cx);
            // On a pool, the task that it joins may have panicked since the first look.
            match poll.is_ready() && panics.is_some_and(|panics| panics.has_fired()) {
                true => Poll::Ready(Err(ShutDownByPanic)),
                false => poll.map(Ok),
            }
        });
        task_trace::block_on(watched, size_of::<F>())
    }
}
