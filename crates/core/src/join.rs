//! The right to a task's outcome.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::task::{Poll, Waker, ready};

use crate::cell::{Header, TaskPtr};
use crate::state::AfterDetach;
use crate::{Meta, TaskFailure, TaskRef, waits};

/// Waits for a task and takes its outcome. It owns one reference; dropping it detaches the task.
#[derive(Debug)]
pub struct JoinHandle<T> {
    task: TaskPtr,
    output: PhantomData<T>,
}

// SAFETY: a shared handle gives no access to the output.
unsafe impl<T: Send> Sync for JoinHandle<T> {}

impl<T> Unpin for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    /// Takes the outcome, or has `waker` woken when there is one.
    ///
    /// # Panics
    ///
    /// If the outcome has been taken already.
    #[inline]
    pub fn poll_outcome(&mut self, waker: &Waker) -> Poll<Result<T, TaskFailure>> {
        ready!(self.poll_finished(waker));
        let header = self.header();
        assert!(
            !header.last_holder.is_joiner(),
            "a JoinHandle was polled after it had given its result"
        );
        header.last_holder.set_joiner();
        let mut outcome = MaybeUninit::<Result<T, TaskFailure>>::uninit();
        // SAFETY: the task is complete and was not joined, so the stage is ours and holds an
        // outcome of this type (rule 3).
        Poll::Ready(unsafe {
            (header.vtable.take_outcome)(self.task, outcome.as_mut_ptr().cast());
            outcome.assume_init()
        })
    }

    /// Like [`poll_outcome`](Self::poll_outcome), but leaves the outcome in the task.
    #[inline]
    pub fn poll_finished(&mut self, waker: &Waker) -> Poll<()> {
        if self.header().state.reclaim_joiner().is_err() {
            return Poll::Ready(());
        }
        // SAFETY: `JOINER` is clear (rule 4).
        unsafe {
            let kept = self.replace_joiner(None).filter(|old| old.will_wake(waker));
            self.replace_joiner(Some(kept.unwrap_or_else(|| waker.clone())));
        }
        if self.header().state.offer_joiner().is_ok() {
            return Poll::Pending;
        }
        // SAFETY: `JOINER` is still clear.
        unsafe { self.replace_joiner(None) };
        Poll::Ready(())
    }

    /// A new reference to the task.
    pub fn task(&self) -> TaskRef {
        // SAFETY: we own a reference.
        unsafe { TaskRef::acquire(self.task) }
    }

    /// The task's id, spawn line and label.
    #[inline]
    pub fn meta(&self) -> &Meta {
        &self.header().meta
    }

    /// Whether the outcome has been published.
    pub fn is_finished(&self) -> bool {
        self.header().state.is_complete()
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: we own a reference (rule 1).
        unsafe { self.task.header() }
    }

    /// # Safety
    ///
    /// `JOINER` must be clear.
    #[inline]
    unsafe fn replace_joiner(&mut self, new: Option<Waker>) -> Option<Waker> {
        // SAFETY: the slot then belongs to the handle (rule 4).
        self.header()
            .joiner
            .with_mut(|joiner| unsafe { joiner.replace(new) })
    }

    /// # Safety
    ///
    /// The task's output must be a `T`, and the caller must give up the handle's reference.
    #[inline]
    pub(crate) unsafe fn from_raw(task: TaskPtr) -> Self {
        Self {
            task,
            output: PhantomData,
        }
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        let mut joiner = None;
        match self.header().state.detach() {
            AfterDetach::Nothing => return,
            AfterDetach::DropJoiner => {
                waits::withdraw(waits::Kind::Join, None, crate::id::number(self.meta().id));
                // SAFETY: `detach` cleared `JOINER`.
                joiner = unsafe { self.replace_joiner(None) };
            }
            AfterDetach::DropOutcome if self.header().last_holder.is_joiner() => {}
            // SAFETY: the task is complete and was not joined (rule 3).
            AfterDetach::DropOutcome => unsafe { (self.header().vtable.drop_outcome)(self.task) },
        }
        // SAFETY: `detach` left us our reference.
        unsafe { self.task.release() };
        drop(joiner);
    }
}
