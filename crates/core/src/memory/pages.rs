//! The pages that all threads share.
//!
//! A page is a [`Page`] header followed by blocks. It belongs to one shard, whose lock guards its header.
//! A thread has a shard of its own to begin with, but uses the others' gaps before it asks for a new page.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use parking_lot::Mutex;

use super::gaps::Gaps;
use super::{Class, FreeList, Origin, heap};

/// Hundreds of tasks for each taking of a lock, and for each system call with which glibc grows a heap.
pub(super) const PAGE_SIZE: usize = 32 * 1024;

/// The most that is kept in empty pages, so that a steady workload does not fault them in anew.
const MAX_RESERVE_BYTES: usize = 4 * 1024 * 1024;

const SHARD_COUNT: usize = u32::BITS as usize;
const GRANULES: usize = PAGE_SIZE / Class::GRANULE;
const BLOCK_AREA: std::ops::Range<usize> = size_of::<Page>().div_ceil(Class::GRANULE)..GRANULES;

/// A page with fewer free granules is not worth a search.
const WORTH_LISTING: usize = GRANULES / 8;

const PAGE_LAYOUT: Layout = match Layout::from_size_align(PAGE_SIZE, Class::GRANULE) {
    Ok(layout) => layout,
    Err(_) => panic!("the alignment is a power of two"),
};
const _: () = assert!(size_of::<Page>() > Class::MAX_SIZE);
const _: () = assert!(align_of::<Page>() <= Class::GRANULE && PAGE_SIZE <= 1 << u16::BITS);

struct Page {
    /// Never changes, so it is read without the lock.
    shard: usize,
    gaps: Gaps<{ GRANULES / 64 }>,
    /// Its place in its shard's `with_gaps`, while it is there.
    position: Option<usize>,
}

#[repr(align(128))]
struct Shard {
    with_gaps: Vec<NonNull<Page>>,
    /// Pages with no block in use.
    reserve: Vec<NonNull<Page>>,
}

// SAFETY: the pages are plain memory, owned by no thread.
unsafe impl Send for Shard {}

static SHARDS: [Mutex<Shard>; SHARD_COUNT] = [const {
    Mutex::new(Shard {
        with_gaps: Vec::new(),
        reserve: Vec::new(),
    })
}; SHARD_COUNT];

// Ordering: none for these four. They are hints and counts; the shards' locks publish the pages.

/// A bit for each shard that has a page to offer. Each changes under its shard's lock.
static STOCKED: AtomicU32 = AtomicU32::new(0);
static RESERVED_PAGES: AtomicUsize = AtomicUsize::new(0);
/// The pages made since the reserve was last released. It holds no more than that, because handles may be
/// dropped long after their runtime has gone quiet, when nothing would release it again.
static NEW_PAGES: AtomicUsize = AtomicUsize::new(0);
static NEXT_SHARD: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_SHARD: usize = NEXT_SHARD.fetch_add(1, Relaxed) % SHARD_COUNT;
}

/// From one to `most` free blocks of one page.
pub(super) fn take(class: Class, most: usize) -> FreeList {
    let own = OWN_SHARD.with(|own| *own);
    loop {
        let stocked = STOCKED.load(Relaxed).rotate_right(own as u32);
        let index = (own + stocked.trailing_zeros() as usize) % SHARD_COUNT;
        let new_page = (stocked == 0).then(|| new_page(index));
        let mut shard = SHARDS[index].lock();
        if let Some(page) = new_page {
            // SAFETY: it was made for this shard, and is in no list.
            unsafe { shard.list(page) };
        }
        let blocks = shard.take(class, most);
        shard.publish_stock(index);
        if blocks.len > 0 {
            return blocks;
        }
    }
}

/// Returns each block to its page. The list must be of this class.
#[cold]
pub(super) fn give_back(class: Class, mut list: FreeList) {
    let mut surplus = Vec::new();
    let mut next = pop_run(class, &mut list);
    while let Some(Run { shard: index, .. }) = next {
        let mut shard = SHARDS[index].lock();
        while let Some(run) = next.take_if(|run| run.shard == index) {
            // SAFETY: the page is this shard's, and the list owned the blocks.
            surplus.extend(unsafe { shard.free(run.page, run.granules) });
            next = pop_run(class, &mut list);
        }
        shard.publish_stock(index);
    }
    // SAFETY: these are empty and in no list.
    unsafe { free_pages(surplus) };
}

/// Free blocks that lie end to end.
struct Run {
    shard: usize,
    page: NonNull<Page>,
    granules: std::ops::Range<usize>,
}

/// Takes the first block of `list`, and those after it for as long as they are its neighbours. Tasks mostly
/// end in the order in which they were made.
#[inline]
fn pop_run(class: Class, list: &mut FreeList) -> Option<Run> {
    let (block, Origin(offset)) = list.pop()?;
    // SAFETY: a block's pointer came from its page's, and a page lasts as long as a block of it is out.
    let (page, shard) = unsafe {
        let page = block.sub(offset.into()).cast::<Page>();
        (page, (*page.as_ptr()).shard)
    };
    let (mut start, mut end) = (usize::from(offset), usize::from(offset) + class.size());
    // A header, larger than any block, lies before each page's blocks, so a neighbour is never in another page.
    while let Some(next) = list
        .first
        .map(|next| next.addr().get().wrapping_sub(page.addr().get()))
    {
        match next {
            _ if next == end => end += class.size(),
            _ if next.wrapping_add(class.size()) == start => start = next,
            _ => break,
        }
        list.pop();
    }
    let granules = start / Class::GRANULE..end / Class::GRANULE;
    Some(Run {
        shard,
        page,
        granules,
    })
}

