//! Takes the place of `stack` in a build without the feature `stacks`.

use filch_scheduler::ThreadStacks;

/// None is ever taken.
#[derive(Debug)]
pub(crate) enum Stack {}

impl Stack {
    pub(crate) fn text(&self) -> &str {
        match *self {}
    }

    pub(crate) fn summary(&self) -> &str {
        match *self {}
    }
}

pub(crate) const OF_THREADS: Option<ThreadStacks> = None;

#[cfg(unix)]
pub(crate) fn of_tasks(
    _: &filch_scheduler::Runtime,
    _: &filch_scheduler::Census,
    _: Option<std::time::Instant>,
) -> Vec<Option<std::sync::Arc<Stack>>> {
    Vec::new()
}
