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
use std::future::poll_fn;
use std::io::{self, IoSlice, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::descriptor::Descriptor;
use super::stream::Stream;
use super::transfer::Transfer;
use super::{job_outcome, ring};
use crate::io::ReadBuf;
use crate::sys::blocking_read::{deliver, read_once};
use crate::sys::loss::{LossLog, Losses};
use crate::sys::spool::Sink;
use crate::sys::write_behind::WriteBehind;
use crate::task::{JoinHandle, coop, spawn_blocking};

pub(super) struct FileState {
    file: Arc<Descriptor>,
    writer: WriteBehind,
    job: Option<Job>,
    /// Positional transfers whose futures were dropped, and which are being waited for.
    abandoned: Vec<Transfer>,
    /// A seek that has been asked for, and is the next thing to do.
    wanted_seek: Option<SeekFrom>,
    /// Fetched by a job and not yet delivered: the system's position is this far ahead of the user's.
    unread: VecDeque<u8>,
    /// Present if the file is a stream.
    stream: Option<Stream>,
}

enum Job {
    Read(JoinHandle<io::Result<VecDeque<u8>>>),
    /// A read at what was the position, which it does not move.
    ReadAt(u64, Transfer),
    Seek(SeekFrom, JoinHandle<io::Result<u64>>),
    Other(JoinHandle<()>),
}

impl FileState {
    pub(super) fn new(file: File) -> Self {
        let file = Descriptor::new(file);
        let writer = match file.is_stream {
            true => WriteBehind::to_stream(Sink::File(file.std.clone())),
            false => WriteBehind::to_file(file.std.clone(), file.is_direct),
        };
        Self::from_parts(file, writer)
    }

    /// The state for `file`, which is a duplicate of this one's.
    pub(super) fn duplicate(&self, file: Descriptor) -> Self {
        let writer = self.writer.duplicate(file.std.clone());
        Self::from_parts(file, writer)
    }

    pub(super) fn descriptor(&self) -> &Arc<Descriptor> {
        &self.file
    }

    fn from_parts(file: Descriptor, writer: WriteBehind) -> Self {
        Self {
            stream: file.is_stream.then(Stream::default),
            file: Arc::new(file),
            writer,
            job: None,
            abandoned: Vec::new(),
            wanted_seek: None,
            unread: VecDeque::new(),
        }
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        if let Some(stream) = &mut self.stream {
            return stream.poll_read(cx, &self.file.std, buffer, limit);
        }
        let wanted = buffer.remaining().min(limit);
        let is_reading = matches!(self.job, Some(Job::Read(_) | Job::ReadAt(..)));
        if self.wanted_seek.is_some() || !is_reading {
            ready!(self.poll_idle(cx));
            let budget = ready!(coop::poll_proceed(cx));
            budget.made_progress();
            if wanted == 0 || !self.unread.is_empty() {
                deliver(&mut self.unread, buffer);
                return Poll::Ready(Ok(()));
            }
            if self.file.try_read_cached(cx, buffer, wanted, None) {
                return Poll::Ready(Ok(()));
            }
            self.job = Some(self.start_read(cx, wanted)?);
        }
        while let Some(Job::ReadAt(position, transfer)) = &mut self.job {
            let (position, moved) = (*position, ready!(transfer.poll(cx, &self.file)));
            self.job = None;
            // Another handle may share the position. Only a read by the system takes bytes and moves
            // past them in one step, so the ring has merely waited for them to be cached.
            if !self.file.is_direct {
                if self.file.try_read_cached(cx, buffer, wanted, None) {
                    return Poll::Ready(Ok(()));
                }
                self.job = Some(self.read_on_pool(wanted));
            } else if (&*self.file.std).stream_position()? != position {
                self.job = Some(self.start_read(cx, wanted)?);
            } else {
                let moved = moved?;
                // The buffer may be smaller than that of the dropped call which started the read.
                let bytes = &moved.bytes()[..moved.bytes().len().min(wanted)];
                (&*self.file.std).seek_relative(bytes.len() as i64)?;
                buffer.put_slice(bytes);
                return Poll::Ready(Ok(()));
            }
        }
        ready!(self.poll_job(cx))?;
        deliver(&mut self.unread, buffer);
        Poll::Ready(Ok(()))
    }

    fn start_read(&self, cx: &Context<'_>, wanted: usize) -> io::Result<Job> {
        let file = &self.file;
        let uses_ring = file.reads_on_ring() && ring::can_be_awaited_by(cx.waker());
        if !uses_ring && !file.is_direct {
            return Ok(self.read_on_pool(wanted));
        }
        // The look at the cache has started the device on all that is wanted.
        let length = if file.is_direct { wanted } else { 1 };
        let position = (&*file.std).stream_position()?;
        Ok(Job::ReadAt(
            position,
            Transfer::read(file, position, length, uses_ring),
        ))
    }

    fn read_on_pool(&self, wanted: usize) -> Job {
        let file = self.file.std.clone();
        Job::Read(spawn_blocking(move || read_once(&*file, wanted)))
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
        ready!(self.poll_abandoned(cx));
        self.writer.poll_flush(cx)
    }

    pub(super) fn start_seek(&mut self, target: SeekFrom) -> io::Result<()> {
        if self.seek_under_way().is_some() {
            return Err(io::Error::other(
                "a seek is under way; finish it with `poll_complete` before starting another",
            ));
        }
        self.file.mark_unsettled();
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
                .and_then(|()| (&*self.file.std).stream_position()),
        )
    }

    pub(super) fn losses(&mut self) -> &mut Losses {
        self.writer.losses()
    }

    /// Starts `job`, to run once the file is settled. Later operations wait for it.
    pub(super) async fn start(
        &mut self,
        job: impl FnOnce(&File, &LossLog) + Send + 'static,
    ) -> io::Result<()> {
        self.file.mark_unsettled();
        let (file, log) = (self.file.std.clone(), self.losses().log().clone());
        let job = move || job(&file, &log);
        // The file was settled when a write was accepted. Only a seek can be asked for without waiting for it.
        let left_over = match self.wanted_seek {
            None => self.writer.try_follow_with(job).err(),
            Some(_) => Some(job),
        };
        if let Some(job) = left_over {
            poll_fn(|cx| self.poll_settle(cx)).await?;
            self.job = Some(Job::Other(spawn_blocking(job)));
        }
        Ok(())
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
        ready!(self.poll_abandoned(cx));
        let outcome = match &mut self.job {
            None => return Poll::Ready(Ok(())),
            Some(Job::Read(job)) => {
                job_outcome(ready!(Pin::new(job).poll(cx))).map(|bytes| self.unread = bytes)
            }
            Some(Job::ReadAt(_, transfer)) => {
                ready!(transfer.poll_end(cx));
                Ok(())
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
            return Poll::Ready(stream.seek(&self.file.std, target));
        }
        self.wanted_seek = None;
        self.rewind()?;
        let mut file = self.file.std.clone();
        // Only finding the end can involve the device, as on a network file system.
        if !matches!(target, SeekFrom::End(_)) {
            return Poll::Ready(file.seek(target).map(drop));
        }
        self.job = Some(Job::Seek(target, spawn_blocking(move || file.seek(target))));
        self.poll_job(cx)
    }

    fn rewind(&mut self) -> io::Result<()> {
        if !self.unread.is_empty() {
            (&*self.file.std).seek_relative(-(self.unread.len() as i64))?;
            self.unread = VecDeque::new();
        }
        Ok(())
    }

    fn poll_abandoned(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.file.take_abandoned(&mut self.abandoned);
        while let Some(transfer) = self.abandoned.last_mut() {
            ready!(transfer.poll_end(cx));
            self.abandoned.pop();
        }
        Poll::Ready(())
    }
}
