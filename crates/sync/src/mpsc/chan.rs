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

use super::bounded::Timer;
use filch_core::Site;
use filch_core::waits::Age;

use super::buffer::Buffer;
use super::error::{SendError, TryRecvError, TrySendError};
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
    /// Closed just after `State::is_closed` is set, for those who only want to know that.
    pub(super) closing: Event,
    pub(super) timer: Option<Timer>,
    message: PhantomData<fn(T) -> T>,
}

pub(super) struct State<T> {
    messages: Buffer<T>,
    free: usize,
    receiver: Option<Waker>,
    /// The receiver has been closed or dropped. Only room that is reserved already can be filled.
    is_closed: bool,
    has_senders: bool,
}

impl<T> Protocol for Shared<T> {
    type State = State<T>;
    type Request = Claim;

    fn abandon(chan: &Chan<T>, claim: Claim) {
        chan.release(claim.held());
    }
}

impl<T> State<T> {
    /// Fills a reserved unit of room, and returns the receiver if it has to be woken.
    #[inline]
    fn push(&mut self, message: T) -> Option<Waker> {
        self.messages.push(message);
        self.receiver.take()
    }

    #[inline]
    fn try_reserve(&mut self, wanted: usize) -> Result<(), TrySendError<()>> {
        if self.is_closed {
            return Err(TrySendError::Closed(()));
        }
        self.free = (self.free.checked_sub(wanted)).ok_or(TrySendError::Full(()))?;
        Ok(())
    }
}

/// The senders' side.
impl<T> Chan<T> {
    pub(super) fn with_capacity(capacity: usize, timer: Option<Timer>) -> Self {
        let shared = Shared {
            capacity,
            senders: Senders::one(),
            closing: Event::new(),
            timer,
            message: PhantomData,
        };
        let state = State {
            messages: Buffer::default(),
            free: capacity,
            receiver: None,
            is_closed: false,
            has_senders: true,
        };
        Queue::new(shared, state)
    }

    pub(super) fn free(&self) -> usize {
        self.lock().free
    }

    pub(super) fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    pub(super) fn closed(&self, call: Call) -> impl Future<Output = ()> {
        (self.closing).until(call, |now| now.is_closed().then_some(()))
    }

    pub(super) fn try_reserve(&self, wanted: usize) -> Result<(), TrySendError<()>> {
        self.lock().try_reserve(wanted)
    }

