//! [`Notify`] and its futures.
//!
//! One word holds the stored permit, a flag for waiters, and the *round*: the number of calls to
//! `notify_waiters`. A waiter sets the flag under the lock, unless it finds the permit or a new round. A
//! notifier that finds the flag takes the lock. So the permit and the flag are never set together.
//!
//! Ordering: each notification is a Release on the word, even if the permit is there already, or else
//! goes through the queue. Waiters read the word with Acquire, also when a future is made: one that begins
//! in a later round will not hear the earlier notification, so it must see what came before that.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Waker, ready};

use pin_project_lite::pin_project;

use crate::operation::{Call, Kind};
use crate::wait::{End, Guard, Handle, Protocol, Queue, Wait};
use filch_core::sync::AtomicUsize;

/// There may be waiters. The last to go may leave it set, for the next notification to clear.
const WAITING: usize = 1;
const PERMIT: usize = 2;
const ROUND: usize = 4;

fn round_of(word: usize) -> usize {
    word & !(WAITING | PERMIT)
}

/// Wakes tasks, and carries no data.
///
/// [`notify_one`](Self::notify_one) wakes one waiter, or else stores a single permit for the next.
/// [`notify_waiters`](Self::notify_waiters) wakes all, and stores nothing.
pub struct Notify(Queue<Word>);

pub(crate) struct Word {
    word: AtomicUsize,
}

#[derive(Clone, Copy)]
pub(crate) enum Request {
    /// Waiting, since this round.
    Since(usize),
    /// Chosen from this end by a single notification, which must not be lost.
    Chosen(End),
    /// The future has been ready.
    Done,
}

impl Protocol for Word {
    type State = ();
    type Request = Request;

    fn abandon(queue: &Queue<Word>, request: Request) {
        if let Request::Chosen(end) = request {
            queue.notify(end);
        }
    }

    /// `notify_waiters` takes effect at once, although it serves its waiters in batches.
    #[inline]
    fn is_due(&self, request: &Request) -> bool {
        !matches!(*request, Request::Since(round) if round == self.round())
    }
}

