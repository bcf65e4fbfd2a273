//! Keeps the operations on one file in order, and its position right, whichever futures are dropped.
//!
//! A job cannot be called off, so it is stored here rather than in a future. Every operation first
//! *settles* the file: it waits for the accepted write and for the job, and moves the system's
//! position back over bytes that a dropped read fetched and nobody received.
//!
//! A stream, such as a pipe or a terminal, has no position. Its reads bypass all this, since one of
//! them may be waiting for the answer to a later write.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::ReadBuf;

use super::cached_read::read_cached;
use super::job_outcome;
use super::stream::{Stream, is_stream};
use crate::io::blocking_read::{deliver, read_once};
use crate::io::loss::{LossLog, Losses};
use crate::io::spool::Sink;
use crate::io::write_behind::WriteBehind;
use crate::runtime::context::is_simulated;
use crate::task::{JoinHandle, coop, spawn_blocking};

/// A cached read costs one more unit of budget for each so many bytes, which take a few microseconds
/// to copy. Otherwise a loop of large reads would keep its worker for tens of milliseconds.
const BYTES_PER_BUDGET_UNIT: usize = 16 << 10;

pub(super) struct FileState {
    file: Arc<File>,
    writer: WriteBehind,
    job: Option<Job>,
    /// A seek that has been asked for, and is the next thing to do.
    wanted_seek: Option<SeekFrom>,
    /// Fetched by a job and not yet delivered: the system's position is this far ahead of the user's.
    unread: VecDeque<u8>,
    /// Cleared for good once the system refuses.
    can_read_cached: bool,
    /// Present if the file is a stream.
    stream: Option<Stream>,
}

enum Job {
    Read(JoinHandle<io::Result<VecDeque<u8>>>),
    Seek(SeekFrom, JoinHandle<io::Result<u64>>),
    Other(JoinHandle<()>),
}

impl FileState {
    pub(super) fn new(file: Arc<File>) -> Self {
        let is_stream = is_stream(&file);
        let writer = match is_stream {
            true => WriteBehind::to_stream(Sink::File(file.clone())),
            false => WriteBehind::to_file(file.clone()),
        };
        Self::from_parts(file, writer, is_stream)
    }

    /// The state for `file`, which is a duplicate of this one's.
    pub(super) fn duplicate(&self, file: Arc<File>) -> Self {
        let writer = self.writer.duplicate(file.clone());
        Self::from_parts(file, writer, self.stream.is_some())
    }

    pub(super) fn file(&self) -> &Arc<File> {
        &self.file
    }

