//! Buffers for files that are open with `O_DIRECT`, whose transfers must be aligned in memory.

/// A multiple of the block size of all usual devices.
pub(crate) const BLOCK: usize = 4096;

/// A vector with room for `room` more bytes. With `is_direct` it is padded, so that those start at a
/// multiple of [`BLOCK`].
pub(crate) fn buffer(room: usize, is_direct: bool) -> Vec<u8> {
    let mut buffer = Vec::new();
    reset(&mut buffer, room, is_direct);
    buffer
}

/// Makes `buffer` what [`buffer`] would return, and keeps its memory if that is enough.
pub(crate) fn reset(buffer: &mut Vec<u8>, room: usize, is_direct: bool) {
    buffer.clear();
    buffer.reserve_exact(room + if is_direct { BLOCK - 1 } else { 0 });
    if is_direct {
        let address = buffer.as_ptr().addr();
        buffer.resize(address.next_multiple_of(BLOCK) - address, 0);
    }
}
