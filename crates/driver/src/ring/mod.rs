//! Operations on regular files through io_uring, since epoll cannot wait for those.
//!
//! An operation's slot in the `Table` owns its buffer, and its file while it is in flight, so it does
//! not matter what becomes of its future. The slot is *queued*, then *in flight*, then *done*. One in
//! flight is left alone until its completion has been seen, even after shutdown.
//!
//! Any thread may submit, and any may reap. Epoll watches the ring, so completions are reaped by
//! whichever thread turns the driver. The ring uses none of the modes in which they wait for the
//! thread that submitted them.
//!
//! The kernel still ties an operation to that thread, and fails it if the thread ends. The caller
//! must be ready to repeat a failed operation in another way.

mod on_demand;
mod operation;
mod table;

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fmt, io, mem, thread};

use io_uring::{IoUring, opcode};
use parking_lot::{Mutex, MutexGuard};

pub(crate) use self::on_demand::OnDemand;
pub use self::operation::{Completion, Operation, Request};
use self::table::{Reaped, Table};
use crate::io::Sources;

/// The most operations in flight. It is what Linux queues for a typical device; more wait in line.
const DEPTH: u32 = 256;

/// The device hears of a batch only once the kernel has prepared all of it, so it would be idle half the
/// time if tasks that were woken together went in one. A batch therefore has this many operations, or as many
/// as are in flight. Measured with 32 random reads: a quarter less wall time, for an eighth more CPU. With 4
/// the CPU rises as much again, and with 16 half of the gain is lost.
const FIRST_BATCH: usize = 8;

/// One runtime's io_uring.
pub struct Ring {
    state: Mutex<State>,
    /// Whether any operation is queued or in flight. Written under the lock.
    is_busy: AtomicBool,
}

struct State {
    /// `None` after shutdown. Only the holder of the lock touches its completion queue.
    uring: Option<Arc<IoUring>>,
    table: Table,
    /// Some thread is in [`Ring::submit`], and it alone touches the submission queue. It goes on
    /// until nothing is queued, so others leave their operations to it.
    is_submitting: bool,
    /// Nothing more is submitted: the kernel has refused, or shutdown has begun.
    is_closed: bool,
    /// How many tasks have been woken by completions and may be about to start another operation.
    expected: usize,
}

impl Ring {
    /// Fails if the kernel is too old, or a policy forbids any of the calls.
    fn new(sources: &Sources) -> io::Result<Arc<Ring>> {
        let mut uring = IoUring::new(DEPTH)?;
        // This came with Linux 5.12. Before it, the kernel's helper threads used their own identity.
        if !uring.params().is_feature_native_workers() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        // SAFETY: the entry refers to no memory.
        unsafe { uring.submission().push(&opcode::Nop::new().build()) }
            .map_err(io::Error::other)?;
        uring.submit_and_wait(1)?;
        uring.completion().for_each(drop);
        sources.end_waits_on(uring.as_raw_fd())?;
        let state = State {
            uring: Some(Arc::new(uring)),
            table: Table::default(),
            is_submitting: false,
            is_closed: false,
            expected: 0,
        };
        Ok(Arc::new(Ring {
            state: Mutex::new(state),
            is_busy: AtomicBool::new(false),
        }))
    }

