//! The channel under a `oneshot` pair: one allocation and one word of state, with no lock.
//!
//! A channel ends once: by a send, a close or a drop. Whoever sets `OVER` takes the wakers that are flagged
//! at that moment, and no flag changes after it, apart from `HALF_GONE`.
//!
//! | Field | Who may touch it |
//! |---|---|
//! | a side's waker, not flagged | that side |
//! | a side's waker, flagged | nobody writes it. That side may compare it, and whoever ends the channel takes it |
//! | the message | the sender, until it sets `FULL`. Then the receiver |
//! | `asked` | the receiver |
//!
//! Ordering: setting a flag is a Release of the field that it stands for, and pairs with the Acquire of each
//! step that goes on to touch that field. Each step that finds `OVER` is an Acquire too, so that a side which
//! learns of the end sees what the other did before it.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::task::{Poll, Waker};

use filch_core::clone_task_waker;
use filch_core::sync::{AtomicU8, UnsafeCell};
use filch_core::waits::{Age, Mailbox};

use crate::asking;
use crate::operation::{Call, Kind, address};
use crate::panics::wake;

/// The sides, as indices of their wakers.
const SENDER: usize = 0;
const RECEIVER: usize = 1;

/// For each side, says that its waker is there.
const WAITING: [u8; 2] = [1, 2];
/// Nothing can be sent any more.
const OVER: u8 = 4;
/// It ended with a message.
const FULL: u8 = 8;
/// One side has let go, so the other frees the channel.
const HALF_GONE: u8 = 16;

struct Chan<T> {
    state: AtomicU8,
    wakers: [UnsafeCell<MaybeUninit<Waker>>; 2],
    message: UnsafeCell<MaybeUninit<T>>,
    /// The channel that the sender seems to have gone to. It is set when the receiver first waits.
    asked: UnsafeCell<MaybeUninit<Mailbox>>,
}

/// One side's share of the channel. Its owner ends the channel before it drops this, or wakers would leak.
pub(super) struct Half<T, const SIDE: usize>(NonNull<Chan<T>>);

pub(super) type Tx<T> = Half<T, SENDER>;
pub(super) type Rx<T> = Half<T, RECEIVER>;

// SAFETY: the message moves between threads, and is never shared.
unsafe impl<T: Send, const SIDE: usize> Send for Half<T, SIDE> {}
// SAFETY: a shared reference gives access only to the state.
unsafe impl<T: Send, const SIDE: usize> Sync for Half<T, SIDE> {}

#[inline]
pub(super) fn pair<T>() -> (Tx<T>, Rx<T>) {
    let no_waker = || UnsafeCell::new(MaybeUninit::uninit());
    let chan = NonNull::from(Box::leak(Box::new(Chan {
        state: AtomicU8::new(0),
        wakers: [no_waker(), no_waker()],
        message: UnsafeCell::new(MaybeUninit::uninit()),
        asked: UnsafeCell::new(MaybeUninit::uninit()),
    })));
    asking::made_oneshot(chan.addr().get());
    (Half(chan), Half(chan))
}

/// # Safety
///
/// The field must be set, and the caller must be the one who may take it, once.
#[inline]
unsafe fn take<T>(field: &UnsafeCell<MaybeUninit<T>>) -> T {
    // SAFETY: promised by the caller.
    field.with(|value| unsafe { (*value).assume_init_read() })
}

/// # Safety
///
/// The caller must be the one who may write the field.
#[inline]
unsafe fn put<T>(field: &UnsafeCell<MaybeUninit<T>>, value: T) {
    // SAFETY: promised by the caller.
    field.with_mut(|place| _ = unsafe { (*place).write(value) });
}

impl<T, const SIDE: usize> Half<T, SIDE> {
    #[inline]
    fn chan(&self) -> &Chan<T> {
        // SAFETY: it is freed only when both halves have been dropped.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.chan().state.load(Acquire) & OVER != 0
    }

    /// Ends the channel with these flags as well, and returns the wakers. `None` if it was over already.
    #[inline]
    fn end(&mut self, flags: u8) -> Option<[Option<Waker>; 2]> {
        let chan = self.chan();
        let end = |state| (state & OVER == 0).then_some(state | OVER | flags);
        let before = chan.state.fetch_update(AcqRel, Acquire, end).ok()?;
        let waker = |side: usize| {
            // SAFETY: we have ended the channel, so the wakers that were flagged are ours.
            (before & WAITING[side] != 0).then(|| unsafe { take(&chan.wakers[side]) })
        };
        Some([waker(SENDER), waker(RECEIVER)])
    }

