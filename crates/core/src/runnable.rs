//! The right to poll a task, and what becomes of it after a poll.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Context;

use crate::cell::{Header, TaskPtr};
use crate::state::{AfterComplete, AfterStart, AfterSuspend};
use crate::{Meta, OwnedTasks, TaskFailure, TaskRef, Usage, current, probe, unwind, waker};

/// A task that is ready to be polled. It owns the run reference; dropping it cancels the task.
#[derive(Debug)]
pub struct Runnable(TaskPtr);

/// What a poll left for the scheduler to do.
#[derive(Debug)]
#[must_use]
pub enum Polled {
    /// Nothing: a wake will pass the task to its owner.
    Suspended,
    /// The task was woken during its poll, and must be queued again.
    Woken(Runnable),
    /// The future has been dropped.
    Finished(Finished),
}

/// A task whose outcome is stored but not yet visible. Dropping this publishes it, so whatever the
/// scheduler does first is seen by the joiner. It owns the run reference.
#[derive(Debug)]
pub struct Finished(TaskPtr);

impl Runnable {
    /// Polls the task once, or cancels it if it was aborted. No panic escapes.
    ///
    /// The first time that it is pending, the task joins `owner`, or is cancelled if that is closed.
    #[inline(always)]
    pub fn run(self, owner: &Arc<OwnedTasks>) -> Polled {
        self.run_and(owner, |_| {})
    }

    /// The same, but a task that is pending is shown to `after_poll` before another thread can have it.
    #[inline(always)]
    pub fn run_and(self, owner: &Arc<OwnedTasks>, after_poll: impl FnOnce(&Self)) -> Polled {
        let start = self.header().state.start();
        if let AfterStart::Cancel = start {
            return Polled::Finished(self.fail(TaskFailure::Cancelled));
        }
        let task = self.0;
        // SAFETY: the run reference outlives `entered` and the waker. A deferred reference is counted below.
        let (entered, waker) = unsafe { (current::Entered::for_poll(task), waker::borrowed(task)) };
        // SAFETY: we hold the `Runnable` (rules 2 and 7).
        let poll = unsafe {
            if let AfterStart::Probe = start {
                probe::poll(task)
            } else {
                task.clear_waits();
                (self.header().vtable.poll)(task, &mut Context::from_waker(&waker))
            }
        };
        let exited = entered.exit();

        let goes_on = poll.is_pending() && (self.owner().is_some() || self.adopt(owner));
        if goes_on {
            after_poll(&self);
        }
        if goes_on
            && !exited.woke_itself
            && let AfterSuspend::Forget = self.header().state.suspend(exited.has_deferred_reference)
        {
            std::mem::forget(self);
            return Polled::Suspended;
        }
        if exited.has_deferred_reference {
            self.header().state.acquire();
        }
        if goes_on {
            Polled::Woken(self)
        } else if poll.is_ready() {
            Polled::Finished(self.into_finished())
        } else {
            Polled::Finished(self.fail(TaskFailure::Cancelled))
        }
    }

    /// Drops the future unpolled, and makes `failure` the outcome.
    #[cold]
    pub fn fail(self, failure: TaskFailure) -> Finished {
        // SAFETY: we hold the `Runnable` (rule 2), and so a reference.
        unsafe {
            let entered = current::Entered::new(self.0);
            (self.header().vtable.fail)(self.0, failure);
            entered.exit();
        }
        self.into_finished()
    }

    /// A new reference to the task.
    pub fn task(&self) -> TaskRef {
        // SAFETY: we own the run reference.
        unsafe { TaskRef::acquire(self.0) }
    }

    /// The task's id, spawn line and label.
    #[inline]
    pub fn meta(&self) -> &Meta {
        &self.header().meta
    }

    /// Whether it has yet to be suspended for the first time.
    #[inline]
    pub fn is_new(&self) -> bool {
        self.owner().is_none()
    }

