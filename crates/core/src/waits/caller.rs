//! What the future of a `block_on` waits for. It is no task, so it has no header to keep its notes in.
//!
//! Its thread locks a [`Caller`] for each poll, and moves the notes into a thread-local meanwhile. A reader only
//! ever tries that lock, so it never waits for a poll. While it has the lock, the next poll cannot begin, just as
//! that of a [`Frozen`](crate::Frozen) task cannot.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Poll, RawWakerVTable, Wake, Waker};

use parking_lot::{Mutex, MutexGuard};

use super::{Count, HandOffs, Millis, Record, Suspension, Waits, hand_offs};
use crate::sync::{AtomicBool, fence};
use crate::{Id, Priority, Prober, current, probe};

thread_local! {
    /// The id under which this thread is polling a caller's future.
    static POLLED_AS: Cell<Option<Id>> = const { Cell::new(None) };
    /// The priority of the task that has called it, if one has.
    static PRIORITY: Cell<Option<Priority>> = const { Cell::new(None) };
    /// That future's notes. Outside a poll it owns no memory.
    static NOTES: RefCell<ManuallyDrop<Option<Box<Notes>>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// The record of one call of `block_on` at a time.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "internal")]
pub struct Caller(Mutex<BetweenPolls>);

#[derive(Default)]
struct BetweenPolls {
    /// Boxed, since each poll moves it twice.
    notes: Option<Box<Notes>>,
    is_pending: bool,
    /// The relay, and a waker that is made of it.
    relay: Option<(Arc<Relay>, Waker)>,
    is_probed: bool,
}

#[derive(Default)]
struct Notes {
    count: Count,
    record: Record,
    hand_offs: HandOffs,
    /// The addresses in the waker of the poll that is under way.
    waker: (usize, usize),
}

/// The future's waker. It shows a reader whether the future has been woken, and how many could wake it.
struct Relay {
    /// Ordering: the Release of a wake pairs with the Acquire that clears it. So a poll sees what was done
    /// before each wake that no longer shows.
    is_woken: AtomicBool,
    target: Waker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, Release);
        self.target.wake_by_ref();
    }
}

impl Caller {
    /// Calls `poll` with a waker that wakes `target`. The waits and the locks of that poll are recorded under
    /// `id`, which is also the [current](current::id) one if it is a task's.
    #[inline]
    pub fn poll<T>(&self, id: Id, target: &Waker, poll: impl FnOnce(&Waker) -> Poll<T>) -> Poll<T> {
        let (mut poll, mut result) = (Some(poll), Poll::Pending);
        self.poll_erased(id, target, &mut |waker| {
            result = poll.take().expect("it is called once")(waker);
            result.is_pending()
        });
        result
    }

    /// `poll` returns whether the future is pending.
    fn poll_erased(&self, id: Id, target: &Waker, poll: &mut dyn FnMut(&Waker) -> bool) {
        let state = &mut *self.0.lock();
        (state.relay).take_if(|(relay, _)| !relay.target.will_wake(target));
        let (relay, waker) = &*state.relay.get_or_insert_with(|| {
            let (is_woken, target) = (AtomicBool::new(false), target.clone());
            let relay = Arc::new(Relay { is_woken, target });
            (relay.clone(), relay.into())
        });
        if relay.is_woken.load(Relaxed) {
            relay.is_woken.swap(false, Acquire);
        }

        let mut notes = state.notes.take().unwrap_or_default();
        // A call from inside a task or another call shares that one's holds, and so its hand-offs.
        let is_nested = current::holder() == Some(id);
        if is_nested {
            hand_offs::update_current(|outer| notes.hand_offs.clone_from(outer));
        }
        let swap = |notes| NOTES.with_borrow_mut(|slot| mem::replace(&mut **slot, notes));
        let outer = (
            PRIORITY.replace(current::priority()),
            POLLED_AS.replace(Some(id)),
            swap(Some(notes)),
        );
        state.is_pending = false;
        let mut is_pending = scopeguard::guard(&mut state.is_pending, |is_pending| {
            PRIORITY.set(outer.0);
            POLLED_AS.set(outer.1);
            state.notes = swap(outer.2);
            let Some(notes) = &mut state.notes else {
                return;
            };
            if !*is_pending {
                notes.record = Record::default();
            }
            if is_nested {
                hand_offs::update_current(|outer| outer.clone_from(&notes.hand_offs));
            }
        });
        let _no_task = current::set_aside();
        let mut poll = |waker: &Waker| {
            with_notes(|notes| (notes.count, notes.waker) = (Count::default(), addresses(waker)));
            poll(waker)
        };
        **is_pending = match mem::take(&mut state.is_probed) {
            true => probe::poll_caller(id, waker, &mut poll),
            false => poll(waker),
        };
    }

