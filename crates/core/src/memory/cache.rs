//! Each thread's free blocks.

use std::cell::Cell;
use std::ptr::NonNull;

use super::{Class, FreeList, Origin, pages};

/// The most that a thread keeps of one class. Two pages, so that a refill is far from the cap.
const MAX_BYTES_PER_CLASS: usize = 2 * pages::PAGE_SIZE;

/// Each freed block may be all that keeps a page. This many are worth a flush before a sleep.
const FREES_WORTH_A_FLUSH: usize = 32;

struct Cache {
    lists: [Cell<FreeList>; Class::COUNT],
    frees_since_flush: Cell<usize>,
}

thread_local! {
    /// Gone by the time that some other thread-locals' destructors run, and those may use tasks.
    static CACHE: Cache = const {
        Cache {
            lists: [const { Cell::new(FreeList::EMPTY) }; Class::COUNT],
            frees_since_flush: Cell::new(0),
        }
    };
}

#[inline]
pub(super) fn pop(class: Class) -> (NonNull<u8>, Origin) {
    let cached = CACHE.try_with(|cache| {
        let mut list = cache.take(class);
        let block = list.pop();
        cache.lists[class.0].set(list);
        block
    });
    cached.ok().flatten().unwrap_or_else(|| refill(class))
}

#[cold]
fn refill(class: Class) -> (NonNull<u8>, Origin) {
    let mut list = pages::take(class);
    let block = list.pop().expect("a refill is never empty");
    let _ = CACHE.try_with(|cache| list = cache.lists[class.0].replace(list.take()));
    pages::give_back(class, list);
    block
}

/// # Safety
///
/// As for [`FreeList::push`].
#[inline]
pub(super) unsafe fn push(class: Class, block: NonNull<u8>, origin: Origin) {
    let cached = CACHE.try_with(|cache| {
        cache.frees_since_flush.update(|frees| frees + 1);
        let mut list = cache.take(class);
        // SAFETY: promised by the caller.
        unsafe { list.push(block, origin) };
        if list.len * class.size() > MAX_BYTES_PER_CLASS {
            pages::give_back(class, list);
        } else {
            cache.lists[class.0].set(list);
        }
    });
    if cached.is_err() {
        // SAFETY: promised by the caller, and the closure above did not run.
        unsafe { give_back_one(class, block, origin) };
    }
}

/// # Safety
///
/// As for [`FreeList::push`].
#[cold]
unsafe fn give_back_one(class: Class, block: NonNull<u8>, origin: Origin) {
    let mut list = FreeList::EMPTY;
    // SAFETY: promised by the caller.
    unsafe { list.push(block, origin) };
    pages::give_back(class, list);
}

/// Gives up this thread's free blocks if it has freed many. For a thread that may stay idle.
pub fn trim_thread_cache() {
    let _ = CACHE.try_with(|cache| {
        if cache.frees_since_flush.get() >= FREES_WORTH_A_FLUSH {
            cache.flush();
        }
    });
}

impl Cache {
    #[inline]
    fn take(&self, class: Class) -> FreeList {
        self.lists[class.0].replace(FreeList::EMPTY)
    }

    fn flush(&self) {
        self.frees_since_flush.set(0);
        for class in (0..Class::COUNT).map(Class) {
            let list = self.take(class);
            if list.len > 0 {
                pages::give_back(class, list);
            }
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.flush();
    }
}
