//! The global allocator. It is the program's, so the runtime never asks it to trim itself: that holds its
//! locks for a time that grows with the whole heap.

use std::alloc::{Layout, handle_alloc_error};
#[cfg(not(filch_loom))]
use std::alloc::{alloc, dealloc};
use std::ptr::NonNull;

#[cfg(filch_loom)]
use loom::alloc::{alloc, dealloc};

#[inline(never)]
pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    assert_ne!(layout.size(), 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

/// # Safety
///
/// `block` must come from [`allocate`] with this layout, and not be used again.
#[inline(never)]
pub(super) unsafe fn deallocate(block: NonNull<u8>, layout: Layout) {
    // SAFETY: promised by the caller.
    unsafe { dealloc(block.as_ptr(), layout) };
}
