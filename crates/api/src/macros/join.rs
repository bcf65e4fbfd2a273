//! `join!` and `try_join!`, and what their expansions call.

use std::pin::Pin;
use std::task::{Context, Poll};

/// Waits for several futures in one task, and gives a tuple of their outputs.
///
/// The futures take turns on one thread, so they can borrow local variables, and one that blocks holds
/// up the rest. To have them run in parallel, spawn them and join the handles.
///
/// Each time that the task is woken, polling begins one future further on, so that a busy one cannot
/// starve the rest. With `biased;` before the first future, it always begins there.
///
/// # Cancel safety
///
/// If the enclosing future is dropped, so are the futures that are still running and the outputs of
/// those that have finished.
///
/// # Examples
///
/// Awaited one after the other, these two would wait for ever:
///
/// ```
/// use filch::sync::mpsc;
///
/// # filch::block_on(async {
/// let (sender, mut receiver) = mpsc::channel(1);
/// let produce = async move {
///     for number in 1..=3 {
///         sender.send(number).await.unwrap();
///     }
///     "done"
/// };
/// let consume = async {
///     let mut sum = 0;
///     while let Some(number) = receiver.recv().await {
///         sum += number;
///     }
///     sum
/// };
/// assert_eq!(filch::join!(produce, consume), ("done", 6));
/// # });
/// ```
#[macro_export]
macro_rules! join {
    ($(biased;)?) => { async {}.await };
    (biased; $($future:expr),+ $(,)?) => { $crate::__join!(all true [] [] $($future,)+) };
    ($($future:expr),+ $(,)?) => { $crate::__join!(all false [] [] $($future,)+) };
}

/// Like [`join!`](crate::join), for futures that give a `Result` with the same error type. It gives a
/// tuple of their values, or the first error.
///
/// # Cancel safety
///
/// The first error ends it at once, and drops the other futures half way. Dropping the handle of a
/// spawned task does not stop that task.
///
/// # Examples
///
/// ```
/// use std::future::pending;
///
/// # filch::block_on(async {
/// let parse = async |text: &str| text.parse::<u32>();
/// assert_eq!(filch::try_join!(parse("80"), parse("24")), Ok((80, 24)));
///
/// // The error does not wait for the other future.
/// let never = pending::<Result<u32, _>>();
/// assert!(filch::try_join!(never, parse("wide")).is_err());
/// # });
/// ```
#[macro_export]
macro_rules! try_join {
    ($(biased;)?) => { async { ::core::result::Result::Ok(()) }.await };
    (biased; $($future:expr),+ $(,)?) => { $crate::__join!(successes true [] [] $($future,)+) };
    ($($future:expr),+ $(,)?) => { $crate::__join!(successes false [] [] $($future,)+) };
}

/// Gives each future a variable, in one list in order and in another backwards, and then polls them.
#[doc(hidden)]
#[macro_export]
macro_rules! __join {
    ($until:ident $biased:tt [$($named:tt)*] [$($backwards:tt)*] $next:expr, $($rest:expr,)*) => {
        // Each expansion's `branch` is another variable.
        $crate::__join!($until $biased [$($named)* (branch $next)] [branch $($backwards)*] $($rest,)*)
    };
    ($until:ident $biased:tt [$(($branch:ident $future:expr))+] [$($backwards:ident)+]) => {{
        let ($($branch,)+) = ($($crate::__private::Branch::new($future),)+);
        // Locals are dropped last first, and the futures are to go in the order they are written.
        $(let mut $backwards = ::core::pin::pin!($backwards);)+
        let mut first = 0_u32;
        ::core::future::poll_fn(move |cx| {
            let mut are_all_done = true;
            let mut index = 0;
            for from_first in [true, false] {
                index = 0;
                $(
                    if (index >= first) == from_first {
                        are_all_done &= $branch.as_mut().poll(cx).is_ready();
                        $crate::__join!(@check $until $branch);
                    }
                    index += 1;
                )+
            }
            if are_all_done {
                return ::core::task::Poll::Ready($crate::__join!(@outputs $until $($branch)+));
            }
            if !$biased {
                first = (first + 1) % index;
            }
            ::core::task::Poll::Pending
        })
        .await
    }};
    (@check all $branch:ident) => {};
    (@check successes $branch:ident) => {
        if let ::core::option::Option::Some(error) = $branch.as_mut().take_error() {
            return ::core::task::Poll::Ready(::core::result::Result::Err(error));
        }
    };
    (@outputs all $($branch:ident)+) => { ($($branch.as_mut().take_output(),)+) };
    (@outputs successes $($branch:ident)+) => {
        ::core::result::Result::Ok(($($branch.as_mut().take_success(),)+))
    };
}

pin_project_lite::pin_project! {
    /// One of the futures of a join, which is dropped as soon as it has given its output.
    #[derive(Debug)]
    #[project = BranchRef]
    #[project_replace = BranchValue]
    pub enum Branch<F, T> {
        Running { #[pin] future: F },
        Done { output: T },
        Taken,
    }
}

impl<F: Future<Output = T>, T> Branch<F, T> {
    #[inline]
    pub fn new(future: impl IntoFuture<IntoFuture = F, Output = T>) -> Self {
        Self::Running {
            future: future.into_future(),
        }
    }

    #[inline]
    pub fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.as_mut().project() {
            BranchRef::Running { future } => future
                .poll(cx)
                .map(|output| self.set(Self::Done { output })),
            _ => Poll::Ready(()),
        }
    }

    #[inline]
    pub fn take_output(self: Pin<&mut Self>) -> T {
        match self.project_replace(Self::Taken) {
            BranchValue::Done { output } => output,
            _ => unreachable!("an output is taken once, when it is there"),
        }
    }
}

impl<F: Future<Output = Result<T, E>>, T, E> Branch<F, Result<T, E>> {
    #[inline]
    pub fn take_error(self: Pin<&mut Self>) -> Option<E> {
        match *self {
            Self::Done { output: Err(_) } => self.take_output().err(),
            _ => None,
        }
    }

    #[inline]
    pub fn take_success(self: Pin<&mut Self>) -> T {
        self.take_output()
            .unwrap_or_else(|_| unreachable!("an error ends the join"))
    }
}
