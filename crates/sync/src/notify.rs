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

/// Wakes tasks, and carries no data. It is the means to wait for a change in some state that is kept
/// elsewhere.
///
/// [`notify_one`](Self::notify_one) wakes one waiting task. If none waits, it stores a *permit*, with
/// which the next wait ends at once. At most one permit is stored, so notifications are not counted:
/// for that, use a [`Semaphore`](crate::Semaphore). [`notify_waiters`](Self::notify_waiters) wakes
/// every waiting task, and stores nothing.
///
/// # Examples
///
/// A task flushes whatever has gathered, each time that it is told to look:
///
/// ```
/// use std::sync::Arc;
///
/// use filch::sync::Notify;
///
/// # filch::block_on(async {
/// let shared = Arc::new((std::sync::Mutex::new(Vec::new()), Notify::new()));
/// let theirs = shared.clone();
/// let flusher = filch::spawn(async move {
///     let (dirty, wake) = &*theirs;
///     let mut flushed = Vec::new();
///     while flushed.len() < 3 {
///         wake.notified().await;
///         flushed.append(&mut dirty.lock().unwrap());
///     }
///     flushed
/// });
///
/// let (dirty, wake) = &*shared;
/// for page in [4, 8, 15] {
///     dirty.lock().unwrap().push(page);
///     wake.notify_one();
/// }
/// assert_eq!(flusher.await?, [4, 8, 15]);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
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
    /// Makes a `Notify` that has no permit stored.
    pub fn new() -> Notify {
        Self::const_new()
    }

    const_fn! {
        /// Like [`new`](Self::new), but it can initialise a `static`.
        pub const fn const_new() -> Notify {
            Notify(Queue::new(Word { word: AtomicUsize::new(0) }, ()))
        }
    }

    /// Returns a future that waits for a notification.
    ///
    /// The future is completed by any call of [`notify_waiters`](Self::notify_waiters) from now on,
    /// even before it is polled. It joins the queue for [`notify_one`](Self::notify_one) only when it
    /// is first polled or [enabled](Notified::enable).
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses its place in the queue. If `notify_one` had chosen it and it had yet
    /// to return, the notification goes to the next waiter, or is stored.
    ///
    /// # Examples
    ///
    /// Make the future *before* checking the condition, so that a `notify_waiters` between the two is
    /// not missed:
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::Notify;
    /// use filch::time::timeout;
    ///
    /// use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    ///
    /// static IN_FLIGHT: AtomicU32 = AtomicU32::new(3);
    /// static FINISHED: Notify = Notify::const_new();
    ///
    /// # filch::block_on(async {
    /// for _ in 0..3 {
    ///     filch::spawn(async {
    ///         IN_FLIGHT.fetch_sub(1, SeqCst);
    ///         FINISHED.notify_waiters();
    ///     });
    /// }
    ///
    /// let drained = async {
    ///     loop {
    ///         let finished = FINISHED.notified();
    ///         if IN_FLIGHT.load(SeqCst) == 0 {
    ///             break;
    ///         }
    ///         finished.await;
    ///     }
    /// };
    /// assert!(timeout(Duration::from_secs(60), drained).await.is_ok());
    /// # });
    /// ```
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

    /// Like [`notified`](Self::notified), but the future holds the `Arc` and borrows nothing, so it can
    /// move to another task.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use filch::sync::Notify;
    ///
    /// # filch::block_on(async {
    /// let start = Arc::new(Notify::new());
    /// // The future exists before the task runs, so the signal cannot come too early.
    /// let signal = start.clone().notified_owned();
    /// let runner = filch::spawn(async {
    ///     signal.await;
    ///     "off"
    /// });
    ///
    /// start.notify_waiters();
    /// assert_eq!(runner.await?, "off");
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn notified_owned(self: Arc<Self>) -> OwnedNotified {
        let request = Request::Since(self.0.round());
        OwnedNotified {
            wait: Wait::new(self, Call::here(Kind::Notified), request),
        }
    }

    /// Wakes the task that has waited longest. If none waits, it stores a permit for the next, unless
    /// one is stored already.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::Notify;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let bell = Notify::new();
    /// bell.notify_one();
    /// bell.notify_one();
    ///
    /// // The two calls left one permit.
    /// bell.notified().await;
    /// assert!(timeout(Duration::from_millis(1), bell.notified()).await.is_err());
    /// # });
    /// ```
    #[inline]
    pub fn notify_one(&self) {
        self.0.notify(End::Oldest);
    }

    /// Like [`notify_one`](Self::notify_one), but wakes the task that began to wait most recently.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::pin::pin;
    ///
    /// use filch::sync::Notify;
    ///
    /// let work = Notify::new();
    /// let (mut older, mut newer) = (pin!(work.notified()), pin!(work.notified()));
    /// older.as_mut().enable();
    /// newer.as_mut().enable();
    ///
    /// work.notify_last();
    /// assert_eq!((older.enable(), newer.enable()), (false, true));
    /// ```
    pub fn notify_last(&self) {
        self.0.notify(End::Newest);
    }

    /// Completes every [`Notified`] future that exists now, polled or not. It stores no permit, so
    /// later ones wait.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use filch::sync::Notify;
    /// use filch::time::timeout;
    ///
    /// # filch::block_on(async {
    /// let reload = Notify::new();
    /// let (first, second) = (reload.notified(), reload.notified());
    /// reload.notify_waiters();
    /// filch::join!(first, second);
    ///
    /// assert!(timeout(Duration::from_millis(1), reload.notified()).await.is_err());
    /// # });
    /// ```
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
    /// Joins the queue for [`notify_one`](Notify::notify_one) without waiting, and returns whether the
    /// future is ready.
    ///
    /// With several consumers, call it before looking for work. Otherwise two notifications that come
    /// between the look and the `.await` merge into one permit, and one consumer sleeps although there
    /// is work. Once it has returned true the notification is used up, and dropping the future does not
    /// pass it on.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::pin::pin;
    ///
    /// use filch::sync::Notify;
    ///
    /// let work = Notify::new();
    /// let (mut one, mut other) = (pin!(work.notified()), pin!(work.notified()));
    /// assert!(!one.as_mut().enable());
    /// assert!(!other.as_mut().enable());
    ///
    /// // Both are in the queue, so each gets a notification of its own.
    /// work.notify_one();
    /// work.notify_one();
    /// assert!(one.enable() && other.enable());
    /// ```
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
