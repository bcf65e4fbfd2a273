//! A list of tasks with stable keys, at one word an entry: half of what a general slab takes.

use std::ops::Range;
use std::ptr::{self, NonNull};

use crate::cell::{Header, TaskPtr};

#[derive(Default)]
pub(crate) struct TaskList {
    /// A task, or an odd number: twice the key of the next vacant entry, plus one.
    entries: Vec<*mut Header>,
    /// The length of `entries` if there is none.
    first_vacant: usize,
    len: usize,
}

// SAFETY: it holds only numbers and `TaskPtr`s, which are `Send`.
unsafe impl Send for TaskList {}

impl TaskList {
    #[inline]
    pub(crate) fn insert(&mut self, task: TaskPtr) -> usize {
        let key = self.first_vacant;
        self.first_vacant = match self.entries.get_mut(key) {
            Some(entry) => std::mem::replace(entry, task.0.as_ptr()).addr() / 2,
            None => {
                self.entries.push(task.0.as_ptr());
                key + 1
            }
        };
        self.len += 1;
        key
    }

    /// `key` must be in use.
    #[inline]
    pub(crate) fn remove(&mut self, key: usize) {
        self.entries[key] = ptr::without_provenance_mut(self.first_vacant * 2 + 1);
        self.first_vacant = key;
        self.len -= 1;
    }

    /// Closes the gaps and frees the spare room. Every task gets a new key: its place in [`iter`](Self::iter).
    pub(crate) fn compact(&mut self) {
        self.entries.retain(|&entry| task_in(entry).is_some());
        self.entries.shrink_to_fit();
        self.first_vacant = self.len;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = TaskPtr> {
        self.with_keys(0..self.end())
    }

    /// The tasks with these keys, which must be below [`end`](Self::end).
    pub(crate) fn with_keys(&self, keys: Range<usize>) -> impl Iterator<Item = TaskPtr> {
        self.entries[keys].iter().copied().filter_map(task_in)
    }

    /// One more than the highest key that may be in use.
    pub(crate) fn end(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.entries.capacity()
    }
}

fn task_in(entry: *mut Header) -> Option<TaskPtr> {
    NonNull::new(entry)
        .filter(|_| entry.addr().is_multiple_of(2))
        .map(TaskPtr)
}
