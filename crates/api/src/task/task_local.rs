//! Values that belong to a future rather than to a thread.
//!
//! The value lives in the future, and is swapped into a thread-local for the length of each poll.

use std::cell::RefCell;
use std::error::Error;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, mem, thread};

use pin_project_lite::pin_project;

/// Declares task-local values, each a static [`LocalKey`].
///
/// ```
/// filch::task_local! {
///     static REQUEST_ID: u64;
///     pub static USER: String;
/// }
///
/// filch::block_on(REQUEST_ID.scope(7, async {
///     filch::task::yield_now().await;
///     assert_eq!(REQUEST_ID.get(), 7);
/// }));
/// ```
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty);* $(;)?) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::task::LocalKey<$type> = {
            ::std::thread_local! {
                static __CURRENT: ::std::cell::RefCell<(::std::option::Option<$type>, usize)> =
                    const { ::std::cell::RefCell::new((::std::option::Option::None, 0)) };
            }
            $crate::task::LocalKey::__new(__CURRENT)
        };
    )*};
}

/// The key to a value declared with [`task_local!`](crate::task_local).
///
/// The value is set inside [`scope`](Self::scope) and [`sync_scope`](Self::sync_scope) only. Scopes
/// nest, and a task spawned inside one does not inherit it.
///
/// ```
/// filch::task_local!(static DEPTH: u32);
///
/// DEPTH.sync_scope(1, || {
///     DEPTH.sync_scope(2, || assert_eq!(DEPTH.get(), 2));
///     assert_eq!(DEPTH.get(), 1);
/// });
/// assert!(DEPTH.try_get().is_err());
/// ```
pub struct LocalKey<T: 'static> {
    /// The value, and what [`blocked_tasks`] was when it was set.
    current: thread::LocalKey<RefCell<(Option<T>, usize)>>,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn __new(current: thread::LocalKey<RefCell<(Option<T>, usize)>>) -> Self {
        Self { current }
    }

    /// Sets the value while `f` is polled, and while it is dropped.
    ///
    /// # Panics
    ///
    /// The future panics if it is polled inside [`with`](Self::with) on the same key.
    ///
    /// # Examples
    ///
    /// Two futures that take turns in one task each keep their own value:
    ///
    /// ```
    /// use filch::task::yield_now;
    ///
    /// # filch::block_on(async {
    /// filch::task_local!(static USER: &'static str);
    ///
    /// async fn greet() -> String {
    ///     yield_now().await;
    ///     format!("hello, {}", USER.get())
    /// }
    /// let greetings = filch::join!(USER.scope("ann", greet()), USER.scope("bo", greet()));
    /// assert_eq!(greetings, ("hello, ann".into(), "hello, bo".into()));
    /// # });
    /// ```
    pub fn scope<F: Future>(&'static self, value: T, f: F) -> TaskLocalFuture<T, F> {
        TaskLocalFuture {
            key: self,
            value: Some(value),
            future: Some(f),
            _pinned: PhantomPinned,
        }
    }

    /// Sets the value while `f` runs.
    ///
    /// # Panics
    ///
    /// Inside [`with`](Self::with) on the same key.
    #[track_caller]
    pub fn sync_scope<F: FnOnce() -> R, R>(&'static self, value: T, f: F) -> R {
        let mut value = Some(value);
        let _entered = self.enter(&mut value).expect(CANNOT_ENTER);
        f()
    }

    /// Calls `f` with the value.
    ///
    /// # Panics
    ///
    /// If the value is not set.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::cell::RefCell;
    ///
    /// filch::task_local!(static WARNINGS: RefCell<Vec<&'static str>>);
    ///
    /// let count = WARNINGS.sync_scope(RefCell::default(), || {
    ///     WARNINGS.with(|warnings| warnings.borrow_mut().push("slow query"));
    ///     WARNINGS.with(|warnings| warnings.borrow().len())
    /// });
    /// assert_eq!(count, 1);
    /// ```
    #[track_caller]
    pub fn with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> R {
        match self.try_with(f) {
            Ok(result) => result,
            Err(error) => panic!("{error}"),
        }
    }

    /// Calls `f` with the value, or fails if it is not set.
    pub fn try_with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> Result<R, AccessError> {
        let result = self.current.try_with(|current| {
            let (value, set_at) = &*current.borrow();
            let is_ours = !cfg!(feature = "sim") || *set_at == blocked_tasks();
            value.as_ref().filter(|_| is_ours).map(f)
        });
        result.ok().flatten().ok_or(AccessError(()))
    }

    /// Lends `value` to the thread until the guard is dropped.
    fn enter<'a>(&'static self, value: &'a mut Option<T>) -> Option<Entered<'a, T>> {
        let outer_set_at = self.swap(value, blocked_tasks())?;
        Some(Entered {
            key: self,
            outer_set_at,
            outer: value,
        })
    }

    fn swap(&'static self, value: &mut Option<T>, set_at: usize) -> Option<usize> {
        let swap = |current: &RefCell<(_, _)>| {
            let mut current = current.try_borrow_mut().ok()?;
            mem::swap(&mut current.0, value);
            Some(mem::replace(&mut current.1, set_at))
        };
        self.current.try_with(swap).ok()?
    }
}

