//! The task's state machine: seven flags and a reference count in one word.
//!
//! | Bits | Name | Meaning |
//! |---|---|---|
//! | 0 | `ACTIVE` | a `Runnable` exists, queued or being polled; stays set once the task ends |
//! | 1 | `NOTIFIED` | a wake arrived while `ACTIVE`, and no poll has started since |
//! | 2 | `ABORTED` | the next start drops the future in place of polling it |
//! | 3 | `COMPLETE` | the future is gone and its outcome has been published |
//! | 4 | `HANDLE` | the `JoinHandle` will take or drop the outcome |
//! | 5 | `JOINER` | the header holds a waker for the completing thread to take |
//! | 6 | `PROBED` | the next poll is [probed](crate::probe) |
//! | 7.. | | the reference count |
//!
//! A task is *suspended* (neither `ACTIVE` nor `NOTIFIED`), *active*, *active and notified*, or *complete*.
//!
//! | Event | From | To | The caller must |
//! |---|---|---|---|
//! | [`wake`](State::wake), [`abort`](State::abort), [`probe`](State::probe) | suspended | active | schedule a new `Runnable` |
//! | | active | active, notified | |
//! | [`wake_and_release`](State::wake_and_release) | | as `wake`, one reference less | the same, or free the task |
//! | [`freeze`](State::freeze) | suspended | active | `suspend` it, and schedule it if that fails |
//! | [`start`](State::start) | active | active, not notified | poll, or cancel if `ABORTED` |
//! | [`suspend`](State::suspend) | active | suspended, and a deferred reference is counted | forget the `Runnable` |
//! | | active, notified | the same | queue the `Runnable` again |
//! | [`complete`](State::complete) | `HANDLE` | complete, one reference less | |
//! | | `HANDLE`, `JOINER` | complete | take the waker, release, wake it |
//! | | no `HANDLE` | the same | drop the outcome, then [`complete_detached`](State::complete_detached) |
//! | [`reclaim_joiner`](State::reclaim_joiner) | not complete | no `JOINER` | |
//! | [`offer_joiner`](State::offer_joiner) | not complete | `JOINER` | |
//! | [`detach`](State::detach) | not complete | no `HANDLE`, one reference less | |
//! | | not complete, `JOINER` | neither flag | drop the waker, release |
//! | | complete | the same | drop the outcome unless taken, release |
//!
//! A task that wakes itself during its own poll stays active and touches none of this.
//!
//! Most polls clone the task's own waker once and then suspend. To save an atomic operation, the count of a
//! poll's first such clone is *deferred*: [`suspend`](State::suspend) adds it in the same update that clears
//! `ACTIVE`, and a poll that ends in any other way adds it with [`acquire`](State::acquire).
//!
//! Until then the count is one too low. For example, a detached task has a count of one, for its `Runnable`.
//! It sends a clone of its waker to another thread, which drops it, and the count is zero though the poll is
//! still running. So a count of zero frees a task only if it is also `COMPLETE`, by which time nothing is deferred.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::sync::AtomicUsize;

const ACTIVE: usize = 1 << 0;
const NOTIFIED: usize = 1 << 1;
const ABORTED: usize = 1 << 2;
const COMPLETE: usize = 1 << 3;
const HANDLE: usize = 1 << 4;
const JOINER: usize = 1 << 5;
const PROBED: usize = 1 << 6;
const REFERENCE: usize = 1 << 7;

pub(crate) struct State(AtomicUsize);

#[must_use]
pub(crate) enum AfterWake {
    Schedule,
    Nothing,
}

#[must_use]
pub(crate) enum AfterWakeAndRelease {
    Schedule,
    Released(AfterRelease),
}

#[must_use]
pub(crate) enum AfterStart {
    Poll,
    Probe,
    Cancel,
}

#[must_use]
pub(crate) enum AfterSuspend {
    Forget,
    Requeue,
}

#[must_use]
pub(crate) enum AfterComplete {
    Nothing,
    WakeJoiner,
    DropOutcome,
}

#[must_use]
pub(crate) enum AfterDetach {
    Nothing,
    DropJoiner,
    DropOutcome,
}

#[must_use]
pub(crate) enum AfterRelease {
    Free,
    Nothing,
}

/// The task completed first, so the transition did not happen.
pub(crate) struct AlreadyComplete;

