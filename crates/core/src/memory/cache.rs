//! Each thread's free blocks.

use std::cell::RefCell;
use std::ptr::NonNull;

use super::{Class, FreeList, Origin, pages};

/// The most that a thread keeps of one class. Two pages, so that a refill is far from the cap.
const MAX_BYTES_PER_CLASS: usize = 2 * pages::PAGE_SIZE;

/// Each freed block may be all that keeps a page. This many are worth a flush before a sleep.
const FREES_WORTH_A_FLUSH: usize = 32;

struct Cache {
    lists: [FreeList; Class::COUNT],
    frees_since_trim: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = const {
        RefCell::new(Cache { lists: [FreeList::EMPTY; Class::COUNT], frees_since_trim: 0 })
    };
}

#[inline]
pub(super) fn pop(class: Class) -> (NonNull<u8>, Origin) {
    let cached = CACHE.try_with(|cache| cache.borrow_mut().lists[class.0].pop());
    cached.ok().flatten().unwrap_or_else(|| refill(class))
}

#[cold]
fn refill(class: Class) -> (NonNull<u8>, Origin) {
    let mut list = pages::take(class);
    let block = list.pop().expect("a refill is never empty");
    // The cache is gone if a thread-local's destructor is spawning.
    let _ =
        CACHE.try_with(|cache| std::mem::swap(&mut cache.borrow_mut().lists[class.0], &mut list));
    pages::give_back(class, list);
    block
}

/// # Safety
///
/// As for [`FreeList::push`].
#[inline]
pub(super) unsafe fn push(class: Class, block: NonNull<u8>, origin: Origin) {
    let cached = CACHE.try_with(|cache| {
        let cache = &mut *cache.borrow_mut();
        cache.frees_since_trim += 1;
        let list = &mut cache.lists[class.0];
        // SAFETY: promised by the caller.
        unsafe { list.push(block, origin) };
        if list.len * class.size() > MAX_BYTES_PER_CLASS {
            pages::give_back(class, list.take());
        }
    });
    if cached.is_err() {
        let mut list = FreeList::EMPTY;
        // SAFETY: promised by the caller, and the closure above did not run.
        unsafe { list.push(block, origin) };
        pages::give_back(class, list);
    }
}

/// Gives up this thread's free blocks if it has freed many. For a thread that may stay idle.
pub fn trim_thread_cache() {
    let _ = CACHE.try_with(|cache| {
        let mut cache = cache.borrow_mut();
        if cache.frees_since_trim >= FREES_WORTH_A_FLUSH {
            cache.flush();
        }
    });
}

impl Cache {
    fn flush(&mut self) {
        self.frees_since_trim = 0;
        for (class, list) in self
            .lists
            .iter_mut()
            .enumerate()
            .filter(|(_, list)| list.len > 0)
        {
            pages::give_back(Class(class), list.take());
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.flush();
    }
}