    /// Ends a call whose future may still be pending, and lets go of its waker.
    pub fn reset(&self) {
        let ended = mem::take(&mut *self.0.lock());
        drop(ended);
    }

    /// `None` if the future is being polled, or is frozen already.
    pub fn freeze(&self) -> Option<FrozenCaller<'_>> {
        self.0.try_lock().map(FrozenCaller)
    }
}

/// A caller whose future cannot be polled until this is dropped.
#[expect(missing_debug_implementations, reason = "internal")]
pub struct FrozenCaller<'a>(MutexGuard<'a, BetweenPolls>);

impl FrozenCaller<'_> {
    /// Shows `read` what the future waits for. `None` if it is due to be polled.
    pub fn read<R>(&mut self, now: Millis, read: impl FnOnce(Suspension<'_>) -> R) -> Option<R> {
        /// The references of the pair in [`BetweenPolls`].
        const OWN_REFERENCES: usize = 2;
        let wakers = Arc::strong_count(&self.0.relay.as_ref()?.0) - OWN_REFERENCES;
        let is_woken = self.is_woken();
        let is_suspended = self.0.is_pending && !is_woken;
        let notes = self.0.notes.as_deref_mut().filter(|_| is_suspended)?;
        let mut waits = Waits(&mut notes.count, &mut notes.record);
        Some(waits.suspension(now, wakers, &notes.hand_offs, read))
    }

    /// Whether the future has been woken since its last poll began.
    pub fn is_woken(&self) -> bool {
        // Ordering: pairs with the Release that drops a waker, so a wake that has used one up is seen.
        fence(Acquire);
        (self.0.relay.as_ref()).is_some_and(|(relay, _)| relay.is_woken.load(Acquire))
    }

    /// Wakes the future, and has its next poll probed, as [`TaskRef::probe`](crate::TaskRef::probe) does.
    pub fn probe(mut self, prober: &'static dyn Prober) {
        probe::install(prober);
        self.0.is_probed = self.0.is_pending;
        let relay = self.0.relay.as_ref().map(|(relay, _)| relay.clone());
        drop(self);
        relay.inspect(|relay| relay.wake_by_ref());
    }
}

/// The id under which this thread is polling a caller's future, if it is.
#[inline]
pub(crate) fn polled_as() -> Option<Id> {
    POLLED_AS.get()
}

/// The priority of the task that has called the `block_on` whose future this thread is polling.
#[inline]
pub(crate) fn polled_priority() -> Option<Priority> {
    PRIORITY.get()
}

/// Whether `waker` is the one that the current poll of a caller's future was given, or `None` outside one.
pub(super) fn is_own_waker(waker: &Waker) -> Option<bool> {
    with_notes(|notes| notes.waker == addresses(waker))
}

/// Lends `access` the notes of the caller's future that this thread is polling, if there is one.
#[cold]
#[inline(never)]
pub(super) fn with_waits<R: Default>(access: impl FnOnce(Waits<'_>) -> R) -> R {
    with_notes(|notes| access(Waits(&mut notes.count, &mut notes.record))).unwrap_or_default()
}

/// Lends `access` the hand-offs of the caller's future that this thread is polling, if there is one.
#[inline]
pub(super) fn with_hand_offs<R: Default>(access: impl FnOnce(&mut HandOffs) -> R) -> R {
    with_notes(|notes| access(&mut notes.hand_offs)).unwrap_or_default()
}

#[inline]
fn with_notes<R>(access: impl FnOnce(&mut Notes) -> R) -> Option<R> {
    NOTES.with_borrow_mut(|notes| notes.as_deref_mut().map(access))
}

fn addresses(waker: &Waker) -> (usize, usize) {
    let vtable: *const RawWakerVTable = waker.vtable();
    (waker.data().addr(), vtable.addr())
}

#[cfg(all(test, filch_loom))]
#[test]
fn loom_a_wake_that_a_poll_has_not_seen_still_shows() {
    loom::model(|| {
        let (caller, id) = (Caller::default(), crate::id::next_for_block_on());
        let is_sent = Arc::new(AtomicBool::new(false));
        let mut kept = None;
        let target = Waker::noop();
        _ = caller.poll(id, target, |waker| {
            kept = Some(waker.clone());
            Poll::<()>::Pending
        });
        let (waker, sent) = (kept.unwrap(), is_sent.clone());
        let sender = loom::thread::spawn(move || {
            sent.store(true, Relaxed);
            waker.wake();
        });
        // Loom would never try a poll on the main thread after the other's stores.
        let poller = loom::thread::spawn(move || {
            let mut has_seen = false;
            _ = caller.poll(id, target, |_| {
                has_seen = is_sent.load(Relaxed);
                Poll::<()>::Pending
            });
            (caller, has_seen)
        });
        sender.join().unwrap();
        let (caller, has_seen) = poller.join().unwrap();
        assert!(has_seen || caller.freeze().unwrap().is_woken());
    });
}
