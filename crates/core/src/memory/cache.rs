//! The free blocks of a thread that is running a runtime.

use std::cell::Cell;
use std::ptr::NonNull;

use super::{Class, FreeList, Origin, pages};

/// The most that a thread keeps of one class. Two pages, so that a refill is far from the cap.
const MAX_BYTES_PER_CLASS: usize = 2 * pages::PAGE_SIZE;

struct Cache {
    lists: [Cell<FreeList>; Class::COUNT],
    /// The most bytes that a list may hold: zero while the cache is off.
    limit: Cell<usize>,
    frees_since_flush: Cell<usize>,
    /// Since the last flush. With no refill and no free, the lists are empty.
    was_refilled: Cell<bool>,
}

thread_local! {
    /// It has no destructor, so it is there for those of other thread-locals too.
    static CACHE: Cache = const {
        Cache {
            lists: [const { Cell::new(FreeList::EMPTY) }; Class::COUNT],
            limit: Cell::new(0),
            frees_since_flush: Cell::new(0),
            was_refilled: Cell::new(false),
        }
    };
}

/// Lets this thread keep free blocks until the guard is dropped, which gives them up.
#[must_use]
pub fn enable_thread_cache() -> impl Drop {
    let outer = CACHE.with(|cache| cache.limit.replace(MAX_BYTES_PER_CLASS));
    scopeguard::guard((), move |()| {
        CACHE.with(|cache| cache.limit.set(outer));
        flush_thread_cache();
    })
}

/// Gives up this thread's free blocks, each of which may be all that keeps a page.
pub fn flush_thread_cache() {
    CACHE.with(|cache| {
        if cache.frees_since_flush.take() == 0 && !cache.was_refilled.get() {
            return;
        }
        cache.was_refilled.set(false);
        for class in (0..Class::COUNT).map(Class) {
            let list = cache.take(class);
            if list.len > 0 {
                pages::give_back(class, list);
            }
        }
    });
}

/// How many small tasks this thread has freed since its cache was flushed.
pub fn frees_since_flush() -> usize {
    CACHE.with(|cache| cache.frees_since_flush.get())
}

#[inline]
pub(super) fn pop(class: Class) -> (NonNull<u8>, Origin) {
    let cached = CACHE.with(|cache| {
        let mut list = cache.take(class);
        let block = list.pop();
        cache.lists[class.0].set(list);
        block
    });
    cached.unwrap_or_else(|| refill(class))
}

#[cold]
fn refill(class: Class) -> (NonNull<u8>, Origin) {
    CACHE.with(|cache| {
        cache.was_refilled.set(true);
        let mut list = pages::take(class, 1 + cache.limit.get() / class.size());
        let block = list.pop().expect("a refill is never empty");
        cache.lists[class.0].set(list);
        block
    })
}

/// # Safety
///
/// As for [`FreeList::push`].
#[inline]
pub(super) unsafe fn push(class: Class, block: NonNull<u8>, origin: Origin) {
    CACHE.with(|cache| {
        cache
            .frees_since_flush
            .update(|frees| frees.saturating_add(1));
        let mut list = cache.take(class);
        // SAFETY: promised by the caller.
        unsafe { list.push(block, origin) };
        if list.len * class.size() > cache.limit.get() {
            pages::give_back(class, list);
        } else {
            cache.lists[class.0].set(list);
        }
    });
}

impl Cache {
    #[inline]
    fn take(&self, class: Class) -> FreeList {
        self.lists[class.0].replace(FreeList::EMPTY)
    }
}
