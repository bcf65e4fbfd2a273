//! One handle's access to its spool: which writes are accepted, and who is sent to do them.

use std::io::{self, IoSlice};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use super::{Author, BATCH_OVERHEAD, Batch, Locked, Spool, State, Target, ending, registry};
use crate::runtime::context::is_simulated;
use crate::sys::detached::lock;
use crate::sys::loss::Losses;
use crate::sys::write_behind::DEFAULT_MAX_BUF_SIZE;
use crate::sys::{aligned, short_cuts};
use crate::task::spawn_blocking;

/// A handle with writes under way adds another only if its spool then holds no more than this. It is enough for one
/// large piece of a copy to be written while the next is read.
const MAX_GATHERED: usize = (512 << 10) + 2 * BATCH_OVERHEAD;

/// A stream accepts no write while it holds this much, or a loop that makes a handle for each write could use up
/// all memory. It leaves room for a few handles to write their largest.
const MAX_STREAM_LOAD: usize = 4 * DEFAULT_MAX_BUF_SIZE;

/// After so many batches a job goes to the back of the pool's queue, so that a busy file cannot keep a thread.
const BATCHES_PER_JOB: usize = 16;

pub(crate) struct SpoolWriter {
    target: Target,
    spool: Arc<Spool>,
    author: Arc<Author>,
    /// Its key in [`State::waiters`], if it may have a waker there.
    waiter: Option<(u64, u64)>,
}

impl SpoolWriter {
    pub(crate) fn new(target: Target, losses: &Losses) -> Self {
        ending::drain_at_exit();
        let author = Author {
            losses: losses.log().clone(),
            last: 0.into(),
            has_job: false.into(),
            is_dropped: false.into(),
            sequel: None.into(),
        };
        Self {
            spool: registry::spool_for(target.key),
            target,
            author: Arc::new(author),
            waiter: None,
        }
    }

    /// Whether it was made before a fork, by the parent, whose writes it must then leave alone.
    pub(crate) fn is_inherited(&self) -> bool {
        self.spool.registry.is_inherited()
    }

