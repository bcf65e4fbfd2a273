//! The cached readiness of one source, and the wakers that wait for it.
//!
//! | Bits of the state | Meaning |
//! |---|---|
//! | 0 to 6 | the [`Ready`] set, with its second copy of an error |
//! | 7 | the driver has shut down |
//! | 8 | held: events do not set `WRITABLE`, and [`Readiness::release_writers`] will |
//! | 9 and up | the tick: how many events have been delivered |
//!
//! The OS reports only edges, so two races would each lose a wake-up for good:
//!
//! 1. *An event against a new waiter.* The driver changes the state and then takes the lock. A
//!    waiter looks at the state again under the lock. Whoever locks second sees the other.
//! 2. *An event against clearing.* A caller reads the state, gets `WouldBlock`, and clears. If an
//!    event came in between, the tick has moved and the clearing does nothing.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, io};

use slab::Slab;

use super::{Interest, Ready, or_failure, shut_down_error};
use filch_core::sync::{AtomicU64, Mutex};

const SHUT_DOWN: u64 = 1 << 7;
const HELD: u64 = 1 << 8;
const TICK_SHIFT: u32 = 9;

#[derive(Default)]
pub(super) struct Readiness {
    state: AtomicU64,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    /// The latest caller of `poll` in each [`Direction`].
    polling: [Option<Waker>; 2],
    /// One entry for each pending [`ReadyFuture`], which alone removes it.
    futures: Slab<(Ready, Option<Waker>)>,
}

impl Readiness {
    /// The cached states among `mask`, which may be none.
    #[inline]
    pub(super) fn now(&self, mask: Ready) -> io::Result<ReadyEvent> {
        // Ordering: pairs with `deliver`, so that a system call made after this load comes after
        // the event whose tick it returns.
        let state = self.state.load(Acquire);
        if state & SHUT_DOWN != 0 {
            return Err(shut_down_error());
        }
        Ok(ReadyEvent::new(state, mask))
    }

    /// As [`now`](Self::now), but states that were cached before a shutdown still count.
    #[inline]
    pub(super) fn last_known(&self, mask: Ready) -> io::Result<ReadyEvent> {
        // Ordering: as in `now`.
        let state = self.state.load(Acquire);
        let event = ReadyEvent::new(state, mask);
        if state & SHUT_DOWN != 0 && event.ready.is_empty() {
            return Err(shut_down_error());
        }
        Ok(event)
    }

    #[inline]
    pub(super) fn poll(&self, waker: &Waker, direction: Direction) -> Poll<io::Result<ReadyEvent>> {
        self.poll_with(direction.mask(), waker, |waiters, waker| {
            waiters.polling[direction as usize].replace(waker)
        })
    }

