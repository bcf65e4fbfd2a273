//! Tracing one future by hand, in the form that Tokio's feature `taskdump` has.

use std::cell::Cell;
use std::ffi::c_void;
use std::pin::Pin;
use std::task::{Context, Poll};

use filch_core::leaves;
use pin_project_lite::pin_project;

use super::Stack;
use super::suspended::trace_between;

thread_local! {
    /// The address of the function that is polling the innermost [`Root`].
    static ROOT: Cell<Option<*const c_void>> = const { Cell::new(None) };
}

/// The two ends of the part of a stack that shows where a future waits. Compare them with the symbol addresses
/// of a backtrace's frames.
#[derive(Debug)]
#[non_exhaustive]
pub struct TraceMeta {
    /// The function that polls the innermost [`Root`], if there is one. The frames beyond it are not the future's.
    pub root_addr: Option<*const c_void>,
    /// The function that has called the callback. The future's frames begin after it.
    pub trace_leaf_addr: *const c_void,
}

/// Calls `f`, which polls a future, and calls `trace_leaf` from inside each of the runtime's operations that the
/// future is waiting in. A backtrace that is taken there shows where it waits.
///
/// Those operations do no work meanwhile: each is pending, and wakes its task. So a future gets on only if it is also
/// polled outside this function. A timer that is not due, and the few operations that charge no budget, such as
/// waiting on a `Notify`, begin their wait as usual and are traced there.
pub fn trace_with<FN, FT, R>(f: FN, mut trace_leaf: FT) -> R
where
    FN: FnOnce() -> R,
    FT: FnMut(&TraceMeta),
{
    let mut visit = |trace_leaf_addr| {
        trace_leaf(&TraceMeta {
            root_addr: ROOT.get(),
            trace_leaf_addr,
        });
    };
    leaves::trace(&mut visit, f)
}

impl Stack {
    /// Calls `f`, which polls a future, and also returns where that future waits. The poll has the same effect as
    /// in [`trace_with`].
    pub fn capture<F, R>(f: F) -> (R, Self)
    where
        F: FnOnce() -> R,
    {
        let mut traces = Vec::new();
        let result = trace_with(f, |ends| {
            traces.push(trace_between(Some(ends.trace_leaf_addr), ends.root_addr));
        });
        (result, Self::new(traces, false))
    }

    /// Wraps a future, so that what is [captured](Self::capture) inside it leaves out its callers.
    pub fn root<F>(f: F) -> Root<F>
    where
        F: Future,
    {
        Root { future: f }
    }
}

pin_project! {
    /// A future at which traces end, from `Trace::root`.
    #[derive(Clone, Debug)]
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Root<T> {
        #[pin]
        future: T,
    }
}

impl<T: Future> Future for Root<T> {
    type Output = T::Output;

    // A trace looks for this function's frame.
    #[inline(never)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T::Output> {
        let outer = ROOT.replace(Some(Self::poll as *const c_void));
        scopeguard::defer!(ROOT.set(outer));
        self.project().future.poll(cx)
    }
}