impl<T: Clone + 'static> LocalKey<T> {
    /// Returns a clone of the value.
    ///
    /// # Panics
    ///
    /// If the value is not set.
    #[track_caller]
    pub fn get(&'static self) -> T {
        self.with(T::clone)
    }

    /// Returns a clone of the value, or fails if it is not set.
    ///
    /// # Examples
    ///
    /// A spawned task does not inherit the value, so pass it on:
    ///
    /// ```
    /// filch::task_local!(static TRACE: u64);
    ///
    /// let (bare, wrapped) = TRACE.sync_scope(9, || {
    ///     let read = || async { TRACE.try_get().ok() };
    ///     (filch::spawn(read()), filch::spawn(TRACE.scope(TRACE.get(), read())))
    /// });
    /// assert_eq!((bare.join()?, wrapped.join()?), (None, Some(9)));
    /// # std::io::Result::Ok(())
    /// ```
    pub fn try_get(&'static self) -> Result<T, AccessError> {
        self.try_with(T::clone)
    }
}

impl<T: 'static> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalKey").finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`LocalKey::scope`].
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct TaskLocalFuture<T, F>
    where
        T: 'static,
    {
        key: &'static LocalKey<T>,
        value: Option<T>,
        #[pin]
        future: Option<F>,
        #[pin]
        _pinned: PhantomPinned,
    }

    impl<T: 'static, F> PinnedDrop for TaskLocalFuture<T, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_none() {
                return;
            }
            // Where the scope cannot be entered, the future is dropped without it.
            let _entered = this.key.enter(this.value);
            this.future.set(None);
        }
    }
}

impl<T: 'static, F> TaskLocalFuture<T, F> {
    /// Takes the value back. If the future is polled again, it finds the value unset.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::cell::Cell;
    /// use std::pin::pin;
    ///
    /// # filch::block_on(async {
    /// filch::task_local!(static QUERIES: Cell<u32>);
    ///
    /// let handler = async { QUERIES.with(|count| count.set(3)) };
    /// let mut request = pin!(QUERIES.scope(Cell::new(0), handler));
    /// request.as_mut().await;
    /// assert_eq!(request.take_value().unwrap().get(), 3);
    /// # });
    /// ```
    pub fn take_value(self: Pin<&mut Self>) -> Option<T> {
        self.project().value.take()
    }
}

impl<T: 'static, F: Future> Future for TaskLocalFuture<T, F> {
    type Output = F::Output;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let _entered = this.key.enter(this.value).expect(CANNOT_ENTER);
        let future = this.future.as_mut().as_pin_mut();
        let poll = future.expect("polled after it had finished").poll(cx);
        if poll.is_ready() {
            this.future.set(None);
        }
        poll
    }
}

impl<T: fmt::Debug + 'static, F> fmt::Debug for TaskLocalFuture<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskLocalFuture")
            .field("value", &self.value)
            .finish_non_exhaustive()
    }
}

/// A task-local value was read outside any scope that sets it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct AccessError(());

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task-local value is not set here")
    }
}

impl Error for AccessError {}

const CANNOT_ENTER: &str =
    "cannot set a task-local value while `with` borrows it or while the thread is exiting";

/// Puts the enclosing scope's value back when dropped.
struct Entered<'a, T: 'static> {
    key: &'static LocalKey<T>,
    outer: &'a mut Option<T>,
    outer_set_at: usize,
}

impl<T: 'static> Drop for Entered<'_, T> {
    fn drop(&mut self) {
        // This cannot fail: every borrow taken inside the scope has ended with it.
        self.key.swap(self.outer, self.outer_set_at);
    }
}

/// A simulation polls other tasks on the stack of one that is in `block_in_place`, and they must not see its
/// values. This is the number of such tasks below the caller.
#[inline]
fn blocked_tasks() -> usize {
    #[cfg(feature = "sim")]
    return filch_scheduler::blocked_tasks();
    #[cfg(not(feature = "sim"))]
    0
}
