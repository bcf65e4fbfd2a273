//! Memory for tasks.
//!
//! Tasks are often freed on another thread than made them, and come in few sizes, which general
//! allocators serve badly. So small tasks are cut from pages of one size class each:
//!
//! - each thread keeps a `cache` of free blocks per class, capped in bytes, and touches nothing else
//!   in the common case;
//! - a cache trades whole batches with the process's `pages`, under one lock;
//! - a page whose blocks have all come back goes to a capped reserve, or to the global allocator.
//!
//! One live task keeps its page from the global allocator, but the page's other blocks are reused.
//! Under a sanitizer or loom every task is an allocation of its own, so that nothing is hidden.

mod cache;
mod pages;

use std::alloc::{Layout, handle_alloc_error};
#[cfg(not(filch_loom))]
use std::alloc::{alloc, dealloc};
use std::ptr::NonNull;

#[cfg(filch_loom)]
use loom::alloc::{alloc, dealloc};

pub use cache::trim_thread_cache;
pub use pages::release_reserve;

/// A block's distance from the start of its page.
#[derive(Clone, Copy)]
pub(crate) struct Origin(u16);

/// The blocks of one size. A type's size is a multiple of its alignment, so blocks that lie end to
/// end from an aligned start are all aligned.
#[derive(Clone, Copy)]
struct Class(usize);

impl Class {
    const STEP: usize = 8;
    const MAX_SIZE: usize = 2048;
    const MAX_ALIGN: usize = 64;
    const COUNT: usize = Self::MAX_SIZE / Self::STEP + 1;

    #[inline]
    fn size(self) -> usize {
        self.0 * Self::STEP
    }
}

/// Where the tasks of one type get their memory.
#[derive(Clone, Copy)]
pub(crate) struct Supply {
    layout: Layout,
    /// `None` for the global allocator.
    class: Option<Class>,
}

impl Supply {
    /// For a type of nonzero size.
    pub(crate) const fn of(layout: Layout) -> Self {
        let pooled = cfg!(not(any(filch_loom, filch_sanitize)))
            && layout.size() >= size_of::<FreeBlock>()
            && layout.size() <= Class::MAX_SIZE
            && layout.align() <= Class::MAX_ALIGN;
        let class = Class(layout.size().div_ceil(Class::STEP));
        Self {
            layout,
            class: if pooled { Some(class) } else { None },
        }
    }

    #[inline]
    pub(crate) fn allocate(&self) -> (NonNull<u8>, Origin) {
        match self.class {
            Some(class) => cache::pop(class),
            None => (allocate_globally(self.layout), Origin(0)),
        }
    }

    /// # Safety
    ///
    /// `block` and `origin` must come from this supply, and not be used again.
    #[inline]
    pub(crate) unsafe fn deallocate(&self, block: NonNull<u8>, origin: Origin) {
        // SAFETY: this takes the same branch as `allocate` did.
        unsafe {
            match self.class {
                Some(class) => cache::push(class, block, origin),
                None => dealloc(block.as_ptr(), self.layout),
            }
        }
    }
}

#[inline(never)]
fn allocate_globally(layout: Layout) -> NonNull<u8> {
    assert_ne!(layout.size(), 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

/// What a block holds while it is free.
struct FreeBlock {
    next: Option<NonNull<FreeBlock>>,
    origin: Origin,
}

/// A stack of free blocks of one class, which it owns.
struct FreeList {
    first: Option<NonNull<FreeBlock>>,
    len: usize,
}

impl FreeList {
    const EMPTY: Self = Self {
        first: None,
        len: 0,
    };

    /// # Safety
    ///
    /// `block` must be an unused block of the list's class, at `origin` in its page.
    #[inline]
    unsafe fn push(&mut self, block: NonNull<u8>, origin: Origin) {
        let block = block.cast();
        // SAFETY: every class is large and aligned enough for a `FreeBlock`.
        unsafe {
            block.write(FreeBlock {
                next: self.first,
                origin,
            })
        };
        self.first = Some(block);
        self.len += 1;
    }

    #[inline]
    fn pop(&mut self) -> Option<(NonNull<u8>, Origin)> {
        let block = self.first?;
        // SAFETY: `push` wrote it, and the list owns it.
        let FreeBlock { next, origin } = unsafe { block.read() };
        self.first = next;
        self.len -= 1;
        Some((block.cast(), origin))
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::EMPTY)
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    /// A block filled with one byte, which must still be there when it is freed.
    struct Filled(NonNull<u8>, Origin, Layout, u8);

    // SAFETY: it owns its block.
    unsafe impl Send for Filled {}

    impl Filled {
        fn new(layout: Layout, byte: u8) -> Self {
            let (block, origin) = Supply::of(layout).allocate();
            assert_eq!(block.addr().get() % layout.align(), 0);
            // SAFETY: the block is ours and this large.
            unsafe { block.write_bytes(byte, layout.size()) };
            Self(block, origin, layout, byte)
        }
    }

    impl Drop for Filled {
        fn drop(&mut self) {
            // SAFETY: `new` allocated and filled it.
            unsafe {
                let bytes = std::slice::from_raw_parts(self.0.as_ptr(), self.2.size());
                assert!(
                    bytes.iter().all(|&byte| byte == self.3),
                    "two blocks overlap"
                );
                Supply::of(self.2).deallocate(self.0, self.1);
            }
        }
    }

    #[test]
    fn blocks_are_aligned_and_disjoint_while_threads_trade_them() {
        let layouts = [
            (72, 8),
            (76, 4),
            (96, 16),
            (192, 64),
            (2048, 8),
            (2056, 8),
            (256, 128),
        ]
        .map(|(size, align)| Layout::from_size_align(size, align).unwrap());
        let mut kept = Vec::new();
        for round in 0..6 {
            let made = (0..10_000).map(|n| {
                (
                    n,
                    Filled::new(layouts[n % layouts.len()], (n + round) as u8),
                )
            });
            let (keep, free): (Vec<_>, Vec<_>) = made.partition(|(n, _)| n % 97 == round);
            kept.push(keep);
            std::thread::spawn(move || drop(free)).join().unwrap();
            release_reserve();
        }
    }
}