/// Returns the empty pages to the global allocator. For when a runtime goes quiet or ends.
pub fn release_reserve() {
    NEW_PAGES.store(0, Relaxed);
    let stocked = STOCKED.load(Relaxed);
    for index in (0..SHARD_COUNT).filter(|index| stocked & 1 << index != 0) {
        let mut shard = SHARDS[index].lock();
        let reserve = std::mem::take(&mut shard.reserve);
        shard.publish_stock(index);
        drop(shard);
        RESERVED_PAGES.fetch_sub(reserve.len(), Relaxed);
        // SAFETY: these are empty, and now in no list.
        unsafe { free_pages(reserve) };
    }
}

// These methods reach headers field by field: a `&mut Page` would cover `shard`, which others are reading.
impl Shard {
    /// Blocks from the first page that has any. A page whose gaps are too small is passed over until
    /// more of it is freed.
    fn take(&mut self, class: Class, most: usize) -> FreeList {
        let mut blocks = FreeList::EMPTY;
        while blocks.len == 0 {
            if self.with_gaps.is_empty() {
                let Some(page) = self.reserve.pop() else {
                    break;
                };
                RESERVED_PAGES.fetch_sub(1, Relaxed);
                // SAFETY: it is ours, and now in no list.
                unsafe { self.list(page) };
            }
            let page = self.with_gaps[self.with_gaps.len() - 1];
            // SAFETY: the page is ours, so we hold the lock of its header.
            let gaps = unsafe { &mut (*page.as_ptr()).gaps };
            let mut from = 0;
            while blocks.len < most
                && let Some(taken) = gaps.take(from, class.0, most - blocks.len)
            {
                from = taken.end;
                for granule in taken.step_by(class.0).rev() {
                    let offset = granule * Class::GRANULE;
                    // SAFETY: the block was free, and `Gaps` holds only granules of the block area.
                    unsafe { blocks.push(page.cast().add(offset), Origin(offset as u16)) };
                }
            }
            if blocks.len < most {
                // SAFETY: it is ours.
                unsafe { self.unlist(page) };
            }
        }
        blocks
    }

    /// Frees neighbouring blocks. Returns its page if that is now empty, and the reserve has no room for it.
    ///
    /// # Safety
    ///
    /// The page must be this shard's, and `granules` blocks of it that are not used again.
    #[inline]
    unsafe fn free(
        &mut self,
        page: NonNull<Page>,
        granules: std::ops::Range<usize>,
    ) -> Option<NonNull<Page>> {
        // SAFETY: the page is ours, so we hold the lock of its header.
        unsafe {
            let gaps = &mut (*page.as_ptr()).gaps;
            gaps.insert(granules);
            let free = gaps.len();
            if free < BLOCK_AREA.len() {
                if free >= WORTH_LISTING && (*page.as_ptr()).position.is_none() {
                    self.list(page);
                }
                return None;
            }
            self.unlist(page);
        }
        let room = NEW_PAGES.load(Relaxed).min(MAX_RESERVE_BYTES / PAGE_SIZE);
        if RESERVED_PAGES.load(Relaxed) >= room {
            return Some(page);
        }
        RESERVED_PAGES.fetch_add(1, Relaxed);
        self.reserve.push(page);
        None
    }

    /// # Safety
    ///
    /// The page must be this shard's, and in no list.
    unsafe fn list(&mut self, page: NonNull<Page>) {
        // SAFETY: we hold the lock of its header.
        unsafe { (*page.as_ptr()).position = Some(self.with_gaps.len()) };
        self.with_gaps.push(page);
    }

    /// # Safety
    ///
    /// The page must be this shard's.
    unsafe fn unlist(&mut self, page: NonNull<Page>) {
        // SAFETY: we hold the lock of its header, and of that of the page that takes its position.
        unsafe {
            if let Some(position) = (*page.as_ptr()).position.take() {
                self.with_gaps.swap_remove(position);
                if let Some(moved) = self.with_gaps.get(position) {
                    (*moved.as_ptr()).position = Some(position);
                }
            }
        }
        if self.with_gaps.capacity() > 4 * self.with_gaps.len().max(64) {
            self.with_gaps.shrink_to(2 * self.with_gaps.len());
        }
    }

    fn publish_stock(&self, index: usize) {
        let is_stocked = !(self.with_gaps.is_empty() && self.reserve.is_empty());
        if is_stocked != (STOCKED.load(Relaxed) & 1 << index != 0) {
            STOCKED.fetch_xor(1 << index, Relaxed);
        }
    }
}

fn new_page(shard: usize) -> NonNull<Page> {
    NEW_PAGES.fetch_add(1, Relaxed);
    let mut gaps = Gaps::NONE;
    gaps.insert(BLOCK_AREA);
    let page = heap::allocate(PAGE_LAYOUT).cast();
    // SAFETY: the allocation is new, and fits a header.
    unsafe {
        page.write(Page {
            shard,
            gaps,
            position: None,
        })
    };
    page
}

/// # Safety
///
/// Nothing may refer to these pages or their blocks.
unsafe fn free_pages(pages: Vec<NonNull<Page>>) {
    for page in pages {
        // SAFETY: `new_page` allocated it with this layout.
        unsafe { heap::deallocate(page.cast(), PAGE_LAYOUT) };
    }
}
