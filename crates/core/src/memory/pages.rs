//! The pages that all threads share.
//!
//! A page is a [`Page`] header followed by blocks. With none of its blocks here it is in no list;
//! with some it is in `partial`; with all it is in `reserve`, or freed. One lock guards every header.

use std::alloc::Layout;
use std::ptr::NonNull;

use parking_lot::Mutex;

use super::{Class, FreeList, Origin, allocate_globally, dealloc};

/// Large enough that the lock is taken once in hundreds of spawns.
pub(super) const PAGE_SIZE: usize = 32 * 1024;

/// The most that is kept in empty pages, so that a steady workload does not fault them in anew.
const MAX_RESERVE_BYTES: usize = 4 * 1024 * 1024;

const FIRST_BLOCK: usize = Class::MAX_ALIGN;
const PAGE_LAYOUT: Layout = match Layout::from_size_align(PAGE_SIZE, Class::MAX_ALIGN) {
    Ok(layout) => layout,
    Err(_) => panic!("the alignment is a power of two"),
};
const _: () = assert!(size_of::<Page>() <= FIRST_BLOCK && PAGE_SIZE <= 1 << u16::BITS);

struct Page {
    free: FreeList,
    /// Where it is in `partial`, while it is there.
    position: usize,
}

struct Pages {
    partial: [Vec<NonNull<Page>>; Class::COUNT],
    reserve: Vec<NonNull<Page>>,
    /// False from a release of the reserve until pages are in demand again.
    keeps_reserve: bool,
}

// SAFETY: the pages are plain memory, owned by no thread.
unsafe impl Send for Pages {}

static PAGES: Mutex<Pages> = Mutex::new(Pages {
    partial: [const { Vec::new() }; Class::COUNT],
    reserve: Vec::new(),
    keeps_reserve: false,
});

/// The free blocks of one page: at least one.
pub(super) fn take(class: Class) -> FreeList {
    let mut pages = PAGES.lock();
    if let Some(page) = pages.partial[class.0].pop() {
        // SAFETY: the page is in use, and we hold the lock.
        return unsafe { (*page.as_ptr()).free.take() };
    }
    pages.keeps_reserve = true;
    let reserved = pages.reserve.pop();
    drop(pages);

    let page = reserved.unwrap_or_else(|| allocate_globally(PAGE_LAYOUT).cast());
    let mut list = FreeList::EMPTY;
    // SAFETY: nobody else knows the page, and `capacity` keeps every block inside it.
    unsafe {
        page.write(Page {
            free: FreeList::EMPTY,
            position: 0,
        });
        for offset in (0..capacity(class))
            .rev()
            .map(|index| FIRST_BLOCK + index * class.size())
        {
            list.push(page.cast().add(offset), Origin(offset as u16));
        }
    }
    list
}

/// Returns each block to its page. The list must be of this class.
#[cold]
pub(super) fn give_back(class: Class, mut list: FreeList) {
    if list.len == 0 {
        return;
    }
    let capacity = capacity(class);
    let mut surplus = Vec::new();
    let mut pages = PAGES.lock();
    let Pages {
        partial,
        reserve,
        keeps_reserve,
    } = &mut *pages;
    let partial = &mut partial[class.0];
    while let Some((block, origin)) = list.pop() {
        // SAFETY: the block's pointer came from its page's, which is in use as long as the block is
        // out. We hold the lock, for this header and for that of the page that takes its position.
        unsafe {
            let page = block.sub(origin.0.into()).cast::<Page>();
            let header = page.as_ptr();
            (*header).free.push(block, origin);
            if (*header).free.len == 1 {
                (*header).position = partial.len();
                partial.push(page);
            }
            if (*header).free.len == capacity {
                let position = (*header).position;
                partial.swap_remove(position);
                if let Some(moved) = partial.get(position) {
                    (*moved.as_ptr()).position = position;
                }
                if *keeps_reserve && reserve.len() * PAGE_SIZE < MAX_RESERVE_BYTES {
                    reserve.push(page);
                } else {
                    surplus.push(page);
                }
            }
        }
    }
    drop(pages);
    // SAFETY: these are empty and in no list.
    unsafe { free(surplus) };
}

/// Returns the empty pages to the global allocator. For when a runtime goes quiet or ends.
pub fn release_reserve() {
    let mut pages = PAGES.lock();
    // Handles may be dropped long after their runtime has gone quiet.
    pages.keeps_reserve = false;
    let reserve = std::mem::take(&mut pages.reserve);
    drop(pages);
    // SAFETY: these are empty, and now in no list.
    unsafe { free(reserve) };
}

/// # Safety
///
/// Nothing may refer to these pages or their blocks.
unsafe fn free(pages: Vec<NonNull<Page>>) {
    for page in pages {
        // SAFETY: `take` allocated it with this layout.
        unsafe { dealloc(page.as_ptr().cast(), PAGE_LAYOUT) };
    }
}

fn capacity(class: Class) -> usize {
    (PAGE_SIZE - FIRST_BLOCK) / class.size()
}
