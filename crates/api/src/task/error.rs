//! Why a task gave no output.

use std::any::Any;
use std::{error, fmt, io};

use filch_core::{TaskFailure, unwind};
use parking_lot::Mutex;

use super::Id;

/// A task was cancelled, or it panicked.
///
/// # Examples
///
/// ```
/// let error = filch::spawn(async { panic!("boom") }).join().unwrap_err();
/// assert!(error.is_panic());
/// assert_eq!(error.into_panic().downcast_ref(), Some(&"boom"));
/// ```
pub struct JoinError {
    id: Id,
    /// The lock is only there to make the error `Sync`.
    payload: Option<Mutex<Box<dyn Any + Send>>>,
}

impl JoinError {
    #[cold]
    pub(crate) fn new(id: Id, failure: TaskFailure) -> Self {
        let payload = match failure {
            TaskFailure::Cancelled => None,
            TaskFailure::Panicked(payload) => Some(Mutex::new(*payload)),
        };
        Self { id, payload }
    }

    /// Whether the task was aborted, or dropped by its runtime's shutdown.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    /// use filch::runtime::Runtime;
    ///
    /// let runtime = Runtime::new()?;
    /// let unfinished = runtime.spawn(pending::<()>());
    /// drop(runtime);
    /// assert!(unfinished.join().unwrap_err().is_cancelled());
    /// # std::io::Result::Ok(())
    /// ```
    pub fn is_cancelled(&self) -> bool {
        self.payload.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.payload.is_some()
    }

    /// The panic's payload, to pass to [`resume_unwind`](std::panic::resume_unwind).
    ///
    /// # Panics
    ///
    /// If the task was cancelled.
    ///
    /// # Examples
    ///
    /// A task's panic is passed on to whoever waited for it:
    ///
    /// ```
    /// let outer = filch::spawn(async {
    ///     let error = filch::spawn(async { panic!("corrupt index") }).await.unwrap_err();
    ///     std::panic::resume_unwind(error.into_panic());
    /// });
    /// assert!(outer.join().unwrap_err().to_string().ends_with("corrupt index"));
    /// ```
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send + 'static> {
        self.try_into_panic()
            .expect("`into_panic` needs a task that panicked")
    }

    /// The panic's payload, or the error back if the task was cancelled.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::future::pending;
    ///
    /// let task = filch::spawn(pending::<()>());
    /// task.abort();
    /// let error = task.join().unwrap_err().try_into_panic().unwrap_err();
    /// assert!(error.is_cancelled());
    /// ```
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send + 'static>, JoinError> {
        match self.payload {
            Some(payload) => Ok(payload.into_inner()),
            None => Err(self),
        }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self
            .payload
            .as_ref()
            .map(|payload| unwind::message(&**payload.lock()).map(str::to_owned));
        match message {
            None => write!(f, "task {} was cancelled", self.id),
            Some(None) => write!(f, "task {} panicked", self.id),
            Some(Some(message)) => write!(f, "task {} panicked: {message}", self.id),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> io::Error {
        io::Error::other(error)
    }
}
