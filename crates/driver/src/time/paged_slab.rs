//! A slab in pages, so that a few long-lived entries do not hold on to the memory of a burst.

use std::mem;
use std::ops::{Index, IndexMut};

use slab::Slab;

/// 40 KiB of timers.
const PAGE_LEN: usize = 1024;

/// How many emptied pages are kept, so that a load that rises and falls does not allocate.
const MAX_SPARES: usize = 8;

pub(super) type Key = u32;

pub(super) struct PagedSlab<T> {
    /// An empty page, the first aside, owns no memory.
    pages: Vec<Slab<T>>,
    /// The indices of the pages that are not full. The last is filled first.
    with_room: Vec<usize>,
    spares: Vec<Slab<T>>,
}

impl<T> PagedSlab<T> {
    pub(super) fn new() -> Self {
        PagedSlab {
            pages: Vec::new(),
            with_room: Vec::new(),
            spares: Vec::new(),
        }
    }

    /// The key is never `Key::MAX`.
    #[inline]
    pub(super) fn insert(&mut self, value: T) -> Key {
        let index = match self.with_room.last() {
            Some(&index) => index,
            None => self.add_page(),
        };
        let page = &mut self.pages[index];
        if index != 0 && page.is_empty() {
            *page = (self.spares.pop()).unwrap_or_else(|| Slab::with_capacity(PAGE_LEN));
        }
        let offset = page.insert(value);
        if page.len() == PAGE_LEN {
            self.with_room.pop();
        }
        (index * PAGE_LEN + offset) as Key
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> T {
        let (index, offset) = split(key);
        let page = &mut self.pages[index];
        if page.len() == PAGE_LEN {
            self.with_room.push(index);
        }
        let value = page.remove(offset);
        if index != 0 && page.is_empty() {
            let mut emptied = mem::take(page);
            if self.spares.len() < MAX_SPARES {
                emptied.clear();
                self.spares.push(emptied);
            }
        }
        value
    }

    #[cold]
    fn add_page(&mut self) -> usize {
        let index = self.pages.len();
        assert!(index < Key::MAX as usize / PAGE_LEN, "too many timers");
        self.pages.push(Slab::new());
        self.with_room.push(index);
        index
    }
}

impl<T> Index<Key> for PagedSlab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: Key) -> &T {
        let (index, offset) = split(key);
        &self.pages[index][offset]
    }
}

impl<T> IndexMut<Key> for PagedSlab<T> {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut T {
        let (index, offset) = split(key);
        &mut self.pages[index][offset]
    }
}

#[inline]
fn split(key: Key) -> (usize, usize) {
    (key as usize / PAGE_LEN, key as usize % PAGE_LEN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_gives_its_memory_back_although_its_last_entry_lives_on() {
        let mut pages = PagedSlab::new();
        let keys: Vec<Key> = (0..100 * PAGE_LEN).map(|n| pages.insert(n)).collect();
        let (&last, rest) = keys.split_last().unwrap();
        for (n, &key) in rest.iter().enumerate() {
            assert_eq!(pages.remove(key), n);
        }
        let held = pages.pages.iter().chain(&pages.spares).map(Slab::capacity);
        assert!(held.sum::<usize>() <= (MAX_SPARES + 2) * PAGE_LEN);
        assert_eq!(pages[last], rest.len());
    }
}