    /// Accepts the first `length` bytes of `buffers`, unless there is a loss to report. Several writes are joined
    /// to no more than `limit` bytes.
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        (buffers, length): (&[IoSlice<'_>], usize),
        limit: usize,
        losses: &mut Losses,
    ) -> Poll<io::Result<()>> {
        let mut state = loop {
            let mut state = lock(&self.spool.state);
            // Under the lock, so that no write is accepted between a failure and its report.
            losses.report_to_write()?;
            let Some(awaited) = self.obstacle(&mut state, length) else {
                break state;
            };
            drop(state);
            std::task::ready!(self.poll_batch(cx, awaited));
        };
        if state.is_empty() {
            self.spool.registry.note_busy(self.spool.key);
        }
        state.ending.note_writer();
        self.enqueue(&mut state, buffers, length, limit);
        let last = state.last();
        self.author.last.store(last, Relaxed);

        if self.target.is_stream && !short_cuts::clock_is_paused() {
            self.spool.provide_server(state);
        } else if self.target.is_stream && is_simulated() {
            // A simulation must not see the timing of another thread.
            self.spool.advance_to(state, last);
        } else if !self.author.has_job.load(Relaxed) {
            self.author.has_job.store(true, Relaxed);
            drop(state);
            Job(Some((self.spool.clone(), self.author.clone()))).spawn();
        }
        Poll::Ready(Ok(()))
    }

    /// The batch that has to be over before a write of `length` bytes is considered again.
    fn obstacle(&self, state: &mut State, length: usize) -> Option<u64> {
        let (last, next) = (self.author.last.load(Relaxed), state.finished + 1);
        if last < next {
            return (self.target.is_stream && state.load >= MAX_STREAM_LOAD).then_some(next);
        }
        if !self.target.may_gather || !short_cuts::are_allowed() {
            return Some(last);
        }
        if state.load + length + BATCH_OVERHEAD > MAX_GATHERED {
            // The writer fills the spool again while its last batch is being written.
            return Some(next.max(last - 1));
        }
        if state.permit.is_none() {
            state.permit = self.spool.registry.permit_gathering();
        }
        state.permit.is_none().then_some(last)
    }

    fn enqueue(&self, state: &mut State, buffers: &[IoSlice<'_>], length: usize, limit: usize) {
        let limit = limit.min(self.target.batch_limit);
        let has_room = |batch: &Batch| {
            Arc::ptr_eq(&batch.author, &self.author) && batch.bytes.len() + length <= limit
        };
        if !state.queue.back().is_some_and(has_room) {
            let mut bytes = mem::take(&mut state.spare);
            aligned::reset(&mut bytes, length, self.target.is_direct);
            state.load += bytes.len() + BATCH_OVERHEAD;
            state.queue.push_back(Batch {
                target: self.target.clone(),
                author: self.author.clone(),
                padding: bytes.len(),
                bytes,
            });
        }
        state.load += length;
        let bytes = &mut state.queue.back_mut().expect("there is one now").bytes;
        let end = bytes.len() + length;
        for buffer in buffers {
            bytes.extend_from_slice(&buffer[..buffer.len().min(end - bytes.len())]);
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.spool.state).finished >= self.author.last.load(Relaxed)
    }

    /// Waits for this handle's writes, however they end.
    pub(crate) fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self.is_idle() {
            true => Poll::Ready(()),
            false => self.poll_batch(cx, self.author.last.load(Relaxed)),
        }
    }

    fn poll_batch(&mut self, cx: &mut Context<'_>, number: u64) -> Poll<()> {
        // Declared before the guard, so that no waker is cloned or dropped under the lock.
        let waker = cx.waker().clone();
        let _stale;
        let mut state = lock(&self.spool.state);
        _stale = (self.waiter.take()).and_then(|key| state.waiters.remove(&key));
        if state.finished >= number {
            return Poll::Ready(());
        }
        state.waits += 1;
        let key = *self.waiter.insert((number, state.waits));
        state.waiters.insert(key, waker);
        Poll::Pending
    }

    /// Has the job of this handle's writes go on to `sequel`, which spares that a trip of its own. Hands it back
    /// unless there is such a job.
    pub(crate) fn try_follow_with<F>(&mut self, sequel: F) -> Result<(), F>
    where
        F: FnOnce() + Send + 'static,
    {
        let state = lock(&self.spool.state);
        let mut slot = lock(&self.author.sequel);
        let is_writing = state.finished < self.author.last.load(Relaxed);
        if !is_writing || !self.author.has_job.load(Relaxed) || slot.is_some() {
            return Err(sequel);
        }
        *slot = Some(Box::new(sequel));
        Ok(())
    }

    /// Does this handle's writes to a local file. It waits briefly for those to any other, and for those to a stream
    /// unless that is full.
    pub(crate) fn close(&mut self) {
        let (last, state) = (self.author.last.load(Relaxed), lock(&self.spool.state));
        if self.target.may_be_remote {
            drop(state);
            self.spool.wait_briefly(last);
        } else if !self.target.is_stream {
            self.spool.advance_to(state, last);
        } else if state.finished < last {
            self.spool.provide_server(state);
            self.spool.wait_unless_full(last);
        } else {
            drop(state);
        }
        let mut state = lock(&self.spool.state);
        self.author.is_dropped.store(true, Relaxed);
        let waker = self.waiter.and_then(|key| state.waiters.remove(&key));
        drop((state, waker));
    }
}

/// Does one handle's writes on the blocking pool, and also when a runtime that is shutting down discards it.
struct Job(Option<(Arc<Spool>, Arc<Author>)>);

impl Job {
    fn spawn(mut self) {
        drop(spawn_blocking(move || {
            self.write(BATCHES_PER_JOB);
            if self.0.is_some() {
                self.spawn();
            }
        }));
    }

    /// Does up to so many batches. If those were all, it does the sequel too, and is over.
    fn write(&mut self, batches: usize) {
        let Some((spool, author)) = &self.0 else {
            return;
        };
        let is_done = |state: &Locked<'_>| state.finished >= author.last.load(Relaxed);
        let mut state = lock(&spool.state);
        for _ in 0..batches {
            if is_done(&state) {
                break;
            }
            state = spool.advance(state);
        }
        if is_done(&state) {
            author.has_job.store(false, Relaxed);
            let sequel = lock(&author.sequel).take();
            drop(state);
            self.0 = None;
            if let Some(sequel) = sequel {
                sequel();
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.write(usize::MAX);
    }
}
