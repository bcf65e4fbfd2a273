//! The fair counting semaphore under every lock.
//!
//! The free permits are in one word, so taking and returning them needs no lock while nobody waits. A
//! waiter, under the lock, takes all that are left and sets `QUEUED` in one step. From then on returned
//! permits go through the lock to the oldest waiter, and the word holds none until the queue is empty.
//! So nobody can overtake a waiter.
//!
//! Ordering: every step that takes permits from the word is an Acquire, and pairs with the Release of
//! the steps that put them there. Permits that go straight to a waiter are ordered by the queue.

use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Poll, Waker, ready};

use filch_core::Site;
use filch_core::holds::{HeldPermits, HoldCell, SharedHold, Waiter};
use filch_core::resource_trace::{Attribute, Resource, Update};
use filch_core::waits::Place;

use super::claim::{Claim, HasClaim, Ticket};
use super::{AcquireError, TryAcquireError};
use crate::operation::{self, Call, Kind, address};
use crate::wait::{End, Guard, Protocol, Queue, Wait};
use filch_core::sync::AtomicUsize;

pub(crate) const MAX_PERMITS: usize = usize::MAX >> 3;

/// There may be waiters. The last to go may leave it set, for the next release to clear.
const QUEUED: usize = 1;
const CLOSED: usize = 2;
const PERMIT: usize = 4;

pub(crate) type RawSemaphore = Queue<Permits>;

pub(crate) struct Permits {
    word: AtomicUsize,
    /// Of a lock's exclusive holder.
    pub(crate) hold: HoldCell,
    pub(super) resource: Resource,
}

impl Protocol for Permits {
    type State = ();
    type Request = Ticket;

    fn abandon(semaphore: &RawSemaphore, ticket: Ticket) {
        // SAFETY: as in `poll_acquire`.
        unsafe { ticket.waiter.end_grant() };
        semaphore.release(ticket.claim().held());
    }

    #[inline(always)]
    fn subject(&self, place: Place) -> u64 {
        place.0
    }

    #[inline(always)]
    fn keeps_waiting(ticket: &mut Ticket) {
        ticket.waiter = Waiter::current();
    }

    #[inline(always)]
    fn has_moved(ticket: &mut Ticket) -> bool {
        ticket.waiter.is_another_task()
    }

    #[inline(always)]
    fn served(semaphore: &RawSemaphore, ticket: &mut Ticket, call: Call, place: Place) {
        // Closing serves the others.
        if ticket.claim().missing == 0 {
            let is_shared = matches!(call.kind, Kind::Read | Kind::Acquire);
            ticket
                .waiter
                .grant(address(semaphore), place, call.site, is_shared);
        }
    }
}

impl Permits {
    /// Under the lock: says whether the claim need not wait. If it must, it takes what there is. Otherwise it
    /// takes its permits only if `may_finish`.
    #[inline]
    fn arrive(&self, ticket: &mut Ticket, may_finish: bool) -> bool {
        // A future that is polled after it was ready starts over. It has given its permits to a guard, and
        // ended its grant.
        ticket.waiter = Waiter::NONE;
        ticket.with_claim(|claim| self.take_for(claim, may_finish))
    }

    #[inline]
    fn take_for(&self, claim: &mut Claim, may_finish: bool) -> bool {
        claim.missing = claim.wanted;
        if self.word.load(Relaxed) == QUEUED && claim.wanted != 0 {
            return false;
        }
        let mut is_served = false;
        _ = self.word.fetch_update(Acquire, Acquire, |word| {
            claim.missing = claim.wanted;
            let mut free = word / PERMIT;
            is_served = word & CLOSED != 0 || claim.fill(&mut free);
            if is_served && !may_finish {
                claim.missing = claim.wanted;
            }
            let new = if is_served {
                word - claim.held() * PERMIT
            } else {
                QUEUED
            };
            (new != word).then_some(new)
        });
        is_served
    }
}

impl RawSemaphore {
    const_fn! {
        #[track_caller]
        pub(crate) const fn with_permits(permits: usize, resource: Resource) -> Self {
            assert_within_limit(permits);
            let word = AtomicUsize::new(permits * PERMIT);
            Queue::new(Permits { word, hold: HoldCell::new(), resource }, ())
        }
    }

    pub(crate) fn available(&self) -> usize {
        self.word.load(Acquire) / PERMIT
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        // Ordering: pairs with `close`.
        self.word.load(Acquire) & CLOSED != 0
    }

    #[inline]
    pub(crate) fn try_acquire(&self, wanted: usize) -> Result<(), TryAcquireError> {
        let take =
            |word| (word & CLOSED == 0 && word / PERMIT >= wanted).then(|| word - wanted * PERMIT);
        match self.word.fetch_update(Acquire, Acquire, take) {
            Ok(_) => Ok(()),
            Err(word) if word & CLOSED != 0 => Err(TryAcquireError::Closed),
            Err(_) => Err(TryAcquireError::NoPermits),
        }
    }

    /// Waits for `wanted` permits. `then` must put them in a guard at once.
    #[inline]
    pub(crate) fn acquire<T>(
        &self,
        call: Call,
        wanted: u32,
        mut then: impl FnMut(Result<(), AcquireError>) -> T,
    ) -> impl Future<Output = T> {
        let source = match call.kind {
            Kind::Lock => "Mutex::lock",
            Kind::Read => "RwLock::read",
            Kind::Write => "RwLock::write",
            _ => "Semaphore::acquire",
        };
        let traced = self.resource.async_op(source, "poll");
        traced.trace(Wait::new(self, call, Ticket::new(wanted)).drive(
            #[inline(always)]
            move |wait, waker| {
                operation::poll_in_order(
                    wait,
                    waker,
                    Self::join_if_blocked,
                    #[inline(always)]
                    |wait| Self::poll_acquire(wait, waker),
                )
                .map(&mut then)
            },
        ))
    }

