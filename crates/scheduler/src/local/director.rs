//! Deciding what a local executor does next, so that a paused clock and the simulator can.

use std::time::Duration;

use filch_core::Finished;

use super::Ready;

/// Decides what a local executor does next.
///
/// # Safety
///
/// The tasks that it is given may not be `Send`, so it must keep them on this thread. It must hand back
/// or drop them all before the runtime is shut down.
pub unsafe trait Director {
    /// `ready` yields what has become ready and was not taken before, oldest first.
    fn next(&mut self, ready: impl Iterator<Item = Ready>) -> Step;

    /// The budget of the poll that is about to begin, at most the `usual` one.
    #[inline]
    fn budget(&mut self, usual: u8) -> u8 {
        usual
    }

    /// Sees each task that finishes, before its joiner does.
    fn finished(&mut self, _task: &mut Finished) {}
}

/// A [`Director`]'s decision.
#[derive(Debug)]
pub enum Step {
    /// Poll this.
    Poll(Ready),
    /// Take the driver's events without waiting.
    PollDriver,
    /// Wait for something to become ready, at most for this long. It may end early.
    Sleep(Option<Duration>),
    /// Give up on the main future.
    Stop,
}

/// Polls whatever has been ready longest, or sleeps.
#[derive(Debug)]
pub struct Fifo;

// SAFETY: it hands each task straight back.
unsafe impl Director for Fifo {
    #[inline]
    fn next(&mut self, mut ready: impl Iterator<Item = Ready>) -> Step {
        ready.next().map_or(Step::Sleep(None), Step::Poll)
    }
}
