//! Finishing a series of calls into user code although one of them panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::Waker;

use filch_core::unwind::{discard, wake_catching};

/// Wakes one waker, if there is one. Its panic goes to the caller.
#[inline(always)]
pub(crate) fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        let mut panic = FirstPanic::default();
        panic.wake(waker);
        panic.resume();
    }
}

/// Holds back the first panic of a series until the series is over.
#[derive(Default)]
pub(crate) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    #[inline]
    pub(crate) fn catch(&mut self, user_code: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(user_code)) {
            self.keep(payload);
        }
    }

    #[inline(always)]
    pub(crate) fn wake(&mut self, waker: Waker) {
        wake_catching(waker, |payload| self.keep(payload));
    }

    #[cold]
    fn keep(&mut self, payload: Box<dyn Any + Send>) {
        match self.0 {
            None => self.0 = Some(payload),
            Some(_) => discard(payload),
        }
    }

    /// Lets the panic go on, unless another is under way: that would abort the process.
    #[inline]
    pub(crate) fn resume(self) {
        match self.0 {
            Some(payload) if std::thread::panicking() => discard(payload),
            Some(payload) => resume_unwind(payload),
            None => {}
        }
    }
}