    /// Ends the channel with no message, unless it is over, and wakes the other side.
    #[inline]
    pub(super) fn close(&mut self) {
        if let Some(mut wakers) = self.end(0) {
            wake(wakers[1 - SIDE].take());
        }
    }

    /// Ready if the channel is over. Otherwise its end will wake `waker`.
    #[inline]
    pub(super) fn poll_over(&mut self, call: Call, waker: &Waker) -> Poll<()> {
        let state = self.chan().state.load(Acquire);
        if state & OVER == 0
            && let Some(age) = self.store_waker(state & WAITING[SIDE] != 0, waker)
        {
            self.note(call, age, waker);
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// `age` is new in this side's first wait, and in no other.
    #[inline]
    fn note(&mut self, call: Call, age: Age, waker: &Waker) {
        let (own, asked) = (address(self.chan()), &self.chan().asked);
        // SAFETY: the field is the receiver's, and was set in its first wait. A `Mailbox` is `Copy`.
        let asked = (SIDE == RECEIVER).then(|| unsafe {
            if age == Age::New {
                put(asked, asking::asked_with(own));
            }
            take(asked)
        });
        let (kind, subject) = match asked.filter(|&asked| asked != Mailbox::UNKNOWN) {
            Some(asked) => (Kind::Reply, asked.to_bits()),
            None => (call.kind, own as u64),
        };
        Call { kind, ..call }.note(subject, age, waker);
    }

    /// `None` if the channel has ended meanwhile.
    #[inline(never)]
    fn store_waker(&mut self, is_flagged: bool, waker: &Waker) -> Option<Age> {
        let (state, field) = (&self.chan().state, &self.chan().wakers[SIDE]);
        // SAFETY: nobody writes a flagged waker. If the other side has taken it, its bytes are still there,
        // and the comparison follows no pointer.
        if is_flagged && field.with(|old| unsafe { (*old).assume_init_ref() }.will_wake(waker)) {
            return Some(Age::Continued);
        }
        let clone = clone_task_waker(waker).unwrap_or_else(|| waker.clone());
        let flip = |state| (state & OVER == 0).then_some(state ^ WAITING[SIDE]);
        let mut replaced = None;
        if is_flagged {
            state.fetch_update(Relaxed, Acquire, flip).ok()?;
            // SAFETY: we have cleared its flag before the end, so it is ours again.
            replaced = Some(unsafe { take(field) });
        }
        // SAFETY: it is not flagged.
        unsafe { put(field, clone) };
        if state.fetch_update(Release, Acquire, flip).is_err() {
            // SAFETY: we have just put it there, and it was never flagged.
            drop(unsafe { take(field) });
            return None;
        }
        Some(replaced.map_or(Age::New, |_| Age::Continued))
    }
}

impl<T> Tx<T> {
    #[inline]
    pub(super) fn send(mut self, message: T) -> Result<(), T> {
        filch_core::waits::note_message::<T>();
        // SAFETY: `FULL` is not set, since there is only this one send.
        unsafe { put(&self.chan().message, message) };
        let Some([_own, receiver]) = self.end(FULL) else {
            // SAFETY: we have just put it there, and have not set `FULL`.
            return Err(unsafe { take(&self.chan().message) });
        };
        // Letting go first spares the receiver an atomic update.
        drop(self);
        wake(receiver);
        Ok(())
    }
}

impl<T> Rx<T> {
    #[inline]
    pub(super) fn has_message(&self) -> bool {
        self.chan().state.load(Acquire) & FULL != 0
    }

    /// For a channel that is over.
    #[inline]
    pub(super) fn into_message(self) -> Option<T> {
        // SAFETY: `FULL` is set, and taking `self` makes this the only time.
        (self.has_message()).then(|| unsafe { take(&self.chan().message) })
    }
}

impl<T, const SIDE: usize> Drop for Half<T, SIDE> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: we have yet to let go. The other side may free the channel as soon as we have, so that goes
        // through a reference to the atomic alone.
        let state = unsafe { &(*self.0.as_ptr()).state };
        // Ordering: the side that lets go first releases its accesses to the one that frees the memory.
        if state.load(Acquire) & HALF_GONE != 0
            || state.fetch_or(HALF_GONE, AcqRel) & HALF_GONE != 0
        {
            // SAFETY: it came from a box, and the other half has been dropped.
            let chan = unsafe { Box::from_raw(self.0.as_ptr()) };
            // To the models, freeing is a write.
            chan.message.with_mut(|_| ());
            chan.wakers.iter().for_each(|waker| waker.with_mut(|_| ()));
        }
    }
}
