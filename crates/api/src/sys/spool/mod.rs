//! The accepted writes to one file or stream, from all of its handles.
//!
//! They are done in the order of their acceptance, one batch at a time, by whichever thread calls
//! [`Spool::advance`]. Batches are numbered from 1, and each has one or more writes of one handle.
//!
//! | Who advances a spool | How far |
//! |---|---|
//! | a [pool job](writer), for a handle on a file, or on anything while the clock is paused | to that handle's last write |
//! | a [stream thread](super::stream_threads), for the handles on a stream | until it is empty |
//! | the destructor of a handle on a local file | to that handle's last write |
//! | the job of any other operation on a file | to the last write before that job began |
//!
//! The destructor of a handle on a stream only waits, until its writes are over or the stream is full. The rest
//! is left to the [end](ending) of the process.

mod ending;
mod registry;
mod sink;
mod writer;

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::time::{Duration, Instant};

use filch_core::sync::plain::AtomicU64;

#[cfg(feature = "io-std")]
pub(crate) use self::ending::tidy_up_after_runtimes;
use self::registry::{GatherPermit, Key, Registry};
pub(crate) use self::registry::{finish_writes, has_any_writes, has_writes};
pub(crate) use self::sink::{Sink, Target};
pub(crate) use self::writer::SpoolWriter;
use super::detached::{lock, sleep, wake_all};
use super::loss::LossLog;
use super::stream_threads;

/// What a batch is taken to cost beside its bytes, so that the bounds also hold for many tiny ones.
const BATCH_OVERHEAD: usize = 128;

/// How often a destructor looks whether the stream has filled up, which nothing announces.
const FULLNESS_CHECK_INTERVAL: Duration = Duration::from_millis(1);

/// How long a destructor waits while the stream is locked by somebody else, who may be its own thread.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// How long a destructor waits for a file's server. One that is well answers sooner, and one that has stopped must not
/// keep a worker.
const SERVER_PATIENCE: Duration = Duration::from_millis(100);

struct Spool {
    key: Key,
    /// That of the process that made it. In a forked child it has no thread, and may be locked for good.
    registry: &'static Registry,
    state: Mutex<State>,
    has_finished: Condvar,
}

#[derive(Default)]
struct State {
    /// The batches that have not begun.
    queue: VecDeque<Batch>,
    /// The batch that is being written, which is number `finished + 1`.
    under_way: Option<UnderWay>,
    finished: u64,
    /// The memory that all unfinished batches take.
    load: usize,
    /// Held from the first write that joins its handle's earlier ones, until the spool is empty.
    permit: Option<GatherPermit>,
    /// The memory of a finished batch, for the next.
    spare: Vec<u8>,
    /// By the number of the awaited batch, and then by the value of `waits`.
    waiters: BTreeMap<(u64, u64), Waker>,
    waits: u64,
    /// How many threads sleep on `has_finished`.
    sleepers: usize,
    /// Whether a stream thread is in [`Spool::serve`], or on its way there.
    has_server: bool,
    ending: ending::Writers,
}

struct Batch {
    target: Target,
    author: Arc<Author>,
    bytes: Vec<u8>,
    /// How many of those only align the rest.
    padding: usize,
}

struct UnderWay {
    /// Absent if it is a file, which is never full.
    stream: Option<Sink>,
    since: Instant,
    /// When it last began on a piece. It is `None` while it waits for the standard library's lock on the stream.
    last_progress: Option<Instant>,
}

/// What a handle shares with its batches and its job.
///
/// Ordering: none. All of it is changed only under the spool's lock.
struct Author {
    losses: LossLog,
    /// The number of its latest batch.
    last: AtomicU64,
    has_job: AtomicBool,
    is_dropped: AtomicBool,
    /// What its job does after the last batch.
    sequel: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Spool {
    /// Writes the next batch, or waits for the thread that is writing one. The spool must not be empty.
    fn advance<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        if state.under_way.is_some() {
            return self.sleep(state, Duration::MAX);
        }
        let batch = state.queue.pop_front().expect("it is not empty");
        let Batch {
            target,
            author,
            bytes,
            padding,
        } = batch;
        state.under_way = Some(UnderWay {
            stream: target.can_fill.then(|| target.sink.clone()),
            since: Instant::now(),
            last_progress: None,
        });
        drop(state);

        let progress = || {
            if let Some(under_way) = &mut lock(&self.state).under_way {
                under_way.last_progress = Some(Instant::now());
            }
        };
        let write = || target.write(&bytes[padding..], progress);
        let outcome = match target.is_stream {
            true => stream_threads::blocking_call(write),
            false => write(),
        };
        // The file is let go of before the batch counts as finished, since its handle may then unwrap it. Closing
        // it may take long, so the last reference must not be dropped under the lock.
        let heir = target.sink.heir_to_failures();
        let stream = (lock(&self.state).under_way.as_mut()).map(|it| it.stream.take());
        drop((stream, target));

        let mut state = lock(&self.state);
        if let Err(error) = outcome {
            state.discard_batches_of(&author);
            match heir.filter(|_| author.is_dropped.load(Relaxed)) {
                Some(heir) => *lock(heir) = Some(error),
                None => author.losses.record(error),
            }
        }
        let wakers = state.finish(bytes);
        if state.is_empty() {
            self.registry.note_empty(self.key);
        }
        let has_sleepers = state.sleepers > 0;
        drop(state);
        if has_sleepers {
            self.has_finished.notify_all();
        }
        wake_all(wakers.into_values());
        lock(&self.state)
    }

