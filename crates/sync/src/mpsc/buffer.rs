//! The messages of a channel: a small ring, and chunks of the same size while there is a backlog.
//!
//! A single `VecDeque` would copy a long backlog under the lock as it grew, take up to twice the room
//! that it needed, and keep that after a burst.

use std::collections::VecDeque;
use std::mem;

/// The size of the ring that an emptied channel keeps: two pages, or `MIN_CHUNK` messages if that is
/// more. A channel that holds no more than this stops allocating once the ring has grown.
const CHUNK_BYTES: usize = 8192;
const MIN_CHUNK: usize = 32;

pub(super) struct Buffer<T> {
    /// The oldest messages. If it is empty, so is the buffer.
    ring: VecDeque<T>,
    /// Kept until the buffer is empty.
    backlog: Option<Box<Backlog<T>>>,
}

struct Backlog<T> {
    /// All but the newest are full, and none is empty.
    chunks: VecDeque<VecDeque<T>>,
    /// The last ring to be emptied, so that a steady backlog allocates nothing.
    spare: VecDeque<T>,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self {
            ring: VecDeque::new(),
            backlog: None,
        }
    }
}

impl<T> Buffer<T> {
    /// A power of two, since that is how a `VecDeque` grows.
    const CHUNK: usize = match CHUNK_BYTES.checked_div(size_of::<T>()) {
        Some(fitting) if fitting >= MIN_CHUNK => 1 << fitting.ilog2(),
        Some(_) => MIN_CHUNK,
        None => usize::MAX,
    };

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ring.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        let backlog = self.backlog.as_ref().map_or(0, |backlog| {
            let newest = backlog.chunks.back().map_or(0, VecDeque::len);
            backlog.chunks.len().saturating_sub(1) * Self::CHUNK + newest
        });
        self.ring.len() + backlog
    }

    #[inline]
    pub(super) fn push(&mut self, message: T) {
        if self.backlog.is_none() && self.ring.len() < Self::CHUNK {
            self.ring.push_back(message);
        } else {
            self.newest_chunk().push_back(message);
        }
    }

    /// Where the next message goes.
    fn newest_chunk(&mut self) -> &mut VecDeque<T> {
        let Backlog { chunks, spare } = &mut **self.backlog.get_or_insert_with(|| {
            Box::new(Backlog {
                chunks: VecDeque::new(),
                spare: VecDeque::new(),
            })
        });
        if chunks.is_empty() && self.ring.len() < Self::CHUNK {
            return &mut self.ring;
        }
        if chunks.back().is_none_or(|chunk| chunk.len() == Self::CHUNK) {
            spare.reserve_exact(Self::CHUNK);
            chunks.push_back(mem::take(spare));
        }
        chunks.back_mut().expect("there is one now")
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<T> {
        let message = self.ring.pop_front();
        if self.backlog.is_some() && self.ring.is_empty() {
            self.refill();
        }
        message
    }

    /// Moves up to `limit` messages to the end of `out`, and returns how many.
    pub(super) fn pop_many(&mut self, out: &mut Vec<T>, limit: usize) -> usize {
        let count = limit.min(self.len());
        out.reserve(count);
        out.extend((0..count).map_while(|_| self.pop()));
        count
    }

    #[cold]
    fn refill(&mut self) {
        if let Some(backlog) = &mut self.backlog
            && let Some(oldest) = backlog.chunks.pop_front()
        {
            backlog.spare = mem::replace(&mut self.ring, oldest);
        } else {
            self.backlog = None;
        }
    }
}
