//! The channel under both kinds of sender: messages, free room and waiting senders, under one lock.
//!
//! Each unit of the capacity is free, holds a message, or is reserved: by a permit, by a waiting
//! sender, or for a moment by whoever is handing it to one. Room that comes back goes to the oldest
//! waiting sender, so none is free while any waits. A waiting sender keeps its message until it is
//! polled again, so that dropping it sends nothing.

use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Poll, Waker, ready};

use super::timeout::Timer;
use filch_core::Site;
use filch_core::waits::{self, Mailbox, Place};

use super::buffer::Buffer;
use super::error::{SendError, TryRecvError, TrySendError};
use super::gauge::Gauge;
use super::identity::Identity;
use crate::asking;
use crate::event::Event;
use crate::operation::{self, Call, Kind};
use crate::panics::{FirstPanic, wake};
use crate::semaphore::Claim;
use crate::senders::Senders;
use crate::wait::{End, Guard, Protocol, Queue, Wait, WakerSource};

pub(super) type Chan<T> = Queue<Shared<T>>;

pub(super) struct Shared<T> {
    pub(super) capacity: usize,
    pub(super) senders: Senders,
    free: Gauge,
    /// How many messages there are.
    len: Gauge,
    /// Closed as `State::is_closed` is set, for those who only want to know that.
    pub(super) closing: Event,
    #[cfg_attr(
        not(feature = "time"),
        expect(dead_code, reason = "there is no `send_timeout`")
    )]
    pub(super) timer: Option<Timer>,
    identity: Identity,
    message: PhantomData<fn(T) -> T>,
}

pub(super) struct State<T> {
    messages: Buffer<T>,
    receiver: Option<Waker>,
    /// The receiver has been closed or dropped. Only room that is reserved already can be filled.
    is_closed: bool,
    /// The same, or nothing has been received yet. One test then keeps both off the receiver's fast path.
    is_closed_or_unread: bool,
    has_senders: bool,
    has_receiver: bool,
}

impl<T> Protocol for Shared<T> {
    type State = State<T>;
    type Request = Claim;

    fn abandon(chan: &Chan<T>, claim: Claim) {
        if claim.held() != 0 || chan.is_closed() {
            chan.release_locked(chan.lock(), claim.held());
        }
    }

    #[inline(always)]
    fn subject(&self, _: Place) -> u64 {
        self.identity.get().to_bits()
    }
}

/// Steps under the lock.
impl<T> Shared<T> {
    /// Fills a reserved unit of room, and returns the receiver if it has to be woken.
    #[inline]
    fn push(&self, state: &mut State<T>, message: T) -> Option<Waker> {
        state.messages.push(message);
        self.len.add(1);
        filch_core::waits::note_message::<T>();
        asking::sent_to(self.identity.get());
        state.receiver.take()
    }

    #[inline]
    fn take_room(&self, state: &State<T>, wanted: usize) -> Result<(), TrySendError<()>> {
        if state.is_closed {
            return Err(TrySendError::Closed(()));
        }
        let left = self.free.get().checked_sub(wanted);
        self.free.set(left.ok_or(TrySendError::Full(()))?);
        Ok(())
    }

    /// Takes what room there is for a new claim, and says whether it need not wait.
    fn arrive(&self, state: &State<T>, claim: &mut Claim, wanted: usize) -> bool {
        *claim = Claim::new(wanted);
        let mut free = self.free.get();
        let is_served = state.is_closed || claim.fill(&mut free);
        self.free.set(free);
        is_served
    }
}

/// The senders' side.
impl<T> Chan<T> {
    pub(super) fn with_capacity(capacity: usize, timer: Option<Timer>, made_at: Site) -> Self {
        let shared = Shared {
            capacity,
            senders: Senders::one(),
            free: Gauge::new(capacity),
            len: Gauge::new(0),
            closing: Event::new(),
            timer,
            identity: Identity::new(Mailbox::made_at(made_at)),
            message: PhantomData,
        };
        let state = State {
            messages: Buffer::default(),
            receiver: None,
            is_closed: false,
            is_closed_or_unread: true,
            has_senders: true,
            has_receiver: true,
        };
        Queue::new(shared, state)
    }

    pub(super) fn free(&self) -> usize {
        self.free.get()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closing.now().is_closed()
    }

    pub(super) fn closed(&self, call: Call) -> impl Future<Output = ()> {
        (self.closing).until_uncharged(call, |now| now.is_closed().then_some(()))
    }

    pub(super) fn try_reserve(&self, wanted: usize) -> Result<(), TrySendError<()>> {
        self.take_room(&self.lock(), wanted)
    }

