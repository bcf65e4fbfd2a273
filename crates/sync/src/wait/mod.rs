//! A queue of waiting futures, in order of arrival, and some state under the same lock.
//!
//! Each [`Wait`] holds its own list node, so waiting allocates nothing. The interface is safe: what a
//! [`Protocol`] gets wrong can lose a wake-up, but not corrupt the list.
//!
//! | Status of a wait | Set by | Who may touch the rest of its node |
//! |---|---|---|
//! | idle | its owner | its owner |
//! | queued | its owner, under the lock | whoever holds the lock |
//! | served | whoever holds the lock, as their last access to the node | its owner |
//!
//! A node is in the list exactly while it is queued. It is pinned by then, and its destructor takes
//! it out, so the list never dangles. A wait that is forgotten stays valid for the same reason; nodes
//! do not point to their queue, which may then be moved or dropped.

mod list;
mod queue;
mod waker;

use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use filch_core::clone_task_waker;
use filch_core::waits::{Age, Place};
use pin_project_lite::pin_project;

pub(crate) use self::list::End;
use self::list::{Node, Status};
pub(crate) use self::queue::{Guard, Queue};
pub(crate) use self::waker::WakerSource;
use crate::operation::{Call, address};

/// The rules of one kind of queue. The value itself holds what is read without the lock.
pub(crate) trait Protocol: Sized {
    /// What the lock protects, beside the list.
    type State;
    /// What a waiter asks for. Whoever serves it may write the answer here.
    type Request: Copy + Send;

    /// Passes on whatever was given to a wait that is dropped unfinished. It has left the list, and
    /// the lock is not held.
    fn abandon(queue: &Queue<Self>, request: Self::Request);

    /// Whether a queued wait that is polled may leave without waiting to be served.
    fn is_due(&self, _request: &Self::Request) -> bool {
        false
    }

    /// What dumps know the wait at this place by.
    #[inline(always)]
    fn subject(&self, place: Place) -> u64 {
        place.lock()
    }

    /// Under the lock: the current task has polled a wait that is queued, or is about to be.
    #[inline(always)]
    fn keeps_waiting(_request: &mut Self::Request) {}

    /// Under the lock: whether a queued wait was last polled by another task than the current one. That task is
    /// then woken, since dumps would show it as waiting here until its next poll.
    #[inline(always)]
    fn has_moved(_request: &mut Self::Request) -> bool {
        false
    }

    /// Under the lock: a queued wait is about to be served, and its owner has yet to learn of it.
    #[inline(always)]
    fn served(_queue: &Queue<Self>, _request: &mut Self::Request, _call: Call, _place: Place) {}
}

/// How a wait keeps its queue alive.
///
/// # Safety
///
/// `queue` must return the same queue every time.
pub(crate) unsafe trait Handle {
    type Protocol: Protocol;

    fn queue(&self) -> &Queue<Self::Protocol>;
}

// SAFETY: it returns what it points to.
unsafe impl<P: Protocol> Handle for &Queue<P> {
    type Protocol = P;

    #[inline]
    fn queue(&self) -> &Queue<P> {
        self
    }
}

type Request<H> = <<H as Handle>::Protocol as Protocol>::Request;
type State<H> = <<H as Handle>::Protocol as Protocol>::State;

/// One future's place in a queue. A public type names `P`, since the default would make it invariant
/// in the handle's lifetime.
pub(crate) struct Wait<H: Handle<Protocol = P>, P: Protocol = <H as Handle>::Protocol> {
    handle: H,
    node: Node<P::Request>,
    _pinned: PhantomPinned,
}

// SAFETY: the node holds a waker and a request, which are `Send`, and links that are followed only
// under the lock.
unsafe impl<H: Handle + Send> Send for Wait<H> {}
// SAFETY: a shared reference gives access only to the handle, the kind and the atomic status.
unsafe impl<H: Handle + Sync> Sync for Wait<H> {}

impl<H: Handle> Wait<H> {
    #[inline]
    pub(crate) fn new(handle: H, call: Call, request: Request<H>) -> Self {
        Self {
            handle,
            node: Node::new(call, request),
            _pinned: PhantomPinned,
        }
    }

    #[inline]
    pub(crate) fn handle(&self) -> &H {
        &self.handle
    }

    #[inline]
    pub(crate) fn call(&self) -> Call {
        self.node.call()
    }

    #[inline(always)]
    fn subject(&self) -> u64 {
        let queue = self.handle.queue();
        queue.subject(Place::new(address(queue), &self.node))
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.node.status() == Status::Idle
    }

    #[inline]
    pub(crate) fn is_served(&self) -> bool {
        self.node.status() == Status::Served
    }

    /// Ready once the wait has been served, and until it is [finished](Self::finish).
    ///
    /// An idle wait calls `arrive` under the lock, which says whether it is served on the spot.
    /// Otherwise it joins the back of the queue.
    #[inline(always)]
    pub(crate) fn poll(
        self: Pin<&mut Self>,
        waker: &Waker,
        arrive: impl FnOnce(&H::Protocol, &mut State<H>, &mut Request<H>) -> bool,
    ) -> Poll<()> {
        if !self.is_idle() {
            return self.poll_again(Some(waker));
        }
        let (queue, node) = (self.handle.queue(), &self.node);
        // Made before the lock is taken, and if it is not needed, dropped after.
        let clone = clone_task_waker(waker).unwrap_or_else(|| waker.clone());
        let mut guard = queue.lock();
        // SAFETY: the node is idle, and we have its owner's exclusive reference.
        if unsafe { node.with_request(|request| arrive(queue, &mut guard, request)) } {
            node.set_status(Status::Served);
            return Poll::Ready(());
        }
        // SAFETY: as above. It is pinned, and `drop` takes it out of this same list.
        unsafe {
            node.with_request(H::Protocol::keeps_waiting);
            guard.list().push_back(node, clone);
        }
        drop(guard);
        self.call().note(self.subject(), Age::New, waker);
        Poll::Pending
    }