    /// Whether operations can still be started.
    pub(crate) fn is_open(&self) -> bool {
        !self.state.lock().is_closed
    }

    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        // Ordering: a hint, for turns that would not otherwise ask the OS for events.
        self.is_busy.load(Relaxed)
    }

    /// Reaps completions, and submits whatever is queued.
    pub(crate) fn turn(&self, woken: &mut Vec<Waker>) {
        let (mut state, mut reaped) = (self.state.lock(), Reaped::default());
        let count = state.reap(&mut reaped, &[]);
        if count > 0 {
            state.expected = count;
        }
        self.submit(&mut state, &mut reaped);
        drop(state);
        woken.append(&mut reaped.wakers);
    }

    /// Fails the queued operations, and closes the ring once those in flight are over. If they are slow,
    /// a thread of its own waits for them, so that a read which hangs cannot hold up a shutdown.
    fn shut_down(self: &Arc<Self>, woken: &mut Vec<Waker>) {
        /// Time enough for a full ring on a working disk.
        const PATIENCE: Duration = Duration::from_millis(100);

        if self.drain(PATIENCE, woken) {
            return;
        }
        let ring = self.clone();
        let thread = thread::Builder::new().name("filch-ring".into());
        let started = thread.spawn(move || {
            let mut woken = Vec::new();
            ring.drain(Duration::MAX, &mut woken);
            woken.into_iter().for_each(operation::wake);
        });
        if started.is_err() {
            self.drain(Duration::MAX, woken);
        }
    }

    /// Returns whether the ring was closed within `limit`.
    fn drain(&self, limit: Duration, woken: &mut Vec<Waker>) -> bool {
        // Declared before the guard, so that it is dropped after it.
        let mut reaped = Reaped::default();
        let mut state = self.state.lock();
        state.close(&mut reaped);
        let start = Instant::now();
        while state.uring.is_some() {
            state.reap(&mut reaped, &[]);
            if state.table.in_flight() == 0 && !state.is_submitting {
                state.uring = None;
                break;
            }
            if start.elapsed() > limit {
                break;
            }
            pause_for_completions(&mut state);
        }
        self.is_busy.store(false, Relaxed);
        woken.append(&mut reaped.wakers);
        state.uring.is_none()
    }

    /// Hands the queued operations to the kernel, as far as there is room, and reaps those that it
    /// completes on the spot. The lock is released meanwhile.
    fn submit(&self, state: &mut MutexGuard<'_, State>, reaped: &mut Reaped) {
        while !state.is_submitting
            && state.table.has_queued()
            && state.table.in_flight() < DEPTH as usize
            && let Some(uring) = state.uring.clone()
        {
            // SAFETY: nobody else is submitting, and nobody starts to while we hold the lock.
            let mut queue = unsafe { uring.submission_shared() };
            let mut batch = mem::take(&mut state.table.spare_keys);
            let most_in_flight = state.table.in_flight() + state.table.in_flight().max(FIRST_BATCH);
            while state.table.in_flight() < most_in_flight.min(DEPTH as usize)
                && let Some((key, entry)) = state.table.launch_next()
            {
                // SAFETY: the slot keeps the entry's file and buffer until its completion is seen.
                unsafe { queue.push(&entry) }.expect("the queue has room for all in flight");
                batch.push(key);
            }
            drop(queue);

            state.is_submitting = true;
            self.is_busy.store(true, Relaxed);
            let taken = MutexGuard::unlocked(state, || enter(&uring, batch.len()));
            state.is_submitting = false;

            if taken < batch.len() {
                // The rest stay in the submission queue, which nobody enters again.
                state.close(reaped);
                for &key in &batch[taken..] {
                    state.table.complete(key, -libc::ECANCELED, false, reaped);
                }
            }
            let woken_before = reaped.wakers.len();
            state.reap(reaped, &batch);
            state.expected += reaped.wakers.len() - woken_before;
            batch.clear();
            state.table.spare_keys = batch;
        }
        self.is_busy.store(!state.table.is_idle(), Relaxed);
    }
}

/// Releases the lock until there is a completion to reap, or for a moment.
fn pause_for_completions(state: &mut MutexGuard<'_, State>) {
    /// Another thread that submits or reaps takes this long at most, as a rule, and does not tell us.
    const RECHECK_MS: libc::c_int = 1;

    let Some(uring) = state.uring.clone() else {
        return;
    };
    let mut request = libc::pollfd {
        fd: uring.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: the pointer is to one live `pollfd`.
    MutexGuard::unlocked(state, || unsafe { libc::poll(&mut request, 1, RECHECK_MS) });
}

/// Submits `count` entries, and returns how many the kernel took before it refused.
fn enter(uring: &IoUring, count: usize) -> usize {
    let mut taken = 0;
    while taken < count {
        match uring.submit() {
            Ok(more @ 1..) => taken += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => break,
        }
    }
    taken
}

impl State {
    /// Returns how many completions there were. Those of the `batch` just submitted are immediate.
    fn reap(&mut self, reaped: &mut Reaped, batch: &[usize]) -> usize {
        let Some(uring) = &self.uring else { return 0 };
        // SAFETY: the caller holds the lock, so nobody else has the completion queue.
        let completions = unsafe { uring.completion_shared() };
        let complete = |entry: io_uring::cqueue::Entry| {
            let key = entry.user_data() as usize;
            (self.table).complete(key, entry.result(), batch.contains(&key), reaped);
        };
        completions.map(complete).count()
    }

    fn close(&mut self, reaped: &mut Reaped) {
        self.is_closed = true;
        self.table.cancel_queued(reaped);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // The table must outlast the kernel's use of its buffers.
        self.drain(Duration::MAX, &mut Vec::new());
    }
}

impl fmt::Debug for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ring").finish_non_exhaustive()
    }
}
