//! What a thread of a simulation can wait for.

use filch_driver::Nanos;

/// What ends a wait.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) on: Waker,
    /// In the simulation's time.
    pub(crate) deadline: Option<Nanos>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Waker {
    Nothing,
    Futex(Futex),
    /// Whatever may have made one of these ready.
    Descriptors(Descriptors),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Descriptors {
    /// One descriptor, which may be an epoll instance.
    Readable(i32),
    /// That of a call of `poll`.
    List { address: usize, len: usize },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Futex {
    pub(crate) address: usize,
    pub(crate) expected: u32,
    /// Whether it is not private to the process, as that of `pthread_join` is, which the kernel wakes.
    pub(crate) is_shared: bool,
    /// Whether it is of the kind that parking_lot's and the C library's locks use.
    pub(crate) is_plain: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Woke {
    Woken,
    TimedOut,
    /// The run has ended, so the thread must now wait in earnest.
    Released,
}
