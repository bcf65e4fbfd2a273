//! The tasks of a set, in the order in which they were added, in memory that follows their number.

/// Room for this many items is kept however few there are, so that a set in steady use does not allocate.
const KEPT_ROOM: usize = 1024;

/// The gaps that removals leave are closed once they outnumber the items by this many.
const SPARE_GAPS: usize = 8;

/// The capacity to shrink to, for a collection that has come to use little of its own.
pub(super) fn reduced_capacity(len: usize, capacity: usize) -> Option<usize> {
    (capacity > KEPT_ROOM && len < capacity / 4).then(|| KEPT_ROOM.max(len * 2))
}

pub(super) struct Members<T> {
    /// In order of their keys, which are never used twice.
    entries: Vec<(u64, Option<T>)>,
    len: usize,
    next_key: u64,
}

impl<T> Members<T> {
    pub(super) fn new() -> Self {
        Self {
            entries: Vec::new(),
            len: 0,
            next_key: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().filter_map(|(_, item)| item.as_ref())
    }

    /// The oldest item, unless it would take long to find.
    pub(super) fn oldest_nearby(&self) -> Option<&T> {
        let mut nearby = self.entries.iter().take(2 * SPARE_GAPS);
        nearby.find_map(|(_, item)| item.as_ref())
    }

    /// Adds `item`, and returns its key and its new place.
    pub(super) fn push(&mut self, item: T) -> (u64, &mut T) {
        let (key, index) = (self.next_key, self.entries.len());
        self.next_key += 1;
        self.len += 1;
        self.entries.push((key, None));
        (key, self.entries[index].1.insert(item))
    }

    pub(super) fn remove(&mut self, key: u64) -> Option<T> {
        // Unless a gap behind it has been closed, its age says where it is.
        let age = usize::try_from(self.next_key - key).ok();
        let guess = age.and_then(|age| self.entries.len().checked_sub(age));
        let index = match guess {
            Some(index) if self.entries[index].0 == key => index,
            _ => self.entries.binary_search_by_key(&key, |it| it.0).ok()?,
        };
        let item = self.entries[index].1.take()?;
        self.len -= 1;
        if self.entries.len() >= 2 * self.len + SPARE_GAPS {
            self.entries.retain(|(_, item)| item.is_some());
            if let Some(capacity) = reduced_capacity(self.len, self.entries.capacity()) {
                self.entries.shrink_to(capacity);
            }
        }
        Some(item)
    }
}
