//! The calls of `block_on` that are under way, whose futures no executor knows of.
//!
//! Each thread keeps the records of its calls for the next ones, so a call takes no lock that others want.
//! A call from inside a task, a job or another call is not listed by itself: its waits are shown as that one's.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU64;
use std::panic::Location;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use filch_core::waits::{Caller, FrozenCaller};
use filch_core::{Id, Meta, current, id};
use parking_lot::Mutex;

use super::timeline::activity;
use super::{WorkerStats, thread};
use crate::{PerProcess, Runtime};

type Registry = Mutex<Vec<Weak<Record>>>;

static RECORDS: PerProcess<Registry> = PerProcess::new();

thread_local! {
    static SPARE: RefCell<Vec<Arc<Record>>> = const { RefCell::new(Vec::new()) };
    /// The statistics through which the monitor watches the poll that this thread is in.
    static WATCHED: Cell<Option<Arc<WorkerStats>>> = const { Cell::new(None) };
}

struct Record {
    caller: Caller,
    latest: Mutex<Option<CallInfo>>,
    /// Whether the latest call goes on. Ordering: it is set under the lock of `latest`, and cleared late at worst.
    is_in_use: AtomicBool,
    /// Ordering: none; it only tells one poll from the next.
    polls: AtomicUsize,
    /// It is another in a forked child.
    registry: &'static Registry,
}

#[derive(Clone)]
pub(super) struct CallInfo {
    pub(super) meta: Meta,
    /// The id in `meta`, or that of the task, the job or the call that it was made from.
    pub(super) acts_as: Id,
    /// None if its tasks would go to the default runtime.
    pub(super) runtime: Option<NonZeroU64>,
    pub(super) thread: u32,
}

/// A call that was under way, as another thread sees it.
pub(super) struct Call {
    pub(super) info: CallInfo,
    record: Arc<Record>,
}

impl Call {
    /// Those of every runtime, each after the one that it was made from.
    pub(super) fn all() -> Vec<Self> {
        let records = RECORDS.get().lock().clone();
        let calls = records.iter().filter_map(|record| {
            let record = record.upgrade()?;
            Some(Self {
                info: record.info()?,
                record,
            })
        });
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|call| call.info.meta.id);
        calls
    }

    pub(super) fn goes_on(&self) -> bool {
        (self.record.info()).is_some_and(|info| info.meta.id == self.info.meta.id)
    }

    pub(super) fn polls(&self) -> u64 {
        self.record.polls.load(Relaxed) as u64
    }

    /// `None` while its future is being polled, and once the call has ended.
    pub(super) fn freeze(&self) -> Option<FrozenCaller<'_>> {
        self.record.caller.freeze().filter(|_| self.goes_on())
    }
}

impl Record {
    /// One that this thread has used before, or else a new one.
    fn unused() -> Arc<Self> {
        let registry = RECORDS.get();
        let spare = SPARE
            .try_with(|spare| spare.borrow_mut().pop())
            .ok()
            .flatten();
        let spare = spare.filter(|record| std::ptr::eq(record.registry, registry));
        spare.unwrap_or_else(|| {
            let record = Arc::new(Self {
                caller: Caller::default(),
                latest: Mutex::new(None),
                is_in_use: AtomicBool::new(false),
                polls: AtomicUsize::new(0),
                registry,
            });
            super::register(&mut registry.lock(), &record);
            record
        })
    }

    fn info(&self) -> Option<CallInfo> {
        let latest = self.latest.lock();
        latest.clone().filter(|_| self.is_in_use.load(Relaxed))
    }
}

/// A call of `block_on` as its own thread has it. Dumps list it until this is dropped.
pub(crate) struct ListedCall {
    /// Absent only in the destructor.
    record: Option<Arc<Record>>,
    meta: Meta,
    acts_as: Id,
    /// Whether `top` may ask for the time of its polls. That of an inner call is the outer poll's.
    is_measurable: bool,
    /// Present if its long polls are to be reported, and no executor does that.
    stats: Option<Arc<WorkerStats>>,
}