    /// [`poll`](Self::poll), except that an idle wait which need not wait stays idle. `arrive` must then
    /// have taken nothing.
    #[cold]
    pub(crate) fn join_if_blocked(
        mut self: Pin<&mut Self>,
        waker: &Waker,
        arrive: impl FnOnce(&H::Protocol, &mut State<H>, &mut Request<H>) -> bool,
    ) -> Poll<()> {
        let was_idle = self.is_idle();
        let poll = self.as_mut().poll(waker, arrive);
        if was_idle && poll.is_ready() {
            self.node.set_status(Status::Idle);
        }
        poll
    }

    /// [`poll`](Self::poll) for a wait that is not idle. Without a waker, it keeps the one that it has.
    #[inline]
    pub(crate) fn poll_again(self: Pin<&mut Self>, waker: Option<&Waker>) -> Poll<()> {
        if self.is_served() {
            return Poll::Ready(());
        }
        self.poll_queued(waker)
    }

    #[inline(never)]
    fn poll_queued(self: Pin<&mut Self>, waker: Option<&Waker>) -> Poll<()> {
        let (queue, node) = (self.handle.queue(), &self.node);
        let (mut source, mut has_moved) = (waker.map(WakerSource::new), false);
        loop {
            let guard = queue.lock();
            if node.status() != Status::Queued {
                return Poll::Ready(());
            }
            // SAFETY: the node is queued, it only ever joins this list, and we hold the lock.
            if unsafe { node.with_request(|request| queue.is_due(request)) } {
                self.leave(guard);
                return Poll::Ready(());
            }
            let Some(source) = &mut source else { break };
            // SAFETY: as above.
            unsafe {
                has_moved |= node.with_request(H::Protocol::has_moved);
                node.with_request(H::Protocol::keeps_waiting);
            }
            // SAFETY: as above.
            if unsafe { node.with_waker(|old| source.replace(old)) } {
                break;
            }
            drop(guard);
            source.prepare();
        }
        if has_moved {
            crate::panics::wake(source.and_then(WakerSource::into_spare));
        }
        if let Some(waker) = waker {
            self.call().note(self.subject(), Age::Continued, waker);
        }
        Poll::Pending
    }

    /// Shows `access` the request, if the wait is idle.
    #[inline]
    pub(crate) fn with_idle_request<T>(
        self: Pin<&mut Self>,
        access: impl FnOnce(&mut Request<H>) -> T,
    ) -> Option<T> {
        // SAFETY: the node is idle, and we have its owner's exclusive reference.
        (self.is_idle()).then(|| unsafe { self.node.with_request(access) })
    }

    /// Makes the wait idle, whatever it was, and returns its request. Anything that it has been
    /// given is now the caller's to look after.
    #[inline(always)]
    pub(crate) fn finish(self: Pin<&mut Self>) -> Request<H> {
        if self.node.status() == Status::Queued {
            self.lock_and_leave();
        }
        self.call().withdraw(self.subject());
        self.node.set_status(Status::Idle);
        // SAFETY: the node is idle, and we have its owner's exclusive reference.
        unsafe { self.node.with_request(|request| *request) }
    }

    #[cold]
    fn lock_and_leave(&self) {
        self.leave(self.handle.queue().lock());
    }

    /// Counts as served from then on. `guard` is of the handle's queue.
    fn leave(&self, mut guard: Guard<'_, H::Protocol>) {
        if self.node.status() == Status::Queued {
            // SAFETY: it is queued, and we hold the lock.
            let has_moved = unsafe { self.node.with_request(H::Protocol::has_moved) };
            // SAFETY: it is queued, and only ever joins this handle's list.
            let waker = unsafe { guard.list().remove(&self.node) };
            self.node.set_status(Status::Served);
            drop(guard);
            // The caller has yet to pass on what the wait was given.
            match has_moved {
                true => filch_core::unwind::contain(|| waker.wake()),
                false => filch_core::unwind::discard(waker),
            }
        }
    }

    /// A future that calls `step` with this wait at each poll.
    #[inline]
    pub(crate) fn drive<T, F>(self, step: F) -> Driven<H, F>
    where
        F: FnMut(Pin<&mut Self>, &Waker) -> Poll<T>,
    {
        Driven { wait: self, step }
    }

    /// Makes the wait idle, and has the protocol pass on what it had been given.
    #[cold]
    pub(crate) fn abandon(mut self: Pin<&mut Self>) {
        let request = self.as_mut().finish();
        Protocol::abandon(self.handle.queue(), request);
    }
}

impl<H: Handle<Protocol = P>, P: Protocol> Drop for Wait<H, P> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_idle() {
            // SAFETY: it is never moved again.
            unsafe { Pin::new_unchecked(self) }.abandon();
        }
    }
}

pin_project! {
    /// See [`Wait::drive`].
    pub(crate) struct Driven<H: Handle, F> {
        #[pin]
        wait: Wait<H>,
        step: F,
    }
}

impl<H: Handle, T, F> Future for Driven<H, F>
where
    F: FnMut(Pin<&mut Wait<H>>, &Waker) -> Poll<T>,
{
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        (this.step)(this.wait, cx.waker())
    }
}
