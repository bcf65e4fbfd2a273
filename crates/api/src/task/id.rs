//! Task ids.

pub use filch_core::Id;

/// The id of the task or blocking job that is calling.
///
/// # Panics
///
/// Outside a task or blocking job. The future given to `block_on` is neither.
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
    filch_core::current::id()
}
