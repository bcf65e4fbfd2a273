//! The global allocator, and having it return to the OS what a burst of tasks has left free.
//!
//! glibc gives back only the top of each of its heaps. One task that lives on near the top keeps all that
//! is below it resident, once for every thread that has spawned a burst, until `malloc_trim` is called.

use std::alloc::{Layout, handle_alloc_error};
#[cfg(not(filch_loom))]
use std::alloc::{alloc, dealloc};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

#[cfg(filch_loom)]
use loom::alloc::{alloc, dealloc};

/// A thread adds its count to the process's once it has moved by this much.
const REPORTED_BYTES: isize = 32 * 1024;

/// A burst must have given back this much to be worth a trim.
const LEAST_BURST_BYTES: usize = 4 * 1024 * 1024;

/// Roughly the bytes that tasks and pages hold, and the most since the last trim.
///
/// Ordering: none; they only decide when to trim.
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
static PEAK_BYTES: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static UNREPORTED_BYTES: Cell<isize> = const { Cell::new(0) };
}

#[inline(never)]
pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    assert_ne!(layout.size(), 0);
    count(layout.size().cast_signed());
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

/// # Safety
///
/// `block` must come from [`allocate`] with this layout, and not be used again.
#[inline(never)]
pub(super) unsafe fn deallocate(block: NonNull<u8>, layout: Layout) {
    count(-layout.size().cast_signed());
    // SAFETY: promised by the caller.
    unsafe { dealloc(block.as_ptr(), layout) };
}

#[inline]
fn count(bytes: isize) {
    let unreported = UNREPORTED_BYTES.get() + bytes;
    let is_due = unreported.abs() >= REPORTED_BYTES;
    UNREPORTED_BYTES.set(if is_due { 0 } else { unreported });
    if is_due {
        PEAK_BYTES.fetch_max(
            LIVE_BYTES
                .fetch_add(unreported, Relaxed)
                .wrapping_add(unreported),
            Relaxed,
        );
    }
}

/// Whether a burst has ended that [`trim_after_burst`] has yet to see to.
pub fn burst_has_ended() -> bool {
    let live = LIVE_BYTES.load(Relaxed);
    PEAK_BYTES.load(Relaxed).saturating_sub(live) >= live.max(LEAST_BURST_BYTES.cast_signed())
}

/// Has the allocator return its free memory to the OS, if tasks hold under half of what they did.
pub fn trim_after_burst() {
    if burst_has_ended() {
        let live = LIVE_BYTES.load(Relaxed);
        trim(PEAK_BYTES.swap(live, Relaxed).abs_diff(live));
    }
}

/// A trim holds the allocator's locks for a time that grows with the whole heap. So it is left out if the
/// burst was a small part of the process.
#[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
fn trim(burst_bytes: usize) {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let resident_pages = statm
        .split(' ')
        .nth(1)
        .and_then(|pages| pages.parse::<usize>().ok());
    // SAFETY: the call takes no pointer.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    if resident_pages.is_some_and(|pages| pages / 16 <= burst_bytes / page_size) {
        // SAFETY: it touches only memory that is free.
        unsafe { libc::malloc_trim(0) };
    }
}

/// Other allocators see to this by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu", not(miri))))]
fn trim(_burst_bytes: usize) {}
