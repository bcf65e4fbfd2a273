//! Memory for tasks.
//!
//! Small tasks are made and freed by the million, often on different threads, which general allocators
//! serve badly. So those of up to 256 bytes are cut from `pages`, and all others come
//! straight from the `heap`.
//!
//! - A page holds tasks of any sizes. A task that lives on keeps its page from the global allocator,
//!   but every gap around it serves later tasks, whatever their size.
//! - A thread that is running a runtime has a `cache` of free blocks, and touches nothing else in the
//!   common case. Other threads keep nothing, since nobody could take it back once they are idle.
//! - A page whose blocks have all come back goes to a capped reserve, or to the global allocator.
//!
//! Under a sanitizer, loom or Miri every task is an allocation of its own, so that nothing is hidden.

mod cache;
mod gaps;
mod heap;
mod pages;

use std::alloc::Layout;
use std::ptr::NonNull;

pub use cache::{enable_thread_cache, flush_thread_cache, frees_since_flush};
pub use pages::release_reserve;

/// A block's distance from the start of its page.
#[derive(Clone, Copy)]
pub(crate) struct Origin(u16);

impl Origin {
    /// What it takes to count the granules of a page.
    pub(crate) const BITS: u32 = (pages::PAGE_SIZE / Class::GRANULE).ilog2();

    #[inline]
    pub(crate) fn to_bits(self) -> u16 {
        self.0 / Class::GRANULE as u16
    }

    #[inline]
    pub(crate) fn from_bits(bits: u16) -> Self {
        Self(bits * Class::GRANULE as u16)
    }
}

/// The blocks of one size, which is counted in granules.
#[derive(Clone, Copy)]
struct Class(usize);

impl Class {
    /// The unit of a block's size and place, and so its alignment.
    const GRANULE: usize = 8;
    /// What pages keep after a burst is lost to larger allocations. Up to this size that is less than
    /// what each of Tokio's tasks takes beyond ours.
    const MAX_SIZE: usize = 256;
    const COUNT: usize = Self::MAX_SIZE / Self::GRANULE + 1;

    #[inline]
    fn size(self) -> usize {
        self.0 * Self::GRANULE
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
        let pooled = cfg!(not(any(filch_loom, filch_sanitize, miri)))
            && layout.size() >= size_of::<FreeBlock>()
            && layout.size() <= Class::MAX_SIZE
            && layout.align() <= Class::GRANULE;
        let class = Class(layout.size().div_ceil(Class::GRANULE));
        Self {
            layout,
            class: if pooled { Some(class) } else { None },
        }
    }

    #[inline]
    pub(crate) fn allocate(&self) -> (NonNull<u8>, Origin) {
        match self.class {
            Some(class) => cache::pop(class),
            None => (heap::allocate(self.layout), Origin(0)),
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
                None => heap::deallocate(block, self.layout),
            }
        }
    }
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
            (136, 8),
            (256, 8),
            (264, 8),
            (256, 128),
        ]
        .map(|(size, align)| Layout::from_size_align(size, align).unwrap());
        let mut kept = Vec::new();
        for round in 0..6 {
            let _cache = (round % 2 == 0).then(enable_thread_cache);
            let layout = |n: usize| layouts[n / (1 + round * round * 50) % layouts.len()];
            let made = (0..10_000).map(|n| (n, Filled::new(layout(n), (n + round) as u8)));
            let (keep, free): (Vec<_>, Vec<_>) = made.partition(|(n, _)| n % 97 == round);
            kept.push(keep);
            let freer = std::thread::spawn(move || {
                let _cache = (round % 3 == 0).then(enable_thread_cache);
                drop(free);
            });
            freer.join().unwrap();
            release_reserve();
        }
    }
}
