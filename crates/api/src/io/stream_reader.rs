//! Reads a blocking source that may stay silent for ever, such as a pipe or a terminal.
//!
//! Such a read cannot be called off, and a runtime waits for its blocking pool when it shuts down.
//! So each source is read by one detached thread, started by the first read. It reads only when
//! asked, and ends once every handle is gone and its last read has returned.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Arc, Weak, mpsc};
use std::task::{Context, Poll, Waker, ready};
use std::{mem, thread};

use parking_lot::Mutex;
use slab::Slab;
use tokio::io::ReadBuf;

use crate::runtime::context::refuse_in_simulation;
use crate::task::coop;

/// What a pipe holds on Linux, and so the most that one read of it returns.
const MAX_READ: usize = 64 << 10;

/// A handle on one source. Bytes that arrive go to whichever clone reads next.
#[derive(Debug)]
pub(crate) struct StreamReader<R> {
    state: Arc<Mutex<State<R>>>,
    /// This handle's place in `State::wakers`.
    key: usize,
}

#[derive(Debug)]
struct State<R> {
    /// Asks the thread for so many bytes. It is handed the source each time, so that it does not
    /// keep it open while idle.
    requests: Option<mpsc::Sender<(R, usize)>>,
    progress: Progress,
    wakers: Slab<Option<Waker>>,
}

#[derive(Debug, Default)]
enum Progress {
    #[default]
    Idle,
    Reading,
    /// No bytes means the end of the stream.
    Arrived(io::Result<VecDeque<u8>>),
}

impl<R: Read + Send + 'static> StreamReader<R> {
    pub(crate) fn new() -> Self {
        Self::join(Arc::new(Mutex::new(State {
            requests: None,
            progress: Progress::Idle,
            wakers: Slab::new(),
        })))
    }

    pub(crate) fn poll_read(
        &self,
        cx: &mut Context<'_>,
        source: R,
        buffer: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        let budget = ready!(coop::poll_proceed(cx));
        let wanted = buffer.remaining().min(limit).min(MAX_READ);
        let poll = match refuse_in_simulation("reading standard input, a pipe or a terminal") {
            Ok(()) if wanted > 0 => self.take_or_request(cx, (source, wanted), buffer),
            nothing_to_read => Poll::Ready(nothing_to_read),
        };
        if poll.is_ready() {
            budget.made_progress();
        }
        poll
    }

    /// Waits until no read is running.
    pub(crate) fn poll_idle(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.with_waker(cx, |state| match state.progress {
            Progress::Reading => Poll::Pending,
            _ => Poll::Ready(()),
        })
    }

    /// Whether bytes have been taken from the source and not yet delivered.
    pub(crate) fn holds_bytes(&self) -> bool {
        matches!(&self.state.lock().progress, Progress::Arrived(Ok(bytes)) if !bytes.is_empty())
    }

    fn take_or_request(
        &self,
        cx: &mut Context<'_>,
        request: (R, usize),
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.with_waker(cx, |state| {
            match mem::take(&mut state.progress) {
                Progress::Arrived(outcome) => {
                    let mut bytes = outcome?;
                    deliver(&mut bytes, buffer);
                    if !bytes.is_empty() {
                        state.progress = Progress::Arrived(Ok(bytes));
                    }
                    return Poll::Ready(Ok(()));
                }
                Progress::Idle => {
                    let requests = match &state.requests {
                        Some(requests) => requests,
                        None => state.requests.insert(self.start_thread()?),
                    };
                    if requests.send(request).is_err() {
                        return Poll::Ready(Err(io::Error::other("the reading thread has died")));
                    }
                }
                Progress::Reading => {}
            }
            state.progress = Progress::Reading;
            Poll::Pending
        })
    }

    /// Runs `poll` under the lock, and leaves the waker if it is pending. Wakers are user code, so
    /// they are cloned before the lock is taken and dropped after it is released.
    fn with_waker<T>(
        &self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut State<R>) -> Poll<T>,
    ) -> Poll<T> {
        let mut waker = Some(cx.waker().clone());
        let mut state = self.state.lock();
        let poll = poll(&mut state);
        if poll.is_pending() {
            mem::swap(&mut state.wakers[self.key], &mut waker);
        }
        drop(state);
        poll
    }

    fn start_thread(&self) -> io::Result<mpsc::Sender<(R, usize)>> {
        let (sender, requests) = mpsc::channel();
        let state = Arc::downgrade(&self.state);
        thread::Builder::new()
            .name("filch-reader".into())
            .spawn(move || serve(&requests, &state))?;
        Ok(sender)
    }
}

impl<R> StreamReader<R> {
    fn join(state: Arc<Mutex<State<R>>>) -> Self {
        let key = state.lock().wakers.insert(None);
        Self { state, key }
    }
}

impl<R> Clone for StreamReader<R> {
    fn clone(&self) -> Self {
        Self::join(self.state.clone())
    }
}

impl<R> Drop for StreamReader<R> {
    fn drop(&mut self) {
        // Bound to a name, so that it is dropped after the lock is released.
        let _waker = self.state.lock().wakers.remove(self.key);
    }
}

fn serve<R: Read>(requests: &mpsc::Receiver<(R, usize)>, state: &Weak<Mutex<State<R>>>) {
    for (source, wanted) in requests {
        let outcome = read_once(source, wanted);
        let Some(shared) = state.upgrade() else {
            return;
        };
        let mut state = shared.lock();
        state.progress = Progress::Arrived(outcome);
        let wakers: Vec<_> = state
            .wakers
            .iter_mut()
            .filter_map(|(_, waker)| waker.take())
            .collect();
        drop(state);
        for waker in wakers {
            // The hook has reported the panic, and the other handles still need this thread.
            let _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}

/// Blocks for one read of up to `wanted` bytes.
pub(crate) fn read_once(mut source: impl Read, wanted: usize) -> io::Result<VecDeque<u8>> {
    let mut bytes = vec![0; wanted];
    loop {
        match source.read(&mut bytes) {
            Ok(count) => {
                bytes.truncate(count);
                return Ok(bytes.into());
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Moves as many of `bytes` as fit into `buffer`.
pub(crate) fn deliver(bytes: &mut VecDeque<u8>, buffer: &mut ReadBuf<'_>) {
    let count = bytes.len().min(buffer.remaining());
    buffer.put_slice(&bytes.make_contiguous()[..count]);
    bytes.drain(..count);
}