impl State {
    /// Active, with the references of a `Runnable` and a `JoinHandle`.
    #[inline]
    pub(crate) fn new() -> Self {
        Self(AtomicUsize::new(ACTIVE | HANDLE | (2 * REFERENCE)))
    }

    #[inline]
    pub(crate) fn wake(&self) -> AfterWake {
        self.activate(0)
    }

    /// After `Schedule`, only the run reference keeps the task alive for the caller.
    #[inline]
    pub(crate) fn wake_and_release(&self) -> AfterWakeAndRelease {
        // Ordering: as in both `activate` and `release_setting`.
        let (Ok(before) | Err(before)) =
            (self.0).fetch_update(AcqRel, Relaxed, |state| Some(woken(state) - REFERENCE));
        if before & ACTIVE == 0 {
            AfterWakeAndRelease::Schedule
        } else {
            AfterWakeAndRelease::Released(AfterRelease::of(before))
        }
    }

    pub(crate) fn abort(&self) -> AfterWake {
        self.activate(ABORTED)
    }

    pub(crate) fn probe(&self) -> AfterWake {
        self.activate(PROBED)
    }

    /// Makes a suspended task active, and leaves any other alone.
    #[inline]
    pub(crate) fn freeze(&self) -> bool {
        // Ordering: Acquire pairs with `suspend`, as in `activate`.
        let freeze = |state| (state & ACTIVE == 0).then_some(state | ACTIVE);
        self.0.fetch_update(Acquire, Relaxed, freeze).is_ok()
    }

    #[inline]
    fn activate(&self, also: usize) -> AfterWake {
        // Ordering: Release pairs with `start`, which shows the waker's writes to the next poll.
        // That is why a merged wake still writes. Acquire pairs with `suspend`, which shows the
        // future and its owner to whoever makes the new `Runnable`.
        let (Ok(before) | Err(before)) =
            (self.0).fetch_update(AcqRel, Relaxed, |state| Some(woken(state) | also));
        if before & ACTIVE == 0 {
            AfterWake::Schedule
        } else {
            AfterWake::Nothing
        }
    }

    #[inline]
    pub(crate) fn start(&self) -> AfterStart {
        // Ordering: a wake that this load misses leaves `NOTIFIED` for `suspend` or the next start.
        // The wake that made the `Runnable` is seen through the queue that carried it.
        let mut state = self.0.load(Relaxed);
        if state & NOTIFIED != 0 {
            // Ordering: Acquire pairs with `activate`, for every wake merged so far.
            state = self.0.fetch_sub(NOTIFIED, Acquire);
        }
        if state & (ABORTED | PROBED) == 0 {
            AfterStart::Poll
        } else if state & ABORTED == 0 {
            // Ordering: none; the flag carries nothing.
            self.0.fetch_and(!PROBED, Relaxed);
            AfterStart::Probe
        } else {
            AfterStart::Cancel
        }
    }

    /// Counts the deferred reference too, if there is one. After `Requeue` that is left to the caller.
    #[inline]
    pub(crate) fn suspend(&self, has_deferred_reference: bool) -> AfterSuspend {
        let deferred = usize::from(has_deferred_reference) * REFERENCE;
        // Ordering: Release pairs with `activate`, and hands over the future as this poll left it.
        let suspended = self.0.fetch_update(Release, Relaxed, |state| {
            check_count(state);
            (state & NOTIFIED == 0).then_some((state & !ACTIVE) + deferred)
        });
        if suspended.is_ok() {
            AfterSuspend::Forget
        } else {
            AfterSuspend::Requeue
        }
    }

    #[inline]
    pub(crate) fn complete(&self) -> AfterComplete {
        // Ordering: Release pairs with the handle's loads, and publishes the outcome. Acquire pairs
        // with `offer_joiner`, which published the waker.
        let completed =
            self.0
                .fetch_update(AcqRel, Relaxed, |state| match state & (HANDLE | JOINER) {
                    0 => None,
                    HANDLE => Some((state | COMPLETE) - REFERENCE),
                    _ => Some(state | COMPLETE),
                });
        match completed {
            Ok(before) if before & JOINER == 0 => AfterComplete::Nothing,
            Ok(_) => AfterComplete::WakeJoiner,
            Err(_) => AfterComplete::DropOutcome,
        }
    }

    /// Completes a task that has no handle, and releases the run reference.
    #[inline]
    pub(crate) fn complete_detached(&self) -> AfterRelease {
        self.release_setting(COMPLETE)
    }

