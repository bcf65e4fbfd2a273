//! A counter that any number of futures can wait to see change, and that can be closed.
//!
//! No wake-up is lost, because a waiter and a change meet in one word. Under the lock, a waiter sets
//! `WAITING`, and joins the queue only if the word still has the value that it saw. A later change
//! finds the flag, and takes the lock. The flag is cleared only under the lock, with the queue empty.

use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Poll, Waker, ready};

use crate::operation::{self, Call};
use crate::wait::{End, Protocol, Queue, Wait};
use filch_core::sync::AtomicU64;

const WAITING: u64 = 1;
const CLOSED: u64 = 2;
/// One step of the version. At one a nanosecond, it would take a century to wrap.
const STEP: u64 = 4;

pub(crate) struct Event(Queue<Word>);

struct Word {
    word: AtomicU64,
}

impl Protocol for Word {
    type State = ();
    /// The last state that the waiter saw.
    type Request = Snapshot;

    fn abandon(_: &Queue<Self>, _: Snapshot) {}
}

/// The state of an event. A later one compares greater.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Snapshot(u64);

impl Snapshot {
    #[inline]
    fn of(word: u64) -> Self {
        Self(word & !WAITING)
    }

    /// How many times the event has advanced.
    #[inline]
    pub(crate) fn version(self) -> u64 {
        self.0 / STEP
    }

    #[inline]
    pub(crate) fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }
}

impl Event {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self(Queue::new(Word { word: AtomicU64::new(0) }, ()))
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Snapshot {
        self.0.now()
    }

    /// Counts a change. Waking is a step of its own, so that the caller can release its locks first.
    #[inline]
    pub(crate) fn advance(&self) -> Change<'_> {
        let before = self.0.word.fetch_add(STEP, Release);
        Change {
            event: self,
            word: before + STEP,
        }
    }

    pub(crate) fn close(&self) {
        self.mark_closed().wake();
    }

    /// [`close`](Self::close) in two steps, as in [`advance`](Self::advance).
    pub(crate) fn mark_closed(&self) -> Change<'_> {
        let word = self.0.word.fetch_or(CLOSED, Release) | CLOSED;
        Change { event: self, word }
    }

    /// Calls `check` at each poll, and is woken by each change, until `check` returns something.
    #[inline]
    pub(crate) fn until<T>(
        &self,
        call: Call,
        mut check: impl FnMut(Snapshot) -> Option<T>,
    ) -> impl Future<Output = T> {
        Wait::new(&self.0, call, Snapshot(0)).drive(
            #[inline(always)]
            move |wait, waker| {
                operation::poll(
                    waker,
                    #[inline(always)]
                    || poll_until(wait, waker, &mut check),
                )
            },
        )
    }

    /// The same, free of charge.
    #[inline]
    pub(crate) fn until_uncharged<T>(
        &self,
        call: Call,
        mut check: impl FnMut(Snapshot) -> Option<T>,
    ) -> impl Future<Output = T> {
        Wait::new(&self.0, call, Snapshot(0))
            .drive(move |wait, waker| poll_until(wait, waker, &mut check))
    }
}

#[inline(always)]
fn poll_until<T>(
    mut wait: Pin<&mut Wait<&Queue<Word>>>,
    waker: &Waker,
    check: &mut impl FnMut(Snapshot) -> Option<T>,
) -> Poll<T> {
    loop {
        let now = wait.handle().now();
        if let Some(output) = check(now) {
            if !wait.is_idle() {
                wait.finish();
            }
            return Poll::Ready(output);
        }
        ready!(poll_change(wait.as_mut(), waker, now));
    }
}

/// Ready, with the wait idle, if the event may no longer be as it was `seen`.
#[inline(never)]
fn poll_change(mut wait: Pin<&mut Wait<&Queue<Word>>>, waker: &Waker, seen: Snapshot) -> Poll<()> {
    ready!(wait.as_mut().poll(waker, |word, (), request| {
        *request = seen;
        word.mark_waiting() != seen
    }));
    wait.finish();
    Poll::Ready(())
}

impl Word {
    #[inline]
    fn now(&self) -> Snapshot {
        // Ordering: pairs with `advance` and `close`, so that what came before a change is seen with it.
        Snapshot::of(self.word.load(Acquire))
    }

    /// Under the lock. Relaxed, since a waiter that finds a change reads the word again.
    #[inline]
    fn mark_waiting(&self) -> Snapshot {
        let word = self.word.load(Relaxed);
        Snapshot::of(match word & WAITING {
            0 => self.word.fetch_or(WAITING, Relaxed),
            _ => word,
        })
    }
}

#[must_use = "the waiters have to be woken"]
pub(crate) struct Change<'a> {
    event: &'a Event,
    word: u64,
}

impl Change<'_> {
    #[inline]
    pub(crate) fn wake(self) {
        if self.word & WAITING != 0 {
            self.wake_earlier_waiters();
        }
    }

    /// Those who have seen this change are left alone, so a waker that waits again cannot keep us here.
    fn wake_earlier_waiters(self) {
        let change = Snapshot::of(self.word);
        self.event.0.lock().wake_each(|queue| {
            if !queue.has_waiters() {
                self.event.0.word.fetch_and(!WAITING, Relaxed);
            }
            queue.serve(End::Oldest, |seen| *seen < change)
        });
    }
}
