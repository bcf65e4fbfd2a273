//! A read on another thread, into a buffer of its own that outlasts the caller's future.

use std::io;
use std::ops::Range;

use crate::io::ReadBuf;

/// What a pipe holds on Linux, and so the most that one read of it returns.
pub(crate) const MAX_STREAM_READ: usize = 64 << 10;

/// Bytes that have been read and not yet delivered. Its memory is used again, so that it is zeroed only once.
#[derive(Default)]
pub(crate) struct Fetched {
    memory: Vec<u8>,
    unread: Range<usize>,
}

impl Fetched {
    /// Replaces the contents with what `read` puts in a buffer of `wanted` bytes.
    pub(crate) fn fill(
        mut self,
        wanted: usize,
        read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<Self> {
        if self.memory.len() < wanted {
            self.memory = vec![0; wanted];
        }
        self.unread = 0..read(&mut self.memory[..wanted])?;
        Ok(self)
    }

    pub(crate) fn len(&self) -> usize {
        self.unread.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }

    pub(crate) fn clear(&mut self) {
        self.unread = 0..0;
    }

    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.memory.truncate(self.unread.end);
        self.memory.extend_from_slice(bytes);
        self.unread.end += bytes.len();
    }

    pub(crate) fn append(&mut self, later: Self) {
        match self.is_empty() {
            true => *self = later,
            false => self.extend(&later.memory[later.unread]),
        }
    }

    /// Moves as many bytes as fit into `buffer`.
    pub(crate) fn deliver(&mut self, buffer: &mut ReadBuf<'_>) {
        let count = self.len().min(buffer.remaining());
        buffer.put_slice(&self.memory[self.unread.start..][..count]);
        self.unread.start += count;
        if self.is_empty() {
            self.clear();
        }
    }
}