    /// Takes the joiner's slot back for the handle.
    #[inline]
    pub(crate) fn reclaim_joiner(&self) -> Result<(), AlreadyComplete> {
        // Ordering: Acquire pairs with `complete`, and shows the outcome.
        let (Ok(before) | Err(before)) = self.0.fetch_update(Acquire, Acquire, |state| {
            (state & (COMPLETE | JOINER) == JOINER).then_some(state & !JOINER)
        });
        if before & COMPLETE == 0 {
            Ok(())
        } else {
            Err(AlreadyComplete)
        }
    }

    /// Hands the joiner's slot to whoever completes the task.
    #[inline]
    pub(crate) fn offer_joiner(&self) -> Result<(), AlreadyComplete> {
        // Ordering: both pair with `complete`: Release publishes the waker, Acquire shows the outcome.
        self.0
            .fetch_update(Release, Acquire, |state| {
                (state & COMPLETE == 0).then_some(state | JOINER)
            })
            .map(drop)
            .map_err(|_| AlreadyComplete)
    }

    #[inline]
    pub(crate) fn detach(&self) -> AfterDetach {
        // Ordering: Release as in `release_setting`. Acquire pairs with `complete`, and shows the outcome.
        let detached = self.0.fetch_update(Release, Acquire, |state| {
            match state & (COMPLETE | JOINER) {
                // Never the last reference: the run reference outlives it.
                0 => Some(state - HANDLE - REFERENCE),
                JOINER => Some(state - HANDLE - JOINER),
                _ => None,
            }
        });
        match detached {
            Ok(before) if before & JOINER == 0 => AfterDetach::Nothing,
            Ok(_) => AfterDetach::DropJoiner,
            Err(_) => AfterDetach::DropOutcome,
        }
    }

    pub(crate) fn is_complete(&self) -> bool {
        // Ordering: Acquire pairs with `complete`, and shows what the task did.
        self.0.load(Acquire) & COMPLETE != 0
    }

    pub(crate) fn is_suspended(&self) -> bool {
        // Ordering: none; the answer is only displayed.
        self.0.load(Relaxed) & ACTIVE == 0
    }

    /// Whether a wake has arrived since the task became active.
    #[inline]
    pub(crate) fn is_notified(&self) -> bool {
        // Ordering: none. A wake sets the flag no later than it gives up its reference, in this same word.
        self.0.load(Relaxed) & NOTIFIED != 0
    }

    /// How many references a task that is not running has, besides the run reference and its handle's.
    pub(crate) fn other_references(&self) -> usize {
        // Ordering: none; the answer is only displayed.
        let state = self.0.load(Relaxed);
        (state / REFERENCE).saturating_sub(1 + usize::from(state & HANDLE != 0))
    }

    #[inline]
    pub(crate) fn acquire(&self) {
        // Ordering: none; the reference that the caller holds keeps the task alive.
        check_count(self.0.fetch_add(REFERENCE, Relaxed));
    }

    #[inline]
    pub(crate) fn release(&self) -> AfterRelease {
        self.release_setting(0)
    }

    /// Gives up one reference and sets `flag`, which is clear. The only reference needs no write.
    #[inline]
    fn release_setting(&self, flag: usize) -> AfterRelease {
        // Ordering: each Release here, in `wake_and_release`, `complete` and `detach` pairs with the last
        // holder's Acquire, so that every use of the task happens before it is freed.
        match AfterRelease::of(self.0.load(Acquire) | flag) {
            AfterRelease::Free => AfterRelease::Free,
            AfterRelease::Nothing => {
                AfterRelease::of(self.0.fetch_sub(REFERENCE - flag, AcqRel) | flag)
            }
        }
    }
}

impl AfterRelease {
    /// For a reference that is given up in `state`.
    #[inline]
    fn of(state: usize) -> Self {
        if state < 2 * REFERENCE && state & COMPLETE != 0 {
            Self::Free
        } else {
            Self::Nothing
        }
    }
}

#[inline]
fn woken(state: usize) -> usize {
    state
        | if state & ACTIVE == 0 {
            ACTIVE
        } else {
            NOTIFIED
        }
}

#[inline]
fn check_count(state: usize) {
    if state > isize::MAX as usize {
        // Only leaked wakers get here. Wrapping round would free a task that is in use.
        std::process::abort();
    }
}
