//! Task ids.

use std::fmt;

/// Identifies a task. No two tasks of a process share one, except that each simulation counts afresh.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) filch_core::Id);

/// The id of the task or blocking job that is calling.
///
/// # Panics
///
/// Outside one. The future given to `block_on` is not a task.
///
/// # Examples
///
/// ```
/// let task = filch::spawn(async { filch::task::id() });
/// assert_eq!(task.id(), task.join()?);
/// # Ok::<(), filch::task::JoinError>(())
/// ```
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` must be called inside a task")
}

/// The id of the task or blocking job that is calling, if any.
///
/// # Examples
///
/// ```
/// assert_eq!(filch::task::try_id(), None);
/// ```
pub fn try_id() -> Option<Id> {
    filch_core::current::id().map(Id)
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}