    /// Whether something has woken it while it was being polled or was queued. Waking itself does not count.
    #[inline]
    pub fn is_notified(&self) -> bool {
        self.header().state.is_notified()
    }

    /// The index that was last [set](Self::set_last_worker), if it was under 254.
    #[inline]
    pub fn last_worker(&self) -> Option<usize> {
        self.header().last_holder.worker()
    }

    /// Remembers who is about to poll it.
    #[inline]
    pub fn set_last_worker(&self, index: usize) {
        self.header().last_holder.set_worker(index);
    }

    /// What was last [set](Self::set_usage), and at first [`Usage::NONE`].
    #[inline]
    pub fn usage(&self) -> Usage {
        self.header().usage_and_origin.usage()
    }

    /// Remembers how much it has computed.
    #[inline]
    pub fn set_usage(&self, usage: Usage) {
        self.header().usage_and_origin.set_usage(usage);
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: we own the run reference (rule 1).
        unsafe { self.0.header() }
    }

    #[inline]
    fn owner(&self) -> Option<&OwnedTasks> {
        // SAFETY: we hold the `Runnable` (rule 5).
        unsafe { self.0.owner() }
    }

    fn adopt(&self, owner: &Arc<OwnedTasks>) -> bool {
        // SAFETY: `into_finished` removes the task before the run reference can be released.
        let accepted = unsafe { owner.insert(self.0) };
        if accepted {
            // SAFETY: we hold the `Runnable`, and the task has never been suspended (rule 5).
            self.header()
                .owner
                .with_mut(|field| unsafe { *field = Some(Arc::clone(owner)) });
        }
        accepted
    }

    /// To be called once the stage holds the outcome.
    #[inline]
    fn into_finished(self) -> Finished {
        if let Some(owner) = self.owner() {
            // SAFETY: `adopt` inserted the task there, and a task finishes once.
            unsafe { owner.remove(self.0) };
        }
        Finished(ManuallyDrop::new(self).0)
    }

    /// # Safety
    ///
    /// The task must be active, and the caller must give up the right to poll it.
    #[inline]
    pub(crate) unsafe fn from_raw(task: TaskPtr) -> Self {
        Self(task)
    }

    #[inline]
    pub(crate) fn into_raw(self) -> NonNull<Header> {
        ManuallyDrop::new(self).0.0
    }
}

impl Drop for Runnable {
    fn drop(&mut self) {
        drop(Self(self.0).fail(TaskFailure::Cancelled));
    }
}

impl Finished {
    /// Why the task has no output, if it has none.
    pub fn failure(&mut self) -> Option<&TaskFailure> {
        // SAFETY: the stage holds the outcome and is ours until we are dropped (rule 2).
        unsafe { (self.0.header().vtable.failure)(self.0).map(|failure| failure.as_ref()) }
    }

    /// A new reference to the task.
    pub fn task(&self) -> TaskRef {
        // SAFETY: we own the run reference.
        unsafe { TaskRef::acquire(self.0) }
    }
}

impl Drop for Finished {
    #[inline]
    fn drop(&mut self) {
        let task = self.0;
        // SAFETY: each arm gives up the run reference as its last use of the header.
        let header = unsafe { task.header() };
        match header.state.complete() {
            AfterComplete::Nothing => {}
            AfterComplete::WakeJoiner => {
                // SAFETY: we set `COMPLETE` while `JOINER` was set (rule 4).
                let joiner = header.joiner.with_mut(|joiner| unsafe { (*joiner).take() });
                // SAFETY: `complete` left us the run reference.
                unsafe { task.release() };
                unwind::wake(joiner.expect("JOINER is set only over a waker"));
            }
            // SAFETY: the task is not complete yet, so the outcome is ours (rule 2), and so is the
            // run reference.
            AfterComplete::DropOutcome => unsafe {
                (header.vtable.drop_outcome)(task);
                task.after_release(header.state.complete_detached());
            },
        }
    }
}