    fn from_parts(file: Arc<File>, writer: WriteBehind, is_stream: bool) -> Self {
        Self {
            file,
            writer,
            stream: is_stream.then(Stream::default),
            job: None,
            wanted_seek: None,
            unread: VecDeque::new(),
            can_read_cached: true,
        }
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        if let Some(stream) = &mut self.stream {
            return stream.poll_read(cx, &self.file, buffer, limit);
        }
        let wanted = buffer.remaining().min(limit);
        if self.wanted_seek.is_some() || !matches!(self.job, Some(Job::Read(_))) {
            ready!(self.poll_idle(cx));
            let budget = ready!(coop::poll_proceed(cx));
            budget.made_progress();
            if wanted == 0 || !self.unread.is_empty() {
                deliver(&mut self.unread, buffer);
                return Poll::Ready(Ok(()));
            }
            if self.try_read_cached(cx, buffer, wanted) {
                return Poll::Ready(Ok(()));
            }
            let file = self.file.clone();
            self.job = Some(Job::Read(spawn_blocking(move || read_once(&*file, wanted))));
        }
        ready!(self.poll_job(cx))?;
        deliver(&mut self.unread, buffer);
        Poll::Ready(Ok(()))
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_settle(cx))?;
        self.writer.poll_write(cx, buffers, limit)
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flush(cx)
    }

    pub(super) fn start_seek(&mut self, target: SeekFrom) -> io::Result<()> {
        if self.seek_under_way().is_some() {
            return Err(io::Error::other(
                "a seek is under way; finish it with `poll_complete` before starting another",
            ));
        }
        self.wanted_seek = Some(target);
        Ok(())
    }

    pub(super) fn seek_under_way(&self) -> Option<SeekFrom> {
        match self.job {
            Some(Job::Seek(target, _)) => Some(target),
            _ => self.wanted_seek,
        }
    }

    /// Completes the seek, if there is one, and returns the position.
    pub(super) fn poll_position(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let budget = ready!(coop::poll_proceed(cx));
        ready!(self.writer.poll_finish(cx));
        let sought = ready!(self.poll_seek(cx));
        budget.made_progress();
        Poll::Ready(
            sought
                .and_then(|()| self.rewind())
                .and_then(|()| (&*self.file).stream_position()),
        )
    }

    pub(super) fn losses(&mut self) -> &mut Losses {
        self.writer.losses()
    }

    /// Starts `job` on a settled file. Later operations wait for it.
    pub(super) fn start(&mut self, job: impl FnOnce(&File, &LossLog) + Send + 'static) {
        let (file, log) = (self.file.clone(), self.losses().log().clone());
        self.job = Some(Job::Other(spawn_blocking(move || job(&file, &log))));
    }

    /// Waits until nothing is under way, and makes the system's position the user's.
    pub(super) fn poll_settle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_idle(cx));
        Poll::Ready(self.rewind())
    }

    /// Waits until nothing else uses the file, and tells whether giving it up would lose no bytes.
    pub(super) fn poll_release(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let is_rewound = ready!(self.poll_settle(cx)).is_ok();
        if let Some(stream) = &mut self.stream {
            return stream.poll_release(cx);
        }
        Poll::Ready(is_rewound)
    }

    /// Waits for the accepted write and for the job, and fails if that was a read or seek that did.
    pub(super) fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.writer.poll_finish(cx));
        let outcome = match &mut self.job {
            None => return Poll::Ready(Ok(())),
            Some(Job::Read(job)) => {
                job_outcome(ready!(Pin::new(job).poll(cx))).map(|bytes| self.unread = bytes)
            }
            Some(Job::Seek(_, job)) => job_outcome(ready!(Pin::new(job).poll(cx))).map(drop),
            Some(Job::Other(job)) => job_outcome(ready!(Pin::new(job).poll(cx)).map(Ok)),
        };
        self.job = None;
        Poll::Ready(outcome)
    }

    /// Waits until nothing is under way. An error here is that of an operation whose future was
    /// dropped, and which has lost nothing by failing.
    fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_seek(cx).map(drop)
    }

    /// Waits until nothing is under way, and fails if a seek was and did.
    fn poll_seek(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if matches!(self.job, Some(Job::Seek(..))) {
            return self.poll_job(cx);
        }
        let _abandoned = ready!(self.poll_job(cx));
        let Some(target) = self.wanted_seek else {
            return Poll::Ready(Ok(()));
        };
        if let Some(stream) = &mut self.stream {
            ready!(stream.poll_release(cx));
            self.wanted_seek = None;
            return Poll::Ready(stream.seek(&self.file, target));
        }
        self.wanted_seek = None;
        self.rewind()?;
        let mut file = self.file.clone();
        // Only finding the end can involve the device, as on a network file system.
        if !matches!(target, SeekFrom::End(_)) {
            return Poll::Ready(file.seek(target).map(drop));
        }
        self.job = Some(Job::Seek(target, spawn_blocking(move || file.seek(target))));
        self.poll_job(cx)
    }

    fn rewind(&mut self) -> io::Result<()> {
        if !self.unread.is_empty() {
            (&*self.file).seek_relative(-(self.unread.len() as i64))?;
            self.unread = VecDeque::new();
        }
        Ok(())
    }

    /// Tries to serve a read without a job. What is cached is not up to a simulation's seed.
    fn try_read_cached(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
        wanted: usize,
    ) -> bool {
        if !self.can_read_cached || is_simulated() {
            return false;
        }
        match read_cached(&self.file, buffer, wanted) {
            Ok(count) => {
                spend_budget(cx, count / BYTES_PER_BUDGET_UNIT);
                // Linux 5.9 and 5.10 can return 0 before the end, so a job confirms that.
                count > 0
            }
            Err(error) => {
                self.can_read_cached =
                    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
                false
            }
        }
    }
}

fn spend_budget(cx: &mut Context<'_>, units: usize) {
    for _ in (0..units).take_while(|_| coop::has_budget_remaining()) {
        if let Poll::Ready(unit) = coop::poll_proceed(cx) {
            unit.made_progress();
        }
    }
}