impl ListedCall {
    /// `watches_stalls` says that its thread is no runner of `runtime`.
    pub(crate) fn begin(
        runtime: Option<&Runtime>,
        location: &'static Location<'static>,
        watches_stalls: bool,
    ) -> Self {
        let (meta, outer) = (
            Meta::unlabelled(id::next_for_block_on(), location),
            current::holder(),
        );
        let (record, acts_as) = (Record::unused(), outer.unwrap_or(meta.id));
        let mut latest = record.latest.lock();
        *latest = Some(CallInfo {
            meta: meta.clone(),
            acts_as,
            runtime: runtime.map(Runtime::id),
            thread: thread::this_thread(),
        });
        record.is_in_use.store(true, Relaxed);
        drop(latest);
        let watcher = runtime.filter(|_| watches_stalls && outer.is_none());
        Self {
            record: Some(record),
            meta,
            acts_as,
            is_measurable: outer.is_none(),
            stats: watcher.and_then(|runtime| runtime.observers.watch_block_on()),
        }
    }

    /// Calls `poll`, which polls the future, with a waker that wakes `waker`.
    #[inline]
    pub(crate) fn poll<T>(&self, waker: &Waker, poll: impl FnOnce(&Waker) -> Poll<T>) -> Poll<T> {
        // A model's threads share their thread-locals.
        if cfg!(filch_loom) {
            return poll(waker);
        }
        let record = self.record();
        record
            .polls
            .store(record.polls.load(Relaxed).wrapping_add(1), Relaxed);
        let _watched = self.stats.as_ref().map(|stats| watch(stats, &self.meta));
        let _measured =
            (self.is_measurable && activity::is_measuring()).then(|| activity::poll(&self.meta));
        record.caller.poll(self.acts_as, waker, poll)
    }

    fn record(&self) -> &Record {
        self.record.as_ref().expect("only the destructor takes it")
    }
}

impl Drop for ListedCall {
    fn drop(&mut self) {
        self.record().is_in_use.store(false, Relaxed);
        _ = SPARE.try_with(|spare| spare.borrow_mut().extend(self.record.take()));
    }
}

/// Shows the monitor a poll, which lasts until the guard is dropped.
fn watch<'a>(stats: &'a Arc<WorkerStats>, meta: &Meta) -> impl Drop + use<'a> {
    let at_work = stats.start_work();
    stats.begin_poll(meta);
    _ = WATCHED.try_with(|watched| watched.set(Some(stats.clone())));
    scopeguard::guard(at_work, |_| {
        _ = WATCHED.try_with(Cell::take);
        stats.end_poll();
    })
}

/// Runs `body`, which has said that it blocks. If it is in the future of a `block_on`, that is no stall.
#[inline]
pub(crate) fn step_aside<R>(body: impl FnOnce() -> R) -> R {
    let stats = WATCHED.try_with(Cell::take).ok().flatten();
    let _aside = stats.as_ref().map(|stats| {
        scopeguard::guard(stats.step_aside(), |_| {
            _ = WATCHED.try_with(|watched| watched.set(Some(stats.clone())));
        })
    });
    body()
}

/// The future that a local executor's `block_on` was given, which dumps list. It drops that future.
pub(crate) struct Listed<'a, F> {
    future: Pin<&'a mut Option<F>>,
    call: ListedCall,
    is_pending: bool,
}

impl<'a, F> Listed<'a, F> {
    pub(crate) fn new(
        runtime: &Runtime,
        future: Pin<&'a mut Option<F>>,
        location: &'static Location<'static>,
    ) -> Self {
        let call = ListedCall::begin(Some(runtime), location, false);
        Self {
            future,
            call,
            is_pending: false,
        }
    }
}

impl<F: Future> Future for Listed<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.get_mut();
        let future = (this.future.as_mut().as_pin_mut()).expect("a future was given");
        let poll = this.call.poll(cx.waker(), |waker| {
            future.poll(&mut Context::from_waker(waker))
        });
        this.is_pending = poll.is_pending();
        poll
    }
}

impl<F> Drop for Listed<'_, F> {
    fn drop(&mut self) {
        // Otherwise the record has no notes. It keeps the waker for the next call, and so at most an empty queue.
        if self.is_pending {
            self.call.record().caller.reset();
        }
        self.future.set(None);
    }
}
