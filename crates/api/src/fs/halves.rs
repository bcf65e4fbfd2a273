//! Lets the two halves of a split file wait for one job, whose handle remembers only one waker.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

/// The waker of each [`Half`] whose latest poll was pending.
#[derive(Default)]
pub(super) struct Halves([Option<Waker>; 2]);

#[derive(Clone, Copy)]
pub(super) enum Half {
    Read,
    Write,
}

impl Halves {
    /// Polls `operation` on behalf of `half`, without costing the other half its wake-up.
    pub(super) fn poll<T>(
        &mut self,
        half: Half,
        cx: &mut Context<'_>,
        operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let (this, other) = match (half, &mut self.0) {
            (Half::Read, [this, other]) | (Half::Write, [other, this]) => (this, other),
        };
        let poll = match other {
            Some(other) if !other.will_wake(cx.waker()) => {
                let both = Arc::new(Both([cx.waker().clone(), other.clone()]));
                operation(&mut Context::from_waker(&both.into()))
            }
            _ => operation(cx),
        };
        *this = poll.is_pending().then(|| cx.waker().clone());
        // This half may have collected the job before it woke anybody.
        if let Some(other) = other.take_if(|_| poll.is_ready()) {
            other.wake();
        }
        poll
    }
}

struct Both([Waker; 2]);

impl Wake for Both {
    fn wake(self: Arc<Self>) {
        self.0.iter().for_each(Waker::wake_by_ref);
    }
}
