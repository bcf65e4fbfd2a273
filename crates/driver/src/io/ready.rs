//! What a caller waits for on a source, and what it is told.
//!
//! Both types are part of filch's public API, so what only the runtime needs is private or in a function.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// The states that a socket or descriptor was found in. Sets combine with `|`, `&` and `-`.
///
/// # Examples
///
/// ```
/// use filch::io::Ready;
///
/// // A read on a closed stream does not wait either.
/// assert!(Ready::READ_CLOSED.is_readable());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready(pub(super) u8);

impl Ready {
    /// No state.
    pub const EMPTY: Ready = Ready(0);
    /// There is data to read.
    pub const READABLE: Ready = Ready(1);
    /// There is room to write.
    pub const WRITABLE: Ready = Ready(1 << 1);
    /// No more data will arrive.
    pub const READ_CLOSED: Ready = Ready(1 << 2);
    /// No more data can be sent. Linux also shows a passing error in this way.
    pub const WRITE_CLOSED: Ready = Ready(1 << 3);
    /// There is urgent data.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Ready = Ready::URGENT;
    /// An error is pending.
    pub const ERROR: Ready = Ready(1 << 5);
    /// Every state.
    pub const ALL: Ready = Ready((1 << 6) - 1);

    /// `PRIORITY`, under a name that every system has.
    pub(super) const URGENT: Ready = Ready(1 << 4);
    /// The copy of `ERROR` that [`or_failure`] waits for and clears. It is shown as `ERROR`.
    pub(super) const FAILING: Ready = Ready(1 << 6);
    /// Both closed states.
    pub(super) const CLOSED: Ready = Ready(Ready::READ_CLOSED.0 | Ready::WRITE_CLOSED.0);

    /// Whether the set holds no state.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the set holds [`READABLE`](Self::READABLE) or [`READ_CLOSED`](Self::READ_CLOSED).
    #[inline]
    pub fn is_readable(self) -> bool {
        self.intersects(Interest::READABLE.mask())
    }

    /// Whether the set holds [`WRITABLE`](Self::WRITABLE) or [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    #[inline]
    pub fn is_writable(self) -> bool {
        self.intersects(Interest::WRITABLE.mask())
    }

    /// Whether the set holds [`READ_CLOSED`](Self::READ_CLOSED).
    #[inline]
    pub fn is_read_closed(self) -> bool {
        self.intersects(Ready::READ_CLOSED)
    }

    /// Whether the set holds [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    #[inline]
    pub fn is_write_closed(self) -> bool {
        self.intersects(Ready::WRITE_CLOSED)
    }

    /// Whether the set holds [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    #[inline]
    pub fn is_priority(self) -> bool {
        self.intersects(Ready::PRIORITY)
    }

    /// Whether the set holds [`ERROR`](Self::ERROR).
    #[inline]
    pub fn is_error(self) -> bool {
        self.intersects(Ready::ERROR)
    }

    /// Whether the two sets share a state.
    pub(crate) const fn intersects(self, other: Ready) -> bool {
        self.0 & other.0 != 0
    }

    /// With both copies of an error, if it has either.
    #[inline]
    pub(super) fn with_both_errors(self) -> Ready {
        let both = Ready::ERROR | Ready::FAILING;
        if self.intersects(both) {
            self | both
        } else {
            self
        }
    }
}

/// What to wait for on a socket or descriptor. Interests combine with `|`, and are never empty.
///
/// # Examples
///
/// ```
/// use filch::io::Interest;
///
/// let both = Interest::READABLE | Interest::WRITABLE;
/// assert_eq!(both.remove(Interest::READABLE), Some(Interest::WRITABLE));
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interest(
    // Each interest has the bit of its state. Nobody asks for the closed states by name, so FreeBSD's
    // two interests take their bits.
    u8,
);

impl Interest {
    /// Data to read, or the end of the stream.
    pub const READABLE: Interest = Interest(Ready::READABLE.0);
    /// Room to write, or the news that writing is over.
    pub const WRITABLE: Interest = Interest(Ready::WRITABLE.0);
    /// A pending error.
    pub const ERROR: Interest = Interest(Ready::ERROR.0);
    /// Urgent data, or the end of the stream.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Interest = Interest(Ready::PRIORITY.0);
    /// The end of a POSIX asynchronous operation, which shows as [`Ready::READABLE`].
    #[cfg(target_os = "freebsd")]
    pub const AIO: Interest = Interest(Ready::READ_CLOSED.0);
    /// The end of a list of such operations, which also shows as [`Ready::READABLE`].
    #[cfg(target_os = "freebsd")]
    pub const LIO: Interest = Interest(Ready::WRITE_CLOSED.0);

