//! One read or write at an offset, on the blocking pool. It owns its buffer.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;

use super::descriptor::Descriptor;
use super::job_outcome;
use crate::sys::aligned::{self, BLOCK};
use crate::task::{JoinHandle, spawn_blocking};

pub(super) struct Transfer {
    plan: Plan,
    job: JoinHandle<io::Result<(usize, Vec<u8>)>>,
    gate: Option<Gate>,
}

#[derive(Clone, Copy)]
struct Plan {
    is_write: bool,
    offset: u64,
    length: usize,
    /// Where the transferred bytes start in the buffer.
    padding: usize,
    /// How many of those come before the ones that were asked for.
    skipped: usize,
    asked: usize,
}

impl Plan {
    /// Whether later operations must wait for it. On Windows even a read borrows the position.
    fn holds_up_others(self) -> bool {
        self.is_write || cfg!(windows)
    }
}

/// Whether a job that holds up others has been called off. It is locked while the job is at work.
type Gate = Arc<Mutex<bool>>;

/// The bytes that were read or written.
pub(super) struct Moved {
    buffer: Vec<u8>,
    range: Range<usize>,
}

impl Moved {
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}

impl Transfer {
    /// With `O_DIRECT` this reads whole blocks, so the caller need not.
    pub(super) fn read(file: &Descriptor, offset: u64, asked: usize) -> Self {
        let block = if file.is_direct() { BLOCK } else { 1 };
        let skipped = (offset % block as u64) as usize;
        let length = (skipped + asked).next_multiple_of(block);
        let buffer = aligned::buffer(length, file.is_direct());
        let plan = Plan {
            is_write: false,
            offset: offset - skipped as u64,
            length,
            padding: buffer.len(),
            skipped,
            asked,
        };
        Self::start(file, plan, buffer)
    }

    pub(super) fn write(file: &Descriptor, offset: u64, bytes: &[u8]) -> Self {
        let mut buffer = aligned::buffer(bytes.len(), file.is_direct());
        let plan = Plan {
            is_write: true,
            offset,
            length: bytes.len(),
            padding: buffer.len(),
            skipped: 0,
            asked: bytes.len(),
        };
        buffer.extend_from_slice(bytes);
        Self::start(file, plan, buffer)
    }

    pub(super) fn holds_up_others(&self) -> bool {
        self.plan.holds_up_others()
    }

    /// Waits until it is over, for a caller who has no use for the outcome.
    pub(super) fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.job).poll(cx).map(drop)
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Moved>> {
        let (count, buffer) = job_outcome(ready!(Pin::new(&mut self.job).poll(cx)))?;
        let Plan {
            padding,
            skipped,
            asked,
            ..
        } = self.plan;
        let range = padding + skipped.min(count)..padding + count.min(skipped + asked);
        Poll::Ready(Ok(Moved { buffer, range }))
    }

    fn start(file: &Descriptor, plan: Plan, mut buffer: Vec<u8>) -> Self {
        let gate = plan.holds_up_others().then(Gate::default);
        let jobs_gate = gate.clone();
        let job = spawn_blocking(file.job(move |file| {
            let is_called_off = jobs_gate.as_ref().map(|gate| gate.lock());
            if is_called_off.as_deref() == Some(&true) {
                return Ok((0, buffer));
            }
            buffer.resize(plan.padding + plan.length, 0);
            transfer(file, plan, &mut buffer[plan.padding..]).map(|count| (count, buffer))
        }));
        Self { plan, job, gate }
    }
}

/// A write must not land after its file has been dropped, when the program may have opened it again.
impl Drop for Transfer {
    fn drop(&mut self) {
        if let Some(gate) = &self.gate {
            *gate.lock() = true;
        }
    }
}

#[cfg(unix)]
fn transfer(mut file: &File, plan: Plan, bytes: &mut [u8]) -> io::Result<usize> {
    use std::os::unix::fs::FileExt;

    use filch_driver::Direction;

    use crate::sys::try_later::persist;

    match plan.is_write {
        true => persist(&mut file, Direction::Write, |file| {
            file.write_at(bytes, plan.offset)
        }),
        false => persist(&mut file, Direction::Read, |file| {
            file.read_at(bytes, plan.offset)
        }),
    }
}

/// Windows moves the position, so this puts it back.
#[cfg(windows)]
fn transfer(mut file: &File, plan: Plan, bytes: &mut [u8]) -> io::Result<usize> {
    use std::io::{Seek, SeekFrom};
    use std::os::windows::fs::FileExt;

    /// Keeps two transfers on one handle from taking each other's offset for the position. Windows
    /// would do them one after the other anyway.
    static TURNS: [parking_lot::Mutex<()>; 61] = [const { parking_lot::Mutex::new(()) }; 61];

    let _turn = TURNS[std::ptr::from_ref(file).addr() % TURNS.len()].lock();
    let position = file.stream_position()?;
    let outcome = match plan.is_write {
        true => file.seek_write(bytes, plan.offset),
        false => file.seek_read(bytes, plan.offset),
    };
    file.seek(SeekFrom::Start(position)).and(outcome)
}
