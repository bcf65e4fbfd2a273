//! What a task says about itself.

use std::borrow::Cow;
use std::panic::Location;
use std::sync::Arc;

use crate::Id;

/// A task's metadata, fixed at its spawn.
#[derive(Clone, Debug)]
pub struct Meta {
    /// Its number.
    pub id: Id,
    /// The source line that spawned it.
    pub location: &'static Location<'static>,
    /// Present only if it has a name or a priority, so that plain tasks pay one word for both.
    pub label: Option<Arc<Label>>,
}

/// The optional part of [`Meta`].
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// The name that its spawner gave it.
    pub name: Option<Cow<'static, str>>,
    /// Its scheduling class.
    pub priority: Priority,
}

/// A scheduling class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    /// Runs first.
    High,
    /// The default.
    #[default]
    Normal,
    /// Runs last.
    Low,
}

impl Meta {
    /// Metadata for a new task that the caller spawns.
    #[inline]
    #[track_caller]
    pub fn new(label: Option<Arc<Label>>) -> Self {
        Self {
            id: Id::next(),
            location: Location::caller(),
            label,
        }
    }

    /// The task's scheduling class.
    #[inline]
    pub fn priority(&self) -> Priority {
        self.label
            .as_ref()
            .map_or(Priority::Normal, |label| label.priority)
    }
}
