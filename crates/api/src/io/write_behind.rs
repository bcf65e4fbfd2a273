//! Writes to a blocking sink from the pool, and makes sure that no accepted byte vanishes unnoticed.
//!
//! `poll_write` must decide at once how many bytes it takes, so it copies them into a slot and
//! returns. Whoever next locks the slot writes them, holding the lock throughout. So anybody who has
//! had the lock knows that the write is over, whether they did it or waited for it.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;

use crate::task::{JoinHandle, coop, spawn_blocking};

/// The most that one job reads or writes, unless the user says otherwise. The figure is Tokio's.
pub(crate) const DEFAULT_MAX_BUF_SIZE: usize = 2 << 20;

/// At most one write that has been accepted and is not yet known to be over.
#[derive(Debug)]
pub(crate) struct WriteBehind<W> {
    slot: Arc<Mutex<Slot<W>>>,
    job: Option<JoinHandle<()>>,
    loss: Loss,
}

impl<W: Write + Send + 'static> WriteBehind<W> {
    pub(crate) fn new(loss: Loss) -> Self {
        let slot = Slot {
            sink: None,
            bytes: Vec::new(),
            loss: loss.clone(),
        };
        Self {
            slot: Arc::new(Mutex::new(slot)),
            job: None,
            loss,
        }
    }

    /// Accepts up to `limit` bytes for `sink`, once the write before has succeeded.
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        sink: W,
        buffers: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_flush(cx))?;
        let mut slot = self.slot.lock();
        for buffer in buffers {
            let fits = buffer.len().min(limit - slot.bytes.len());
            slot.bytes.extend_from_slice(&buffer[..fits]);
        }
        let accepted = slot.bytes.len();
        if accepted > 0 {
            slot.sink = Some(sink);
            drop(slot);
            let write = WriteOnDrop(self.slot.clone());
            self.job = Some(spawn_blocking(move || drop(write)));
        }
        Poll::Ready(Ok(accepted))
    }

    /// Waits for the accepted write, and fails if any has ever failed.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let budget = ready!(coop::poll_proceed(cx));
        ready!(self.poll_finish(cx));
        budget.made_progress();
        Poll::Ready(self.loss.check())
    }

    /// Waits for the accepted write, however it ends.
    pub(crate) fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(job) = &mut self.job {
            // A cancelled job has written too, when it was dropped.
            let _ = ready!(Pin::new(job).poll(cx));
            self.finish();
        }
        Poll::Ready(())
    }

    /// Does the accepted write on this thread, or blocks until the thread that is doing it is done.
    pub(crate) fn finish(&mut self) {
        if self.job.take().is_some() {
            self.slot.lock().write();
        }
    }

    pub(crate) fn loss(&self) -> &Loss {
        &self.loss
    }
}

/// The first error that cost bytes which had been accepted. Clones share it, and it is never reset.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loss(Arc<OnceLock<io::Error>>);

impl Loss {
    pub(crate) fn record(&self, error: io::Error) {
        self.0.get_or_init(|| error);
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        let Some(error) = self.0.get() else {
            return Ok(());
        };
        Err(match error.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(error.kind(), error.to_string()),
        })
    }
}

#[derive(Debug)]
struct Slot<W> {
    /// Present while `bytes` wait to be written. It is dropped under the lock, so that a job which
    /// is late to finish does not keep a file open.
    sink: Option<W>,
    bytes: Vec<u8>,
    loss: Loss,
}

impl<W: Write> Slot<W> {
    fn write(&mut self) {
        if let Some(mut sink) = self.sink.take()
            && let Err(error) = sink.write_all(&self.bytes).and_then(|()| sink.flush())
        {
            self.loss.record(error);
        }
        self.bytes.clear();
    }
}

/// A job that also does its work when a runtime that is shutting down discards it.
struct WriteOnDrop<W: Write>(Arc<Mutex<Slot<W>>>);

impl<W: Write> Drop for WriteOnDrop<W> {
    fn drop(&mut self) {
        self.0.lock().write();
    }
}