    /// Blocks until batch `number` is over.
    fn advance_to<'a>(&'a self, mut state: Locked<'a>, number: u64) {
        while state.finished < number {
            state = self.advance(state);
        }
    }

    /// Has a stream thread empty the spool. If there can be none, this thread does.
    fn provide_server(self: &Arc<Self>, mut state: Locked<'_>) {
        if state.is_empty() || mem::replace(&mut state.has_server, true) {
            return;
        }
        drop(state);
        ending::tidy_up_after_runtimes();
        let spool = self.clone();
        if stream_threads::run(move || spool.serve()).is_err() {
            self.serve();
        }
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        while !state.is_empty() {
            state = self.advance(state);
        }
        state.has_server = false;
    }

    /// Blocks until batch `number` is over, or cannot be without somebody else's help.
    fn wait_unless_full(&self, number: u64) {
        let (mut state, start) = (lock(&self.state), Instant::now());
        while state.finished < number {
            let is_locked_out = (state.under_way.as_ref()).is_some_and(|it| {
                it.last_progress.is_none() && it.since.elapsed() >= LOCK_PATIENCE
            });
            if is_locked_out || state.is_full(start) {
                return;
            }
            state = self.sleep(state, FULLNESS_CHECK_INTERVAL);
        }
    }

    /// Blocks until batch `number` is over, or for [`SERVER_PATIENCE`].
    fn wait_briefly(&self, number: u64) {
        let (mut state, start) = (lock(&self.state), Instant::now());
        while state.finished < number && start.elapsed() < SERVER_PATIENCE {
            state = self.sleep(state, SERVER_PATIENCE.saturating_sub(start.elapsed()));
        }
    }

    fn sleep<'a>(&'a self, mut state: Locked<'a>, timeout: Duration) -> Locked<'a> {
        state.sleepers += 1;
        state = sleep(&self.has_finished, state, timeout);
        state.sleepers -= 1;
        state
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.registry.forget(self.key);
    }
}

impl State {
    fn is_empty(&self) -> bool {
        self.under_way.is_none() && self.queue.is_empty()
    }

    /// The number of the latest batch.
    fn last(&self) -> u64 {
        self.finished + u64::from(self.under_way.is_some()) + self.queue.len() as u64
    }

    /// Whether the batch that is under way has to wait for the stream's reader, for a caller who is `waiting_since`.
    fn is_full(&self, waiting_since: Instant) -> bool {
        (self.under_way.as_ref()).is_some_and(|under_way| {
            (under_way.stream.as_ref())
                .is_some_and(|sink| sink.is_full(under_way.since.min(waiting_since).elapsed()))
        })
    }

    /// Ends the batch that is under way, and returns those who waited for it.
    fn finish(&mut self, bytes: Vec<u8>) -> BTreeMap<(u64, u64), Waker> {
        (self.under_way, self.finished) = (None, self.finished + 1);
        self.load -= bytes.len() + BATCH_OVERHEAD;
        self.spare = bytes;
        if self.queue.is_empty() {
            self.ending.clear();
            // An idle file keeps the memory of one write, and not that of many.
            if self.permit.take().is_some() {
                self.spare = Vec::new();
                self.queue.shrink_to(4);
            }
        }
        let later = self.waiters.split_off(&(self.finished + 1, 0));
        mem::replace(&mut self.waiters, later)
    }

    /// Empties the batches that were accepted before their author could know of a failure. Writing them would leave
    /// a hole in what it has written.
    fn discard_batches_of(&mut self, author: &Arc<Author>) {
        for batch in (self.queue.iter_mut()).filter(|batch| Arc::ptr_eq(&batch.author, author)) {
            self.load -= mem::take(&mut batch.bytes).len();
            batch.padding = 0;
        }
    }
}