    /// Whether this includes [`READABLE`](Self::READABLE).
    pub const fn is_readable(self) -> bool {
        self.contains(Interest::READABLE)
    }

    /// Whether this includes [`WRITABLE`](Self::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.contains(Interest::WRITABLE)
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    pub const fn is_error(self) -> bool {
        self.contains(Interest::ERROR)
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const fn is_priority(self) -> bool {
        self.contains(Interest::PRIORITY)
    }

    /// Both interests together: `|` for constants.
    #[must_use]
    pub const fn add(self, other: Interest) -> Interest {
        Interest(self.0 | other.0)
    }

    /// This interest without `other`, unless that leaves nothing.
    #[must_use]
    pub fn remove(self, other: Interest) -> Option<Interest> {
        Some(self.0 & !other.0)
            .filter(|&rest| rest != 0)
            .map(Interest)
    }

    /// Whether all of `other` is part of this interest.
    pub(super) const fn contains(self, other: Interest) -> bool {
        self.0 & other.0 == other.0
    }

    /// The states that end a wait for this interest.
    #[inline]
    pub(super) const fn mask(self) -> Ready {
        let mut mask = self.0;
        #[cfg(target_os = "freebsd")]
        if self.contains(Interest::AIO) || self.contains(Interest::LIO) {
            mask = (mask & !Ready::CLOSED.0) | Ready::READABLE.0;
        }
        if mask & (Ready::READABLE.0 | Ready::URGENT.0) != 0 {
            mask |= Ready::READ_CLOSED.0;
        }
        if self.is_writable() {
            mask |= Ready::WRITE_CLOSED.0;
        }
        Ready(mask)
    }
}

/// `interest`, for an operation that would report a pending error, and so should be tried on one. If the
/// operation would block instead, the error is left for whoever waits for [`Interest::ERROR`] itself.
#[must_use]
pub const fn or_failure(interest: Interest) -> Interest {
    if interest.0 == Interest::ERROR.0 {
        // Nor may a reader of the error queue take the error from reads and writes.
        return interest;
    }
    Interest(interest.0 | Ready::FAILING.0)
}

macro_rules! operators {
    ($($set:ident: $operator:ident::$method:ident = |$a:ident, $b:ident| $bits:expr;)+) => {$(
        impl $operator for $set {
            type Output = $set;

            #[inline]
            fn $method(self, $set($b): $set) -> $set {
                let $a = self.0;
                $set($bits)
            }
        }
    )+};
}

operators! {
    Interest: BitOr::bitor = |a, b| a | b;
    Ready: BitOr::bitor = |a, b| a | b;
    Ready: BitAnd::bitand = |a, b| a & b;
    Ready: Sub::sub = |a, b| a & !b;
}

impl BitOrAssign for Interest {
    fn bitor_assign(&mut self, other: Interest) {
        *self = *self | other;
    }
}

impl BitOrAssign for Ready {
    fn bitor_assign(&mut self, other: Ready) {
        *self = *self | other;
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_names(f, Ready(self.0), ["AIO", "LIO"])
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_names(f, *self, ["READ_CLOSED", "WRITE_CLOSED"])
    }
}

/// Names the bits of `set`. Those of the closed states mean something else in an [`Interest`].
fn write_names(f: &mut fmt::Formatter<'_>, set: Ready, closed: [&str; 2]) -> fmt::Result {
    let states = [
        (Ready::READABLE, "READABLE"),
        (Ready::WRITABLE, "WRITABLE"),
        (Ready::READ_CLOSED, closed[0]),
        (Ready::WRITE_CLOSED, closed[1]),
        (Ready::URGENT, "PRIORITY"),
        (Ready::ERROR, "ERROR"),
    ];
    let held = states.iter().filter(|(state, _)| set.intersects(*state));
    match held.map(|(_, name)| *name).collect::<Vec<_>>().as_slice() {
        [] => f.write_str("EMPTY"),
        names => f.write_str(&names.join(" | ")),
    }
}
