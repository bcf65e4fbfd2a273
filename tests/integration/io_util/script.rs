//! A stream that follows a random script, and a way to poll a future by hand.
//!
//! The script is tied to the bytes, not to the calls, so that it does not matter how large a buffer
//! is offered.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker, ready};

use fastrand::Rng;

/// What a stream does next in one direction. After the last, a reader ends and a writer takes all.
enum Event {
    Bytes(usize),
    Pending,
    Fail(ErrorKind),
}

struct Events(VecDeque<Event>);

impl Events {
    fn new(rng: &mut Rng, may_fail: bool) -> Self {
        let events = (0..rng.usize(..40)).map(|_| match rng.u8(..16) {
            0..4 => Event::Pending,
            4 => Event::Fail(ErrorKind::Interrupted),
            5 if may_fail => Event::Fail(ErrorKind::ConnectionReset),
            6 if may_fail => Event::Bytes(0),
            _ => Event::Bytes(rng.usize(1..20)),
        });
        Self(events.collect())
    }

    /// How many of `wanted` bytes may pass now, or `None` after the last event.
    fn allow(&mut self, wanted: usize) -> Poll<io::Result<Option<usize>>> {
        if wanted == 0 {
            return Poll::Ready(Ok(Some(0)));
        }
        Poll::Ready(match self.0.pop_front() {
            None => Ok(None),
            Some(Event::Pending) => return Poll::Pending,
            Some(Event::Fail(kind)) => Err(kind.into()),
            Some(Event::Bytes(count)) => {
                if count > wanted {
                    self.0.push_front(Event::Bytes(count - wanted));
                }
                Ok(Some(count.min(wanted)))
            }
        })
    }
}

/// What has reached the far end of a stream.
#[derive(Debug, Default)]
pub(super) struct Received {
    bytes: Vec<u8>,
    flushed: usize,
    is_shut_down: bool,
}

pub(super) struct Scripted {
    reads: Events,
    text: VecDeque<u8>,
    writes: Events,
    pub(super) is_vectored: bool,
    pub(super) received: Arc<Mutex<Received>>,
}

impl Scripted {
    pub(super) fn new(rng: &mut Rng, may_fail: bool) -> Self {
        let pieces: [&[u8]; 8] = [
            b"a",
            b"bc",
            b"def",
            b"\n",
            b"\r\n",
            b"\r",
            "€".as_bytes(),
            b"\xff",
        ];
        let kinds = pieces.len() - usize::from(rng.bool());
        let text = std::iter::repeat_with(|| pieces[rng.usize(..kinds)]).flatten();
        Self {
            text: text.copied().take(800).collect(),
            reads: Events::new(rng, may_fail),
            writes: Events::new(rng, may_fail),
            is_vectored: rng.bool(),
            received: Arc::default(),
        }
    }

    pub(super) fn give(&mut self, room: usize) -> Poll<io::Result<Vec<u8>>> {
        let count = ready!(self.reads.allow(room))?.unwrap_or(0);
        Poll::Ready(Ok(self.text.drain(..count).collect()))
    }

    pub(super) fn accept(&mut self, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let count = ready!(self.writes.allow(bytes.len()))?.unwrap_or(bytes.len());
        self.received.lock().unwrap().bytes.extend(&bytes[..count]);
        Poll::Ready(Ok(count))
    }

    pub(super) fn finish(&mut self, shuts_down: bool) -> Poll<io::Result<()>> {
        let mut received = self.received.lock().unwrap();
        received.flushed = received.bytes.len();
        received.is_shut_down |= shuts_down;
        Poll::Ready(Ok(()))
    }
}

/// Polls `future` at most `polls` times, and then drops it.
pub(super) fn poll_up_to<T>(polls: usize, future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    (0..polls).find_map(|_| {
        match future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    })
}

/// A waker that notes that it was woken.
#[derive(Default)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    pub(super) fn take(&self) -> bool {
        self.0.swap(false, SeqCst)
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}
