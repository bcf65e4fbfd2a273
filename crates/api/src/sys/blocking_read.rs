//! A read on another thread, into a buffer of its own that outlasts the caller's future.

use std::collections::VecDeque;
use std::io::{self, Read};

use crate::io::ReadBuf;
use filch_driver::Direction;

use super::try_later::{OsHandle, persist};

/// What a pipe holds on Linux, and so the most that one read of it returns.
pub(crate) const MAX_STREAM_READ: usize = 64 << 10;

/// Blocks for one read of up to `wanted` bytes, even if `source` is non-blocking.
pub(crate) fn read_once(
    mut source: impl Read + OsHandle,
    wanted: usize,
) -> io::Result<VecDeque<u8>> {
    let mut bytes = vec![0; wanted];
    let count = persist(&mut source, Direction::Read, |source| {
        source.read(&mut bytes)
    })?;
    bytes.truncate(count);
    Ok(bytes.into())
}

/// Moves as many of `bytes` as fit into `buffer`.
pub(crate) fn deliver(bytes: &mut VecDeque<u8>, buffer: &mut ReadBuf<'_>) {
    let count = bytes.len().min(buffer.remaining());
    buffer.put_slice(&bytes.make_contiguous()[..count]);
    bytes.drain(..count);
}
