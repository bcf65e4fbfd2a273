//! Each thread's free blocks.
//!
//! The cache has no destructor, so that using it takes no check of whether it is still there. A
//! [`Janitor`] empties it as the thread ends, and it has room only while one is on duty.

use std::cell::Cell;
use std::ptr::NonNull;

use super::{Class, FreeList, Origin, pages};

/// The most that a thread keeps of one class. Two pages, so that a refill is far from the cap.
const MAX_BYTES_PER_CLASS: usize = 2 * pages::PAGE_SIZE;

/// Each freed block may be all that keeps a page. This many are worth a flush before a sleep.
const FREES_WORTH_A_FLUSH: usize = 32;

struct Cache {
    lists: [Cell<FreeList>; Class::COUNT],
    /// The most bytes in a list.
    room: Cell<usize>,
    frees_since_flush: Cell<usize>,
}

struct Janitor;

thread_local! {
    static CACHE: Cache = const {
        Cache {
            lists: [const { Cell::new(FreeList::EMPTY) }; Class::COUNT],
            room: Cell::new(0),
            frees_since_flush: Cell::new(0),
        }
    };
    static JANITOR: Janitor = const { Janitor };
}

#[inline]
pub(super) fn pop(class: Class) -> (NonNull<u8>, Origin) {
    let cached = CACHE.with(|cache| {
        let mut list = cache.lists[class.0].replace(FreeList::EMPTY);
        let block = list.pop();
        cache.lists[class.0].set(list);
        block
    });
    cached.unwrap_or_else(|| refill(class))
}

#[cold]
fn refill(class: Class) -> (NonNull<u8>, Origin) {
    let mut list = pages::take(class);
    let block = list.pop().expect("a refill is never empty");
    if call_janitor() {
        list = CACHE.with(|cache| cache.lists[class.0].replace(list));
    }
    pages::give_back(class, list);
    block
}

/// # Safety
///
/// As for [`FreeList::push`].
#[inline]
pub(super) unsafe fn push(class: Class, block: NonNull<u8>, origin: Origin) {
    let is_overfull = CACHE.with(|cache| {
        cache.frees_since_flush.update(|frees| frees + 1);
        let mut list = cache.lists[class.0].replace(FreeList::EMPTY);
        // SAFETY: promised by the caller.
        unsafe { list.push(block, origin) };
        let bytes = list.len * class.size();
        cache.lists[class.0].set(list);
        bytes > cache.room.get()
    });
    if is_overfull {
        spill(class);
    }
}

#[cold]
fn spill(class: Class) {
    call_janitor();
    CACHE.with(|cache| cache.flush_class(class));
}

/// Gives up this thread's free blocks if it has freed many. For a thread that may stay idle.
pub fn trim_thread_cache() {
    CACHE.with(|cache| {
        if cache.frees_since_flush.get() >= FREES_WORTH_A_FLUSH {
            cache.flush();
        }
    });
}

/// Gives the cache its room. False if the janitor has gone: another thread-local's destructor is calling.
fn call_janitor() -> bool {
    let open = |_: &Janitor| CACHE.with(|cache| cache.room.set(MAX_BYTES_PER_CLASS));
    JANITOR.try_with(open).is_ok()
}

impl Cache {
    fn flush(&self) {
        self.frees_since_flush.set(0);
        (0..Class::COUNT).for_each(|class| self.flush_class(Class(class)));
    }

    #[inline]
    fn flush_class(&self, class: Class) {
        let list = self.lists[class.0].replace(FreeList::EMPTY);
        if list.len > 0 {
            pages::give_back(class, list);
        }
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        CACHE.with(|cache| {
            cache.room.set(0);
            cache.flush();
        });
    }
}

#[cfg(all(test, not(any(filch_loom, filch_sanitize))))]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Uses a block as its thread ends, and reports how many the cache then holds.
    struct LastUser(mpsc::Sender<usize>);

    impl Drop for LastUser {
        fn drop(&mut self) {
            let janitor_has_gone = JANITOR.try_with(|_| ()).is_err();
            let kept = use_a_block();
            if janitor_has_gone {
                self.0.send(kept).unwrap();
            }
        }
    }

    fn use_a_block() -> usize {
        let class = Class(16);
        let (block, origin) = pop(class);
        // SAFETY: it has just come from there.
        unsafe { push(class, block, origin) };
        CACHE.with(|cache| {
            let list = cache.lists[class.0].replace(FreeList::EMPTY);
            let len = list.len;
            cache.lists[class.0].set(list);
            len
        })
    }

    #[test]
    fn nothing_stays_in_the_cache_once_the_janitor_has_gone() {
        thread_local! {
            static BEFORE: Cell<Option<LastUser>> = const { Cell::new(None) };
            static AFTER: Cell<Option<LastUser>> = const { Cell::new(None) };
        }
        let (report, reports) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            // In whichever order destructors run, one of these outlives the janitor.
            BEFORE.set(Some(LastUser(report.clone())));
            assert!(use_a_block() > 0);
            AFTER.set(Some(LastUser(report)));
        });
        thread.join().unwrap();
        assert_eq!(Vec::from_iter(reports), [0]);
    }
}