    #[inline]
    pub(super) fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        // A caller that keeps trying stays off the lock, which the receiver needs to make room.
        if self.free() == 0 && !self.is_closed() {
            return Err(TrySendError::Full(message));
        }
        let mut state = self.lock();
        if let Err(error) = self.take_room(&state, 1) {
            return Err(error.with(message));
        }
        let receiver = self.push(&mut state, message);
        drop(state);
        wake(receiver);
        Ok(())
    }

    /// Fills a unit of room that the caller has reserved. If the receiver has gone, the message is dropped.
    #[inline]
    pub(super) fn send_reserved(&self, message: T) {
        let mut state = self.lock();
        if !state.has_receiver {
            // The message is dropped after the lock.
            return drop(state);
        }
        let receiver = self.push(&mut state, message);
        drop(state);
        wake(receiver);
    }

    #[inline]
    #[track_caller]
    pub(super) fn send(&self, message: T) -> impl Future<Output = Result<(), SendError<T>>> {
        let mut message = Some(message);
        Wait::new(self, Call::here(Kind::MpscSend), Claim::new(1)).drive(
            #[inline(always)]
            move |wait, waker| {
                // Before any room is reserved, which a panic would lose.
                assert!(message.is_some(), "`send` was polled after it was ready");
                let mut take = || message.take().expect("it was just there");
                let this = *wait.handle();
                let Some(mut state) = ready!(Self::poll_room(wait, waker, 1)) else {
                    return Poll::Ready(Err(SendError(take())));
                };
                let receiver = this.push(&mut state, take());
                drop(state);
                wake(receiver);
                Poll::Ready(Ok(()))
            },
        )
    }

    /// Waits for `wanted` units of room, which `then` must put in a permit at once.
    pub(super) fn reserve<P>(
        &self,
        call: Call,
        wanted: usize,
        mut then: impl FnMut() -> P,
    ) -> impl Future<Output = Result<P, SendError<()>>> {
        Wait::new(self, call, Claim::new(wanted)).drive(move |wait, waker| {
            if wanted > wait.handle().capacity {
                return Poll::Ready(Err(SendError(())));
            }
            let is_reserved = ready!(Self::poll_room(wait, waker, wanted)).is_some();
            Poll::Ready(is_reserved.then(&mut then).ok_or(SendError(())))
        })
    }

    /// Reserves room, and returns with the lock held. `None` if the channel is closed.
    #[inline(always)]
    fn poll_room<'a>(
        wait: Pin<&mut Wait<&'a Self>>,
        waker: &Waker,
        wanted: usize,
    ) -> Poll<Option<Guard<'a, Shared<T>>>> {
        let join = |wait, waker: &Waker| Self::join_if_blocked(wait, waker, wanted);
        operation::poll_in_order(
            wait,
            waker,
            join,
            #[inline(always)]
            |mut wait| {
                if wait.is_idle() {
                    let state = wait.handle().lock();
                    if wait.handle().take_room(&state, wanted).is_ok() {
                        return Poll::Ready(Some(state));
                    }
                }
                if !wait.is_served() {
                    ready!(Self::poll_claim(wait.as_mut(), waker, wanted));
                }
                Poll::Ready(Self::take_claim(wait))
            },
        )
    }

    #[inline(never)]
    fn poll_claim(wait: Pin<&mut Wait<&Self>>, waker: &Waker, wanted: usize) -> Poll<()> {
        wait.poll(waker, |shared, state, claim| {
            shared.arrive(state, claim, wanted)
        })
    }

    fn join_if_blocked(wait: Pin<&mut Wait<&Self>>, waker: &Waker, wanted: usize) -> Poll<()> {
        wait.join_if_blocked(waker, |shared, state, claim| {
            *claim = Claim::new(wanted);
            shared.free.get() >= wanted || shared.arrive(state, claim, wanted)
        })
    }

    /// For a wait that has been served.
    #[inline(never)]
    fn take_claim<'a>(wait: Pin<&mut Wait<&'a Self>>) -> Option<Guard<'a, Shared<T>>> {
        let this = *wait.handle();
        let claim = wait.finish();
        let state = this.lock();
        if state.is_closed {
            this.release_locked(state, claim.held());
            return None;
        }
        Some(state)
    }

    /// Gives back room that was reserved and not filled.
    pub(super) fn release(&self, room: usize) {
        if room != 0 {
            self.release_locked(self.lock(), room);
        }
    }

    #[inline(always)]
    fn release_locked(&self, state: Guard<'_, Shared<T>>, room: usize) {
        if state.has_waiters() || state.is_closed {
            self.hand_over(state, room);
        } else {
            self.free.add(room);
        }
    }

    #[inline(never)]
    fn hand_over(&self, state: Guard<'_, Shared<T>>, room: usize) {
        if let Err(state) = Claim::complete_oldest(state, room) {
            self.share_out(state, room);
        }
    }

    #[inline(never)]
    fn share_out(&self, state: Guard<'_, Shared<T>>, mut room: usize) {
        state.wake_each(|state| {
            Claim::fill_oldest(state, &mut room).or_else(|| {
                self.free.add(mem::take(&mut room));
                // A closed receiver waits for the last reservation to end.
                self.is_over(state).then(|| state.receiver.take())?
            })
        });
    }

    pub(super) fn drop_sender(&self) {
        if self.senders.remove_strong() {
            let mut state = self.lock();
            state.has_senders = false;
            let receiver = state.receiver.take();
            drop(state);
            wake(receiver);
        }
    }
}