    #[inline]
    pub(super) fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let mut state = self.lock();
        if let Err(error) = state.try_reserve(1) {
            return Err(error.with(message));
        }
        let receiver = state.push(message);
        drop(state);
        wake(receiver);
        Ok(())
    }

    /// Fills a unit of room that the caller has reserved.
    #[inline]
    pub(super) fn send_reserved(&self, message: T) {
        let receiver = self.lock().push(message);
        wake(receiver);
    }

    #[inline]
    #[track_caller]
    pub(super) fn send(&self, message: T) -> impl Future<Output = Result<(), SendError<T>>> {
        let mut message = Some(message);
        Wait::new(self, Call::here(Kind::MpscSend), Claim::new(1)).drive(move |wait, waker| {
            let mut take = || {
                message
                    .take()
                    .expect("`send` was polled after it was ready")
            };
            let result = ready!(Self::poll_room(wait, waker, 1, |state| state.push(take())));
            Poll::Ready(result.map_err(|_| SendError(take())))
        })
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
            Self::poll_room(wait, waker, wanted, |_| None).map_ok(|()| then())
        })
    }

    /// Once the room is there, calls `fill` under the lock, and wakes what that returns.
    #[inline]
    fn poll_room(
        mut wait: Pin<&mut Wait<&Self>>,
        waker: &Waker,
        wanted: usize,
        fill: impl FnOnce(&mut State<T>) -> Option<Waker>,
    ) -> Poll<Result<(), SendError<()>>> {
        operation::poll_in_order(Kind::MpscSend, waker, |may_finish| {
            let this = *wait.handle();
            if may_finish && wait.is_idle() {
                let mut state = this.lock();
                if state.try_reserve(wanted).is_ok() {
                    return Self::fill(state, fill);
                }
                ready!(Self::poll_claim(wait.as_mut(), Some(state), waker, wanted));
            } else if !wait.is_served() {
                ready!(Self::poll_claim(wait.as_mut(), None, waker, wanted));
            }
            if !may_finish {
                return Poll::Pending;
            }
            let state = this.lock();
            if state.is_closed {
                drop(state);
                wait.abandon();
                return Poll::Ready(Err(SendError(())));
            }
            wait.finish();
            Self::fill(state, fill)
        })
    }

    #[inline(always)]
    fn fill(
        mut state: Guard<'_, Shared<T>>,
        fill: impl FnOnce(&mut State<T>) -> Option<Waker>,
    ) -> Poll<Result<(), SendError<()>>> {
        let receiver = fill(&mut state);
        drop(state);
        wake(receiver);
        Poll::Ready(Ok(()))
    }

    #[inline(never)]
    fn poll_claim(
        wait: Pin<&mut Wait<&Self>>,
        held: Option<Guard<'_, Shared<T>>>,
        waker: &Waker,
        wanted: usize,
    ) -> Poll<()> {
        wait.poll_holding(held, waker, |_, state, claim| {
            *claim = Claim::new(wanted);
            state.is_closed || claim.fill(&mut state.free)
        })
    }

    /// Gives back room that was reserved and not filled.
    pub(super) fn release(&self, room: usize) {
        if room != 0 {
            self.release_locked(self.lock(), room);
        }
    }

    #[inline(always)]
    fn release_locked(&self, mut state: Guard<'_, Shared<T>>, room: usize) {
        if state.has_waiters() || state.is_closed {
            self.hand_over(state, room);
        } else {
            state.free += room;
        }
    }

    #[inline(never)]
    fn hand_over(&self, state: Guard<'_, Shared<T>>, mut room: usize) {
        state.wake_each(|state| {
            Claim::fill_oldest(state, &mut room).or_else(|| {
                state.free += mem::take(&mut room);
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
        self.lock().messages.len()
    }

    /// Whether a channel that is empty will stay so.
    #[inline]
    fn is_over(&self, state: &State<T>) -> bool {
        !state.has_senders || (state.is_closed && state.free == self.capacity)
    }

    #[inline]
    pub(super) fn try_recv(&self) -> Result<T, TryRecvError> {
        let mut state = self.lock();
        match state.messages.pop() {
            Some(message) => {
                self.release_locked(state, 1);
                Ok(message)
            }
            None if self.is_over(&state) => Err(TryRecvError::Disconnected),
            None => Err(TryRecvError::Empty),
        }
    }

    #[inline]
    pub(super) fn poll_recv(&self, site: Site, waker: &Waker) -> Poll<Option<T>> {
        self.poll_messages(site, waker, |messages| (messages.pop(), 1))
    }

    pub(super) fn poll_recv_many(
        &self,
        site: Site,
        waker: &Waker,
        out: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        if limit == 0 {
            return operation::poll(Kind::MpscRecv, waker, || Poll::Ready(0));
        }
        self.poll_messages(site, waker, |messages| {
            let count = messages.pop_many(out, limit);
            (count, count)
        })
    }

    /// Waits for a message. `take` then returns the result, and how many it took. At the end of the
    /// channel the result is the default.
    #[inline]
    fn poll_messages<R: Default>(
        &self,
        site: Site,
        waker: &Waker,
        take: impl FnOnce(&mut Buffer<T>) -> (R, usize),
    ) -> Poll<R> {
        operation::poll(Kind::MpscRecv, waker, || {
            let mut source = WakerSource::new(waker);
            let mut state = self.lock();
            if !state.messages.is_empty() {
                let (result, count) = take(&mut state.messages);
                self.release_locked(state, count);
                Poll::Ready(result)
            } else if self.is_over(&state) {
                Poll::Ready(R::default())
            } else {
                // A message would have taken the waker.
                let age = if state.receiver.is_some() {
                    Age::Continued
                } else {
                    Age::New
                };
                source.store_in(&mut state.receiver);
                drop(state);
                Call {
                    kind: Kind::MpscRecv,
                    site,
                }
                .note(self, age, waker);
                Poll::Pending
            }
        })
    }

    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        let mut panic = FirstPanic::default();
        panic.catch(|| state.wake_each(|state| state.serve(End::Oldest, |_| true)));
        panic.catch(|| self.closing.close());
        panic.resume();
    }

    /// A message that a permit sends after this is dropped with the channel.
    pub(super) fn drop_receiver(&self) {
        let mut panic = FirstPanic::default();
        panic.catch(|| self.close());
        let mut state = self.lock();
        let (mut unread, waker) = (mem::take(&mut state.messages), state.receiver.take());
        state.free += unread.len();
        drop(state);
        while let Some(message) = unread.pop() {
            panic.catch(|| drop(message));
        }
        panic.catch(|| drop(waker));
        panic.resume();
    }
}
