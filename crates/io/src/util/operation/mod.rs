//! The futures of the extension traits.
//!
//! Each is a [`Step`] inside an [`Operation`]. They are structs rather than `async fn`s so that
//! those that only borrow have no destructor, and their borrows end at their last use.

pub(crate) mod read;
pub(crate) mod text;
pub(crate) mod write;

use std::io::{self, ErrorKind, SeekFrom};
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use filch_core::budget;

use crate::AsyncSeek;

pin_project_lite::pin_project! {
    /// The future of a method of an extension trait. Like that of an `async fn`, it is not `Unpin`.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct Operation<S> {
        step: S,
        #[pin]
        pinned: PhantomPinned,
    }
}

/// The state of an operation, which needs no pinning.
pub trait Step: Sized {
    /// What the operation gives if it succeeds.
    type Output;

    /// Goes on as far as the stream allows.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Output>>;
}

impl<S> Operation<S> {
    #[inline]
    pub(crate) fn new(step: S) -> Self {
        Self {
            step,
            pinned: PhantomPinned,
        }
    }
}

impl<S: Step> Future for Operation<S> {
    type Output = io::Result<S::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().step.poll(cx)
    }
}

/// Calls `attempt` again for as long as it is interrupted. Each retry takes a unit of the budget,
/// so that a stream that is always interrupted cannot keep the thread.
#[inline]
pub(crate) fn retry<T>(
    cx: &mut Context<'_>,
    mut attempt: impl FnMut(&mut Context<'_>) -> Poll<io::Result<T>>,
) -> Poll<io::Result<T>> {
    loop {
        match ready!(attempt(cx)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {
                ready!(budget::charge(cx.waker()))
            }
            outcome => return Poll::Ready(outcome),
        }
    }
}

/// The count of a write that had to make progress, or the error for one that made none.
#[inline]
pub(crate) fn nonzero_write(count: usize) -> io::Result<usize> {
    match count {
        0 => Err(ErrorKind::WriteZero.into()),
        _ => Ok(count),
    }
}

/// Waits for any earlier operation, and then seeks.
#[derive(Debug)]
pub struct Seek<'a, S: ?Sized> {
    pub(crate) stream: &'a mut S,
    /// `None` once the seek has been started.
    pub(crate) position: Option<SeekFrom>,
}

impl<S: AsyncSeek + Unpin + ?Sized> Step for Seek<'_, S> {
    type Output = u64;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let mut stream = Pin::new(&mut *self.stream);
        if let Some(position) = self.position {
            ready!(stream.as_mut().poll_complete(cx))?;
            stream.as_mut().start_seek(position)?;
            self.position = None;
        }
        stream.poll_complete(cx)
    }
}
