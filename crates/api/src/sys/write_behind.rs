//! Writes that return before they are done, and of which no accepted byte vanishes unnoticed.
//!
//! `poll_write` must decide at once how many bytes it takes, so it copies them and returns. Each
//! handle has at most one such write under way. One to a regular file goes to the blocking pool. One
//! to a stream, which may stay full for ever, goes to a [spool](super::spool).

use std::fs::File;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;

use super::loss::{LossLog, Losses};
use super::spool::{Sink, SpoolWriter};
use super::wait::charged;
use super::{aligned, try_later};
use crate::task::{JoinHandle, spawn_blocking};

/// The most that one job reads or writes, unless the user says otherwise. The figure is Tokio's.
pub(crate) const DEFAULT_MAX_BUF_SIZE: usize = 2 << 20;

/// How many writes to regular files have been accepted and are not over, in the whole process.
///
/// Ordering: none. It only decides which way a read takes.
static WRITES_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Whether some write to a regular file has returned and is not over.
#[cfg(target_os = "linux")]
pub(crate) fn is_any_under_way() -> bool {
    WRITES_UNDER_WAY.load(Relaxed) > 0
}

/// Dropping it waits for the accepted write, unless that is to a stream which is full.
pub(crate) struct WriteBehind {
    route: Route,
    losses: Losses,
}

enum Route {
    Pool(PoolWriter),
    Spool(SpoolWriter),
}

impl WriteBehind {
    pub(crate) fn to_file(file: Arc<File>, is_direct: bool) -> Self {
        Self {
            route: Route::Pool(PoolWriter::new(file, is_direct)),
            losses: Losses::default(),
        }
    }

    pub(crate) fn to_stream(sink: Sink) -> Self {
        Self {
            route: Route::Spool(SpoolWriter::new(sink)),
            losses: Losses::default(),
        }
    }

    /// A writer for `file`, which is a duplicate of this one's. They share their order and losses.
    pub(crate) fn duplicate(&self, file: Arc<File>) -> Self {
        Self {
            route: match &self.route {
                Route::Pool(writer) => Route::Pool(PoolWriter::new(file, writer.is_direct)),
                Route::Spool(writer) => Route::Spool(writer.duplicate(Sink::File(file))),
            },
            losses: self.losses.clone(),
        }
    }

    /// Accepts up to `limit` bytes once the write before is over, unless there is a loss to report.
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        charged(cx, |cx| {
            ready!(self.poll_finish(cx));
            self.losses.report_to_write()?;
            let lengths = buffers.iter().map(|buffer| buffer.len());
            let accepted = lengths.fold(0, usize::saturating_add).min(limit);
            match &mut self.route {
                _ if accepted == 0 => {}
                Route::Pool(writer) => writer.start(buffers, accepted, self.losses.log()),
                Route::Spool(writer) => {
                    ready!(writer.poll_room(cx));
                    let mut bytes = Vec::with_capacity(accepted);
                    gather(buffers, accepted, &mut bytes);
                    writer.start(bytes);
                }
            }
            Poll::Ready(Ok(accepted))
        })
    }

    /// Has the job of the accepted write go on to `sequel`, which spares that a trip of its own.
    /// Hands it back unless there is such a write, to a regular file, and it has not begun.
    pub(crate) fn try_follow_with<F>(&mut self, sequel: F) -> Result<(), F>
    where
        F: FnOnce() + Send + 'static,
    {
        if let Route::Pool(writer) = &self.route
            && let Some(mut slot) = writer.slot.try_lock()
            && slot.target.is_some()
            && slot.sequel.is_none()
        {
            slot.sequel = Some(Box::new(sequel));
            return Ok(());
        }
        Err(sequel)
    }

    /// Waits for the accepted write, and reports a loss that no flush has reported.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        charged(cx, |cx| self.poll_finish(cx)).map(|()| self.losses.report_to_flush())
    }

    /// Waits for the accepted write, however it ends.
    pub(crate) fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut self.route {
            Route::Pool(writer) => writer.poll_finish(cx),
            Route::Spool(writer) => (writer.poll_finish(cx))
                .map(|outcome| outcome.unwrap_or_else(|error| self.losses.log().record(error))),
        }
    }

    pub(crate) fn losses(&mut self) -> &mut Losses {
        &mut self.losses
    }
}

/// Appends the first `length` bytes of `buffers` to `bytes`.
fn gather(buffers: &[IoSlice<'_>], length: usize, bytes: &mut Vec<u8>) {
    let end = bytes.len() + length;
    for buffer in buffers {
        bytes.extend_from_slice(&buffer[..buffer.len().min(end - bytes.len())]);
    }
}

/// Whoever next locks the slot writes what is in it, and holds the lock throughout. So anybody who
/// has had the lock knows that the write is over, whether they did it or waited for it.
struct PoolWriter {
    file: Arc<File>,
    is_direct: bool,
    slot: Arc<Mutex<Slot>>,
    job: Option<JoinHandle<()>>,
}

impl PoolWriter {
    fn new(file: Arc<File>, is_direct: bool) -> Self {
        Self {
            file,
            is_direct,
            slot: Arc::default(),
            job: None,
        }
    }

    fn start(&mut self, buffers: &[IoSlice<'_>], length: usize, log: &LossLog) {
        let mut slot = self.slot.lock();
        aligned::reset(&mut slot.bytes, length, self.is_direct);
        slot.padding = slot.bytes.len();
        gather(buffers, length, &mut slot.bytes);
        slot.target = Some((self.file.clone(), log.clone()));
        WRITES_UNDER_WAY.fetch_add(1, Relaxed);
        drop(slot);
        let write = WriteOnDrop(self.slot.clone());
        self.job = Some(spawn_blocking(move || drop(write)));
    }

    fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(job) = &mut self.job {
            // A cancelled job has written too, when it was dropped.
            let _ = ready!(Pin::new(job).poll(cx));
            self.finish();
        }
        Poll::Ready(())
    }

    /// Does the accepted write on this thread, or blocks until the thread that is doing it is done.
    fn finish(&mut self) {
        if self.job.take().is_some() {
            self.slot.lock().write();
        }
    }
}

impl Drop for PoolWriter {
    fn drop(&mut self) {
        self.finish();
    }
}

#[derive(Default)]
struct Slot {
    /// Present while `bytes` wait to be written. It is dropped under the lock, so that a job which
    /// is late to finish does not keep the file open.
    target: Option<(Arc<File>, LossLog)>,
    bytes: Vec<u8>,
    /// How many of those only align the rest.
    padding: usize,
    /// What the job does after the write. Only the job takes it.
    sequel: Option<Box<dyn FnOnce() + Send>>,
}

impl Slot {
    fn write(&mut self) {
        let Some((file, log)) = self.target.take() else {
            return;
        };
        if let Err(error) = try_later::write_all(&mut &*file, &self.bytes[self.padding..]) {
            log.record(error);
        }
        WRITES_UNDER_WAY.fetch_sub(1, Relaxed);
    }
}

/// A job that also does its work when a runtime that is shutting down discards it.
struct WriteOnDrop(Arc<Mutex<Slot>>);

impl Drop for WriteOnDrop {
    fn drop(&mut self) {
        let mut slot = self.0.lock();
        slot.write();
        let sequel = slot.sequel.take();
        // A `File` that is dropped waits for the write alone.
        drop(slot);
        if let Some(sequel) = sequel {
            sequel();
        }
    }
}
