//! The accepted writes to a stream whose reader may stop for ever, such as a pipe or a terminal.
//!
//! A blocking write cannot be called off, and a runtime waits for its blocking pool when it shuts
//! down. So each stream has a queue, and while that is in use a thread that belongs to no runtime.
//! Writes are numbered from 1 and done in that order, whichever handle they came from.
//!
//! | Who waits for a write | For how long |
//! |---|---|
//! | the next call on its handle | until it is over, without blocking |
//! | the handle's destructor | until it is over or the stream is full |
//! | the [exit](at_exit) of the process | until it is over or the reader has stopped |

mod at_exit;
mod sink;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};
use std::{io, mem, process, thread};

pub(crate) use self::sink::Sink;
#[cfg(windows)]
pub(crate) use self::sink::is_regular_file;
use super::detached::{KEEP_ALIVE, PerProcess, lock, wake_all};
use super::write_behind::DEFAULT_MAX_BUF_SIZE;
use crate::runtime::context::is_simulated;

/// No write is accepted while this many bytes are queued, or a loop that makes a handle for each
/// write could use up all memory. It leaves room for a few handles to write their largest.
const MAX_QUEUED_BYTES: usize = 4 * DEFAULT_MAX_BUF_SIZE;

/// How often a destructor looks whether the stream has filled up, which nothing announces.
const FULLNESS_CHECK_INTERVAL: Duration = Duration::from_millis(1);

/// How long a destructor waits while the stream is locked by somebody else, who may be its own thread.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// One handle's access to its stream's spool.
pub(crate) struct SpoolWriter {
    spool: Arc<Spool>,
    sink: Sink,
    /// The number of this handle's write whose outcome it has not collected.
    accepted: Option<u64>,
    /// Its key in [`State::waiters`], if it may have a waker there.
    waiter: Option<(u64, u64)>,
}

impl SpoolWriter {
    pub(crate) fn new(sink: Sink) -> Self {
        static STDOUT: PerProcess<Arc<Spool>> = PerProcess::new();
        static STDERR: PerProcess<Arc<Spool>> = PerProcess::new();
        let spool = match sink {
            Sink::Stdout => STDOUT.get().clone(),
            Sink::Stderr => STDERR.get().clone(),
            Sink::File(_) => Arc::default(),
        };
        Self::on(spool, sink)
    }

    /// A handle that writes to `sink` in one order with this one.
    pub(crate) fn duplicate(&self, sink: Sink) -> Self {
        match self.spool.is_inherited() {
            true => Self::new(sink),
            false => Self::on(self.spool.clone(), sink),
        }
    }

    /// Waits for this handle's write. It fails if that did, or one whose handle was dropped.
    pub(crate) fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.spool.is_inherited() {
            *self = Self::new(self.sink.clone());
        }
        if let Some(number) = self.accepted {
            ready!(self.poll_unless(cx, |state| (number > state.finished).then_some(number)));
        }
        let mut state = lock(&self.spool.state);
        let own = (self.accepted.take()).and_then(|number| state.failures.remove(&number));
        let failure = own.or_else(|| state.unclaimed_failure.take());
        Poll::Ready(failure.map_or(Ok(()), Err))
    }

    /// Waits until the queue can take another write.
    pub(crate) fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_unless(cx, |state| {
            (state.queued_bytes >= MAX_QUEUED_BYTES).then_some(state.finished + 1)
        })
    }

    /// Queues a write. [`poll_finish`](Self::poll_finish) must have been ready since the last.
    pub(crate) fn start(&mut self, bytes: Vec<u8>) {
        let mut state = lock(&self.spool.state);
        state.queued_bytes += bytes.len();
        state.queue.push_back(Write {
            work: Some((self.sink.clone(), bytes)),
            is_abandoned: false,
        });
        let number = state.finished + state.queue.len() as u64;
        self.accepted = Some(number);
        let needs_server = !mem::replace(&mut state.has_server, true);
        drop(state);

        // A simulation must not see the timing of another thread.
        let is_simulated = is_simulated();
        if !needs_server {
            self.spool.has_work.notify_one();
        } else if is_simulated || self.start_thread().is_err() {
            self.spool.serve(Duration::ZERO);
        }
        if is_simulated {
            let state = lock(&self.spool.state);
            drop((self.spool.has_finished).wait_while(state, |state| state.finished < number));
        }
    }

    fn on(spool: Arc<Spool>, sink: Sink) -> Self {
        lock(&spool.state).handles += 1;
        Self {
            spool,
            sink,
            accepted: None,
            waiter: None,
        }
    }

    /// Is pending if `awaited` names a write that has to finish first.
    fn poll_unless(
        &mut self,
        cx: &mut Context<'_>,
        awaited: impl FnOnce(&State) -> Option<u64>,
    ) -> Poll<()> {
        // Declared before the guard, so that no waker is cloned or dropped under the lock.
        let waker = cx.waker().clone();
        let _stale;
        let mut state = lock(&self.spool.state);
        _stale = (self.waiter.take()).and_then(|key| state.waiters.remove(&key));
        let Some(number) = awaited(&state) else {
            return Poll::Ready(());
        };
        state.waits += 1;
        let key = *self.waiter.insert((number, state.waits));
        state.waiters.insert(key, waker);
        Poll::Pending
    }

    fn start_thread(&self) -> io::Result<()> {
        let (spool, name) = (self.spool.clone(), self.sink.thread_name());
        at_exit::watch(&spool);
        let thread = thread::Builder::new().name(name.into());
        thread.spawn(move || spool.serve(KEEP_ALIVE)).map(drop)
    }
}