impl Notify {
    /// A `Notify` with no permit.
    pub fn new() -> Notify {
        Self::const_new()
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`.
        pub const fn const_new() -> Notify {
            Notify(Queue::new(Word { word: AtomicUsize::new(0) }, ()))
        }
    }

    /// Waits for a notification.
    ///
    /// The future hears `notify_waiters` from now on, but `notify_one` only once it has been polled or
    /// [enabled](Notified::enable).
    ///
    /// # Cancel safety
    ///
    /// Dropping it gives up its place. If `notify_one` had chosen it, the next waiter is notified.
    #[inline]
    #[track_caller]
    pub fn notified(&self) -> Notified<'_> {
        Notified {
            wait: Wait::new(
                &self.0,
                Call::here(Kind::Notified),
                Request::Since(self.0.round()),
            ),
        }
    }

    /// [`notified`](Self::notified), for a future that borrows nothing.
    #[track_caller]
    pub fn notified_owned(self: Arc<Self>) -> OwnedNotified {
        let request = Request::Since(self.0.round());
        OwnedNotified {
            wait: Wait::new(self, Call::here(Kind::Notified), request),
        }
    }

    /// Wakes the task that has waited longest, or stores the permit if none waits.
    #[inline]
    pub fn notify_one(&self) {
        self.0.notify(End::Oldest);
    }

    /// Wakes the task that began to wait last, or stores the permit if none waits.
    pub fn notify_last(&self) {
        self.0.notify(End::Newest);
    }

    /// Completes every [`Notified`] that exists, polled or not.
    pub fn notify_waiters(&self) {
        let word = &self.0.word;
        let before = word.fetch_add(ROUND, Release);
        if before & WAITING == 0 {
            return;
        }
        self.0.lock().wake_each(|queue| {
            if !queue.has_waiters() {
                word.fetch_and(!WAITING, Relaxed);
            }
            // Later rounds are left alone, so a waker that waits again cannot keep us here.
            queue.serve(End::Oldest, |request| {
                matches!(*request, Request::Since(round) if round_of(before).wrapping_sub(round).cast_signed() >= 0)
            })
        });
    }
}

impl Queue<Word> {
    #[inline]
    fn notify(&self, end: End) {
        let store = |word| (word & WAITING == 0).then_some(word | PERMIT);
        if self.word.fetch_update(Release, Relaxed, store).is_err() {
            self.notify_waiter(end);
        }
    }

    fn notify_waiter(&self, end: End) {
        let queue = self.lock();
        if let Err(queue) = queue.wake_one(end, |request| self.choose(request, end)) {
            self.notify_past_earlier_rounds(queue, end);
        }
    }

    /// Gives a waiter the notification, unless it is of an earlier round.
    #[inline]
    fn choose(&self, request: &mut Request, end: End) -> bool {
        let is_current = !self.is_due(request);
        if is_current {
            *request = Request::Chosen(end);
        }
        is_current
    }

    #[inline(never)]
    fn notify_past_earlier_rounds(&self, queue: Guard<'_, Word>, end: End) {
        let mut is_delivered = false;
        queue.wake_each(|queue| {
            if is_delivered {
                return None;
            }
            // A waiter of an earlier round is one that `notify_waiters` has yet to reach. It is woken on
            // the way, and does not use this notification up.
            let waker = queue.serve(end, |request| {
                is_delivered = self.choose(request, end);
                true
            });
            if !queue.has_waiters() {
                let permit = if waker.is_none() { PERMIT } else { 0 };
                _ = self
                    .word
                    .fetch_update(Release, Relaxed, |word| Some(word & !WAITING | permit));
            }
            waker
        });
    }
}

impl Word {
    #[inline]
    fn round(&self) -> usize {
        round_of(self.word.load(Acquire))
    }

    /// Whether a future from `round` is notified now, which may take the permit. If it is not, `flag`
    /// is set.
    #[inline]
    fn take_or_flag(&self, round: usize, flag: usize) -> bool {
        // Ordering: this finds no notification, so there is nothing to acquire.
        if self.word.load(Relaxed) == round | WAITING {
            return false;
        }
        let mut is_notified = false;
        _ = self.word.fetch_update(Acquire, Acquire, |word| {
            is_notified = round_of(word) != round || word & PERMIT != 0;
            let new = match is_notified {
                true if round_of(word) != round => word,
                true => word & !PERMIT,
                false => word | flag,
            };
            (new != word).then_some(new)
        });
        is_notified
    }
}

impl Default for Notify {
    fn default() -> Notify {
        Notify::new()
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_permit = self.0.word.load(Relaxed) & PERMIT != 0;
        f.debug_struct("Notify")
            .field("permit", &has_permit)
            .finish()
    }
}

// SAFETY: an `Arc` always points to the same value.
unsafe impl Handle for Arc<Notify> {
    type Protocol = Word;

    fn queue(&self) -> &Queue<Word> {
        &self.0
    }
}

pin_project! {
    /// The future of [`Notify::notified`]. Once it is ready, it stays ready.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Notified<'a> {
        #[pin]
        wait: Wait<&'a Queue<Word>, Word>,
    }
}

pin_project! {
    /// The future of [`Notify::notified_owned`]. Once it is ready, it stays ready.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct OwnedNotified {
        #[pin]
        wait: Wait<Arc<Notify>>,
    }
}

impl Notified<'_> {
    /// Joins the queue for `notify_one` as a poll would, but with no waker. True if the future is ready.
    pub fn enable(self: Pin<&mut Self>) -> bool {
        poll_notified(self.project().wait, None).is_ready()
    }
}

impl OwnedNotified {
    /// See [`Notified::enable`].
    pub fn enable(self: Pin<&mut Self>) -> bool {
        poll_notified(self.project().wait, None).is_ready()
    }
}

impl Future for Notified<'_> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        poll_notified(self.project().wait, Some(cx.waker()))
    }
}

impl Future for OwnedNotified {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        poll_notified(self.project().wait, Some(cx.waker()))
    }
}

#[inline(always)]
fn poll_notified<H>(mut wait: Pin<&mut Wait<H>>, waker: Option<&Waker>) -> Poll<()>
where
    H: Handle<Protocol = Word>,
{
    if !wait.is_served() {
        ready!(poll_unserved(wait.as_mut(), waker));
    }
    wait.as_mut().finish();
    wait.with_idle_request(|request| *request = Request::Done);
    Poll::Ready(())
}

#[inline(never)]
fn poll_unserved<H>(mut wait: Pin<&mut Wait<H>>, waker: Option<&Waker>) -> Poll<()>
where
    H: Handle<Protocol = Word>,
{
    match wait.as_mut().with_idle_request(|request| *request) {
        Some(Request::Since(round)) if !wait.handle().queue().take_or_flag(round, 0) => {
            let waker = waker.unwrap_or(Waker::noop());
            wait.poll(waker, |word, (), _| word.take_or_flag(round, WAITING))
        }
        Some(_) => Poll::Ready(()),
        None => wait.poll_again(waker),
    }
}

impl fmt::Debug for Notified<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notified").finish_non_exhaustive()
    }
}

impl fmt::Debug for OwnedNotified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedNotified").finish_non_exhaustive()
    }
}
