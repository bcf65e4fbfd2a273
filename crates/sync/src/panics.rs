//! Finishing a series of calls into user code although one of them panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::Waker;

use filch_core::unwind::discard;
use filch_core::wake_task;

/// Wakes one waker, if there is one. Its panic goes to the caller.
#[inline(always)]
pub(crate) fn wake(waker: Option<Waker>) {
    #[inline(never)]
    fn wake_foreign(waker: Waker) {
        let mut panic = FirstPanic::default();
        panic.wake_foreign(waker);
        panic.resume();
    }

    if let Some(Err(waker)) = waker.map(wake_task) {
        wake_foreign(waker);
    }
}

/// Holds back the first panic of a series until the series is over.
#[derive(Default)]
pub(crate) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    #[inline]
    pub(crate) fn catch(&mut self, user_code: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(user_code)) {
            match self.0 {
                None => self.0 = Some(payload),
                Some(_) => discard(payload),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn wake(&mut self, waker: Waker) {
        if let Err(waker) = wake_task(waker) {
            self.wake_foreign(waker);
        }
    }

    /// Waking by value would drop the waker while its panic unwinds, and a second one would abort.
    #[inline(never)]
    fn wake_foreign(&mut self, waker: Waker) {
        self.catch(|| waker.wake_by_ref());
        self.catch(|| drop(waker));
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