/// The receiver's side.
impl<T> Chan<T> {
    pub(super) fn len(&self) -> usize {
        self.len.get()
    }

    /// Whether a channel that is empty will stay so.
    #[inline]
    fn is_over(&self, state: &State<T>) -> bool {
        !state.has_senders || (state.is_closed && self.free() == self.capacity)
    }

    /// Gives back the room of messages that have been received.
    #[inline(always)]
    fn release_received(&self, state: Guard<'_, Shared<T>>, room: usize) {
        if state.has_waiters() || state.is_closed_or_unread {
            self.hand_over_as_reader(state, room);
        } else {
            self.free.add(room);
        }
    }

    /// Dumps learn who the reader is from its first message, and whenever it or a sender has to wait.
    #[inline(never)]
    fn hand_over_as_reader(&self, mut state: Guard<'_, Shared<T>>, room: usize) {
        state.is_closed_or_unread = state.is_closed;
        self.identity.read_here();
        self.hand_over(state, room);
    }

    #[inline]
    pub(super) fn try_recv(&self) -> Result<T, TryRecvError> {
        // A caller that keeps trying stays off the lock, which a sender needs.
        if self.len() == 0 && self.senders.strong() != 0 && !self.is_closed() {
            return Err(TryRecvError::Empty);
        }
        let mut state = self.lock();
        match state.messages.pop() {
            Some(message) => {
                self.len.subtract(1);
                self.release_received(state, 1);
                Ok(message)
            }
            None if self.is_over(&state) => Err(TryRecvError::Disconnected),
            None => Err(TryRecvError::Empty),
        }
    }

    #[inline(always)]
    pub(super) fn poll_recv(&self, site: Site, waker: &Waker) -> Poll<Option<T>> {
        self.poll_messages(
            site,
            waker,
            #[inline(always)]
            |messages| (messages.pop(), 1),
        )
    }

    pub(super) fn poll_recv_many(
        &self,
        site: Site,
        waker: &Waker,
        out: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        if limit == 0 {
            return operation::poll(waker, || Poll::Ready(0));
        }
        self.poll_messages(site, waker, |messages| {
            let count = messages.pop_many(out, limit);
            (count, count)
        })
    }

    /// Waits for a message. `take` then returns the result, and how many it took. At the end of the
    /// channel the result is the default.
    #[inline(always)]
    fn poll_messages<R: Default>(
        &self,
        site: Site,
        waker: &Waker,
        take: impl FnOnce(&mut Buffer<T>) -> (R, usize),
    ) -> Poll<R> {
        operation::poll(
            waker,
            #[inline(always)]
            || {
                let mut state = self.lock();
                if state.messages.is_empty() {
                    match ready!(self.poll_empty(state, site, waker)) {
                        Some(refilled) => state = refilled,
                        None => return Poll::Ready(R::default()),
                    }
                }
                let (result, count) = take(&mut state.messages);
                self.len.subtract(count);
                self.release_received(state, count);
                Poll::Ready(result)
            },
        )
    }

    /// Has the receiver woken by the next message. `None` if none can come.
    #[inline(never)]
    fn poll_empty<'a>(
        &'a self,
        mut state: Guard<'a, Shared<T>>,
        site: Site,
        waker: &Waker,
    ) -> Poll<Option<Guard<'a, Shared<T>>>> {
        let (mut source, mailbox) = (WakerSource::new(waker), self.identity.read_here());
        while state.has_senders {
            // A closed receiver leaves its waker too, as in Tokio, so that tasks run in the same order.
            let is_over = self.is_over(&state);
            let stored = source.store_in(&mut state.receiver);
            drop(state);
            if let Some(age) = stored {
                if is_over {
                    return Poll::Ready(None);
                }
                waits::note(Kind::MpscRecv, site, mailbox.to_bits(), age, waker);
                return Poll::Pending;
            }
            source.prepare();
            state = self.lock();
            if !state.messages.is_empty() {
                // Only the receiver takes messages, so they stay while the clone is dropped.
                drop((state, source));
                return Poll::Ready(Some(self.lock()));
            }
        }
        drop(state);
        Poll::Ready(None)
    }

    pub(super) fn close(&self) {
        let mut state = self.lock();
        (state.is_closed, state.is_closed_or_unread) = (true, true);
        let closing = self.closing.mark_closed();
        let mut panic = FirstPanic::default();
        panic.catch(|| state.wake_each(|state| state.serve(End::Oldest, |_| true)));
        panic.catch(|| closing.wake());
        panic.resume();
    }

    pub(super) fn drop_receiver(&self) {
        let mut panic = FirstPanic::default();
        panic.catch(|| self.close());
        let mut state = self.lock();
        let (mut unread, waker) = (mem::take(&mut state.messages), state.receiver.take());
        state.has_receiver = false;
        self.len.set(0);
        self.free.add(unread.len());
        drop(state);
        while let Some(message) = unread.pop() {
            panic.catch(|| drop(message));
        }
        panic.catch(|| drop(waker));
        panic.resume();
    }
}