    pub(super) fn wait(&self, interest: Interest) -> ReadyFuture<'_> {
        ReadyFuture {
            readiness: self,
            mask: interest.mask(),
            key: None,
        }
    }

    /// Forgets the states in `event`, unless a newer event has come.
    #[inline]
    pub(super) fn clear(&self, event: ReadyEvent) {
        let cleared = event.ready.with_both_errors() & event.mask;
        // Ordering: publishes nothing; the tick and the states are in the one word.
        let _ = self.state.fetch_update(Relaxed, Relaxed, |state| {
            (state >> TICK_SHIFT == event.tick).then_some(state & !u64::from(cleared.0))
        });
    }

    /// Records an event, and hands over the wakers that waited for it.
    pub(super) fn deliver(&self, ready: Ready, woken: &mut Vec<Waker>) {
        let ready = ready.with_both_errors();
        let mut recorded = ready;
        // Ordering: pairs with the load in `now`.
        let _ = self.state.fetch_update(Release, Relaxed, |state| {
            recorded = match state & HELD {
                0 => ready,
                _ => ready - Ready::WRITABLE,
            };
            Some(state.wrapping_add(1 << TICK_SHIFT) | u64::from(recorded.0))
        });
        self.take_wakers(recorded, woken);
    }

    /// Sets states that no event has reported. Nobody may be waiting yet.
    pub(super) fn assume(&self, ready: Ready) {
        // Ordering: publishes nothing.
        self.state.fetch_or(u64::from(ready.0), Relaxed);
    }

    /// Clears `WRITABLE` and keeps it clear. Returns `false` if it was held already.
    pub(super) fn hold_writers(&self) -> bool {
        // Ordering: publishes nothing.
        let held = self.state.fetch_update(Relaxed, Relaxed, |state| {
            (state & HELD == 0).then_some((state | HELD) & !u64::from(Ready::WRITABLE.0))
        });
        held.is_ok()
    }

    pub(super) fn holds_writers(&self) -> bool {
        // Ordering: pairs with `deliver`, as in `now`.
        self.state.load(Acquire) & HELD != 0
    }

    /// Ends a hold with a `WRITABLE` event, which stands for those that the hold kept out. If a
    /// new hold begins between the two steps, its own release follows.
    fn release_writers(&self, woken: &mut Vec<Waker>) {
        // Ordering: publishes nothing; `deliver` works on the same word.
        self.state.fetch_and(!HELD, Relaxed);
        self.deliver(Ready::WRITABLE, woken);
    }

    pub(super) fn shut_down(&self, woken: &mut Vec<Waker>) {
        // Ordering: the lock in `take_wakers` publishes this to waiters.
        self.state.fetch_or(SHUT_DOWN, Relaxed);
        self.take_wakers(Ready::ALL.with_both_errors(), woken);
    }

    fn take_wakers(&self, ready: Ready, woken: &mut Vec<Waker>) {
        let mut waiters = self.waiters.lock();
        for direction in [Direction::Read, Direction::Write] {
            if ready.intersects(direction.mask()) {
                woken.extend(waiters.polling[direction as usize].take());
            }
        }
        for (_, (mask, waker)) in &mut waiters.futures {
            if ready.intersects(*mask) {
                woken.extend(waker.take());
            }
        }
    }

    /// Returns the states among `mask`, or has `store` swap a clone of `waker` for an older one.
    #[inline]
    fn poll_with(
        &self,
        mask: Ready,
        waker: &Waker,
        store: impl FnOnce(&mut Waiters, Waker) -> Option<Waker>,
    ) -> Poll<io::Result<ReadyEvent>> {
        let event = self.now(mask)?;
        if !event.ready.is_empty() {
            return Poll::Ready(Ok(event));
        }
        // Declared before the guard, so that a waker is never dropped under the lock.
        let waker = waker.clone();
        let _replaced;
        let mut waiters = self.waiters.lock();
        let event = self.now(mask)?;
        if !event.ready.is_empty() {
            return Poll::Ready(Ok(event));
        }
        _replaced = store(&mut waiters, waker);
        Poll::Pending
    }
}

/// As a waker, a readiness ends its hold on writers.
impl Wake for Readiness {
    fn wake(self: Arc<Self>) {
        let mut woken = Vec::new();
        self.release_writers(&mut woken);
        woken.into_iter().for_each(Waker::wake);
    }
}

/// One of the two waker slots that serve `poll_read`-style callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Reading or accepting.
    Read,
    /// Writing or connecting.
    Write,
}

impl Direction {
    /// A pending error ends the wait too, since the next operation will report it.
    #[inline]
    fn mask(self) -> Ready {
        let interest = match self {
            Direction::Read => Interest::READABLE,
            Direction::Write => Interest::WRITABLE,
        };
        or_failure(interest).mask()
    }
}

/// Readiness as it was seen at one moment.
#[derive(Clone, Copy, Debug)]
pub struct ReadyEvent {
    /// The states that were asked for and held. Narrow it to clear only some of them.
    pub ready: Ready,
    /// What was asked for, which says which copies of an error are this event's to clear.
    mask: Ready,
    tick: u64,
}

impl ReadyEvent {
    #[inline]
    fn new(state: u64, mask: Ready) -> ReadyEvent {
        ReadyEvent {
            ready: (Ready(state as u8) & mask).with_both_errors() & Ready::ALL,
            mask,
            tick: state >> TICK_SHIFT,
        }
    }
}

/// Waits until a source is in one of some states. Any number may wait at once.
#[must_use = "futures do nothing unless polled"]
pub struct ReadyFuture<'a> {
    readiness: &'a Readiness,
    mask: Ready,
    key: Option<usize>,
}

impl Future for ReadyFuture<'_> {
    type Output = io::Result<ReadyEvent>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let (readiness, mask) = (this.readiness, this.mask);
        readiness.poll_with(mask, cx.waker(), |waiters, waker| {
            let key = this
                .key
                .get_or_insert_with(|| waiters.futures.insert((mask, None)));
            waiters.futures[*key].1.replace(waker)
        })
    }
}

impl Drop for ReadyFuture<'_> {
    fn drop(&mut self) {
        /// Room for this many waiters is kept when the last one leaves.
        const KEPT: usize = 16;
        let Some(key) = self.key else { return };
        let mut waiters = self.readiness.waiters.lock();
        let entry = waiters.futures.remove(key);
        if waiters.futures.is_empty() && waiters.futures.capacity() > KEPT {
            waiters.futures = Slab::new();
        }
        drop(waiters);
        drop(entry);
    }
}

impl fmt::Debug for ReadyFuture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ReadyFuture").field(&self.mask).finish()
    }
}

#[cfg(all(test, filch_loom))]
mod loom_models;
