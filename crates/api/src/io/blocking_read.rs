//! A read on another thread, into a buffer of its own that outlasts the caller's future.

use std::collections::VecDeque;
use std::io::{self, Read};

use tokio::io::ReadBuf;

/// What a pipe holds on Linux, and so the most that one read of it returns.
pub(crate) const MAX_STREAM_READ: usize = 64 << 10;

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