impl Drop for SpoolWriter {
    fn drop(&mut self) {
        if self.spool.is_inherited() {
            return;
        }
        if let Some(number) = self.accepted {
            self.spool.wait_unless_full(number, &self.sink);
        }
        let mut state = lock(&self.spool.state);
        let waker = self.waiter.and_then(|key| state.waiters.remove(&key));
        if let Some(number) = self.accepted {
            state.abandon(number);
        }
        state.handles -= 1;
        // The standard streams get new handles, and a file cannot.
        if state.handles == 0 && matches!(self.sink, Sink::File(_)) {
            state.is_closed = true;
            self.spool.has_work.notify_one();
        }
        drop((state, waker));
    }
}

struct Spool {
    /// The process that made it. In a forked child it has no thread, and may be locked for good.
    process: u32,
    state: Mutex<State>,
    has_work: Condvar,
    has_finished: Condvar,
}

#[derive(Default)]
struct State {
    /// The writes after number `finished`. The first may be under way.
    queue: VecDeque<Write>,
    queued_bytes: usize,
    finished: u64,
    /// The errors of finished writes by number, until their handles collect them.
    failures: BTreeMap<u64, io::Error>,
    /// The error of a write whose handle has gone. The next call on any handle collects it.
    unclaimed_failure: Option<io::Error>,
    /// By the number of the awaited write, and then by the value of `waits`.
    waiters: BTreeMap<(u64, u64), Waker>,
    waits: u64,
    handles: usize,
    is_closed: bool,
    /// Whether a thread is in [`Spool::serve`], or on its way there.
    has_server: bool,
    /// When the server last found work after having none. `None` until it has.
    busy_since: Option<Instant>,
    /// Since when the server has been waiting for the standard library's lock on the stream.
    locking_since: Option<Instant>,
    /// When the server last began on a piece of a write.
    last_progress: Option<Instant>,
    /// What the server has found out. It is `false` in case of doubt.
    is_regular_file: bool,
}

struct Write {
    /// `None` while it is under way.
    work: Option<(Sink, Vec<u8>)>,
    is_abandoned: bool,
}

impl Default for Spool {
    fn default() -> Self {
        Self {
            process: process::id(),
            state: Mutex::default(),
            has_work: Condvar::new(),
            has_finished: Condvar::new(),
        }
    }
}

impl Spool {
    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    /// Does the queued writes, and returns once there has been none for `keep_alive`.
    fn serve(&self, keep_alive: Duration) {
        while let Some((sink, bytes)) = self.next_write(keep_alive) {
            let is_regular_file = sink.is_regular_file();
            let mut state = lock(&self.state);
            (state.is_regular_file, state.locking_since) = (is_regular_file, Some(Instant::now()));
            drop(state);
            let progress = || {
                let mut state = lock(&self.state);
                (state.last_progress, state.locking_since) = (Some(Instant::now()), None);
            };
            let outcome = sink.write(&bytes, is_regular_file, progress);
            // Before the write counts as finished, since its handle may then unwrap the file.
            drop(sink);
            let wakers = lock(&self.state).finish(bytes.len(), outcome);
            self.has_finished.notify_all();
            wake_all(wakers.into_values());
        }
    }

    fn next_write(&self, keep_alive: Duration) -> Option<(Sink, Vec<u8>)> {
        let is_idle = |state: &mut State| state.queue.is_empty() && !state.is_closed;
        let waited = (self.has_work).wait_timeout_while(lock(&self.state), keep_alive, is_idle);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let work = state.queue.front_mut().and_then(|write| write.work.take());
        match work {
            Some(_) => _ = state.busy_since.get_or_insert_with(Instant::now),
            None => state.has_server = false,
        }
        work
    }

    fn wait_unless_full(&self, number: u64, sink: &Sink) {
        loop {
            let state = lock(&self.state);
            let locked_out_for = state.locking_since.map(|since| since.elapsed());
            if state.finished >= number || locked_out_for >= Some(LOCK_PATIENCE) {
                return;
            }
            let busy_for = state.busy_since.map(|since| since.elapsed());
            let may_be_full = !state.is_regular_file;
            drop(state);
            if may_be_full && sink.is_full(busy_for) {
                return;
            }
            drop(self.has_finished.wait_timeout_while(
                lock(&self.state),
                FULLNESS_CHECK_INTERVAL,
                |state| state.finished < number,
            ));
        }
    }
}

impl State {
    /// Ends the first write of the queue, and returns those who waited for it.
    fn finish(&mut self, length: usize, outcome: io::Result<()>) -> BTreeMap<(u64, u64), Waker> {
        let write = self.queue.pop_front().expect("it was under way");
        self.finished += 1;
        self.queued_bytes -= length;
        if self.queue.is_empty() {
            (self.busy_since, self.is_regular_file) = (None, false);
        }
        match outcome {
            Ok(()) => {}
            Err(error) if write.is_abandoned => self.unclaimed_failure = Some(error),
            Err(error) => drop(self.failures.insert(self.finished, error)),
        }
        let later = self.waiters.split_off(&(self.finished + 1, 0));
        mem::replace(&mut self.waiters, later)
    }

    /// Leaves the outcome of a write to the other handles.
    fn abandon(&mut self, number: u64) {
        if number > self.finished {
            self.queue[(number - self.finished - 1) as usize].is_abandoned = true;
        } else if let Some(error) = self.failures.remove(&number) {
            self.unclaimed_failure = Some(error);
        }
    }
}
