//! What a task says about itself.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::Id;

/// A task's metadata, fixed at its spawn: its id, the source line that spawned it, and maybe a label.
pub struct Meta {
    /// Its number.
    pub id: Id,
    /// A `&'static Location` or, with [`LABELLED`] set, an `Arc<Labelled>`. So a task pays one word for
    /// the two, and one test to find that it has no priority.
    details: NonNull<()>,
}

const LABELLED: usize = 1;
const _: () = assert!(align_of::<Location<'_>>() > LABELLED && align_of::<Labelled>() > LABELLED);

// SAFETY: it holds one of two types, and both are `Send` and `Sync`.
unsafe impl Send for Meta {}
// SAFETY: as for `Send`.
unsafe impl Sync for Meta {}

struct Labelled {
    location: &'static Location<'static>,
    label: Label,
}

/// The optional part of [`Meta`].
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// The name that its spawner gave it.
    pub name: Option<Cow<'static, str>>,
    /// Its scheduling class.
    pub priority: Priority,
}

/// Which ready tasks a pool runs first.
///
/// A task keeps its priority for life, and does not pass it on to those that it spawns. No poll is
/// interrupted, so a High task may wait for one poll of a lower class. And so that nothing starves, a
/// class that has been passed over for some time then runs for a sixteenth of that time: its share is
/// about 6%.
///
/// High and Low tasks are queued for the whole pool, not per worker, which makes waking them dearer:
/// leave the bulk of the tasks Normal. A `LocalRuntime` and a simulation ignore priorities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For tasks whose delay matters most.
    High,
    /// The default.
    #[default]
    Normal,
    /// For work that should use what the others leave.
    Low,
}

impl Meta {
    /// Metadata for a new task that the caller spawns.
    #[inline]
    #[track_caller]
    pub fn plain() -> Self {
        Self::unlabelled(crate::id::next(), Location::caller())
    }

    /// The same with a label.
    #[track_caller]
    pub fn with_label(label: Label) -> Self {
        let (id, location) = (crate::id::next(), Location::caller());
        let labelled = Arc::into_raw(Arc::new(Labelled { location, label }));
        let labelled = NonNull::new(labelled.cast_mut()).expect("an Arc is not null");
        let details = labelled.cast().map_addr(|address| address | LABELLED);
        Self { id, details }
    }

    /// Metadata with this id and spawn line, and no label.
    #[inline]
    pub fn unlabelled(id: Id, location: &'static Location<'static>) -> Self {
        let details = NonNull::from(location).cast();
        Self { id, details }
    }

    /// The source line that spawned the task.
    #[inline]
    pub fn location(&self) -> &'static Location<'static> {
        match self.labelled() {
            // SAFETY: we own a count of the `Arc`.
            Some(labelled) => unsafe { (*labelled).location },
            // SAFETY: without the tag, it is a `&'static Location`.
            None => unsafe { self.details.cast().as_ref() },
        }
    }

    /// Present only if the task has a name or a priority.
    #[inline]
    pub fn label(&self) -> Option<&Label> {
        // SAFETY: we own a count of the `Arc`.
        self.labelled()
            .map(|labelled| unsafe { &(*labelled).label })
    }

    /// The task's scheduling class.
    #[inline]
    pub fn priority(&self) -> Priority {
        self.label()
            .map_or(Priority::Normal, |label| label.priority)
    }

    /// The pointer that `Arc::into_raw` gave, if there is one.
    #[inline]
    fn labelled(&self) -> Option<*const Labelled> {
        let details = self.details.as_ptr().cast_const();
        (details.addr() & LABELLED != 0).then(|| details.wrapping_byte_sub(LABELLED).cast())
    }
}

impl Clone for Meta {
    fn clone(&self) -> Self {
        if let Some(labelled) = self.labelled() {
            // SAFETY: we own a count of the `Arc`; the clone will own the new one.
            unsafe { Arc::increment_strong_count(labelled) };
        }
        Self { ..*self }
    }
}

impl Drop for Meta {
    #[inline]
    fn drop(&mut self) {
        if let Some(labelled) = self.labelled() {
            // SAFETY: we own a count of the `Arc`, and this is its last use.
            drop(unsafe { Arc::from_raw(labelled) });
        }
    }
}

impl fmt::Debug for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Meta")
            .field(&self.id)
            .field(self.location())
            .field(&self.label())
            .finish()
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_shared_by_clones_and_freed_with_the_last() {
        let (name, priority) = (Some(String::from("named").into()), Priority::Low);
        let (meta, line) = (Meta::with_label(Label { name, priority }), line!());
        let labelled = meta.labelled().unwrap();
        // SAFETY: `meta` owns a count, and this takes one more.
        let watcher = unsafe {
            Arc::increment_strong_count(labelled);
            Arc::from_raw(labelled)
        };
        let clone = meta.clone();
        drop(meta);
        assert_eq!(Arc::strong_count(&watcher), 2);
        assert_eq!(
            (clone.location().line(), clone.priority()),
            (line, priority)
        );
        assert_eq!(clone.label().unwrap().name.as_deref(), Some("named"));
        drop(clone);
        assert_eq!(Arc::strong_count(&watcher), 1);
    }
}