    #[inline(always)]
    fn poll_acquire(
        mut wait: Pin<&mut Wait<&Self>>,
        waker: &Waker,
    ) -> Poll<Result<(), AcquireError>> {
        let this = *wait.handle();
        let wanted = wait
            .as_mut()
            .with_idle_request(|ticket| ticket.claim().wanted);
        if wanted.is_some_and(|wanted| this.try_acquire(wanted).is_ok()) {
            return Poll::Ready(Ok(()));
        }
        if !wait.is_served() {
            ready!(Self::poll_claim(wait.as_mut(), waker));
        }
        // Only closing serves a claim that is not full.
        if this.is_closed() {
            wait.abandon();
            return Poll::Ready(Err(AcquireError(())));
        }
        // SAFETY: the wait is idle now, and `arrive` replaces its copy before it can be finished again.
        unsafe { wait.finish().waiter.end_grant() };
        Poll::Ready(Ok(()))
    }

    fn poll_claim(mut wait: Pin<&mut Wait<&Self>>, waker: &Waker) -> Poll<()> {
        Self::check_claim(wait.as_mut());
        wait.poll(waker, |permits, (), ticket| permits.arrive(ticket, true))
    }

    fn join_if_blocked(mut wait: Pin<&mut Wait<&Self>>, waker: &Waker) -> Poll<()> {
        Self::check_claim(wait.as_mut());
        wait.join_if_blocked(waker, |permits, (), ticket| permits.arrive(ticket, false))
    }

    fn check_claim(wait: Pin<&mut Wait<&Self>>) {
        wait.with_idle_request(|ticket| assert_within_limit(ticket.claim().wanted));
    }

    /// # Panics
    ///
    /// If that would make more than `MAX_PERMITS` free. `permits` itself must be within that limit.
    #[inline]
    #[track_caller]
    pub(crate) fn release(&self, permits: usize) {
        let add = |word| {
            (word & QUEUED == 0 && word / PERMIT + permits <= MAX_PERMITS)
                .then(|| word + permits * PERMIT)
        };
        if self.word.fetch_update(Release, Relaxed, add).is_err() {
            self.release_to_waiters(permits);
        }
    }

    #[track_caller]
    fn release_to_waiters(&self, permits: usize) {
        if let Err(queue) = Claim::complete_oldest(self.lock(), permits) {
            self.share_out(queue, permits);
        }
    }

    #[inline(never)]
    #[track_caller]
    fn share_out(&self, queue: Guard<'_, Permits>, mut permits: usize) {
        let mut total = 0;
        queue.wake_each(|queue| {
            let waker = Claim::fill_oldest(queue, &mut permits);
            if waker.is_none() && !queue.has_waiters() {
                _ = self.word.fetch_update(Release, Relaxed, |word| {
                    total = word / PERMIT + permits;
                    (total <= MAX_PERMITS).then(|| (total * PERMIT) | (word & CLOSED))
                });
            }
            waker
        });
        assert_within_limit(total);
    }

    /// Has dumps show that the current task has taken this lock alone, until [`unlock`](Self::unlock).
    #[inline(always)]
    pub(crate) fn hold_alone(&self, site: Site, is_owned: bool) {
        self.hold.begin(address(self), site, is_owned);
        self.resource.update(Attribute::Locked(true));
    }

    /// The same for one of several readers, who has to drop the result before
    /// [`unlock_shared`](Self::unlock_shared).
    #[inline(always)]
    pub(crate) fn hold_shared<T: ?Sized>(
        &self,
        site: Site,
        is_owned: bool,
        value: *const T,
    ) -> SharedHold<T> {
        self.resource.update(Attribute::Readers(Update::Add(1)));
        SharedHold::begin(address(self), site, is_owned, value)
    }

    /// The same for `count` permits of a semaphore.
    #[inline(always)]
    pub(super) fn hold_permits(&self, site: Site, is_owned: bool, count: usize) -> HeldPermits {
        HeldPermits::begin(address(self), site, is_owned, count)
    }

    #[inline]
    pub(crate) fn unlock(&self, permits: usize) {
        self.hold.end();
        self.resource.update(Attribute::Locked(false));
        self.release(permits);
    }

    #[inline]
    pub(crate) fn unlock_shared(&self) {
        self.resource
            .update(Attribute::Readers(Update::Subtract(1)));
        self.release(1);
    }

    /// Shows the one holder as a reader from now on. It has yet to release its other permits.
    pub(crate) fn share_hold<T: ?Sized>(&self, value: *const T) -> SharedHold<T> {
        self.resource.update(Attribute::Locked(false));
        self.resource.update(Attribute::Readers(Update::Add(1)));
        self.hold.share(value)
    }

    /// Takes up to `most` permits for good, and returns how many.
    pub(crate) fn forget(&self, most: usize) -> usize {
        let taken = |word: usize| most.min(word / PERMIT);
        let (Ok(before) | Err(before)) = self
            .word
            .fetch_update(Acquire, Relaxed, |word| Some(word - taken(word) * PERMIT));
        taken(before)
    }

    pub(crate) fn close(&self) {
        let queue = self.lock();
        // Ordering: pairs with `is_closed`, and with a failure in `try_acquire`.
        self.word.fetch_or(CLOSED, Release);
        queue.wake_each(|queue| queue.serve(End::Oldest, |_| true));
    }
}

#[inline]
#[track_caller]
pub(super) const fn assert_within_limit(permits: usize) {
    assert!(
        permits <= MAX_PERMITS,
        "a semaphore may not have more than MAX_PERMITS permits"
    );
}
