//! What a caller waits for, and what it is told.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use filch_driver as driver;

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
pub struct Interest(pub(crate) driver::Interest);

impl Interest {
    /// Data to read, or the end of the stream.
    pub const READABLE: Interest = Interest(driver::Interest::READABLE);
    /// Room to write, or the news that writing is over.
    pub const WRITABLE: Interest = Interest(driver::Interest::WRITABLE);
    /// A pending error.
    pub const ERROR: Interest = Interest(driver::Interest::ERROR);
    /// Urgent data, or the end of the stream.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Interest = Interest(driver::Interest::PRIORITY);

    /// Whether this includes [`READABLE`](Self::READABLE).
    pub const fn is_readable(self) -> bool {
        self.0.contains(driver::Interest::READABLE)
    }

    /// Whether this includes [`WRITABLE`](Self::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.0.contains(driver::Interest::WRITABLE)
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    pub const fn is_error(self) -> bool {
        self.0.contains(driver::Interest::ERROR)
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const fn is_priority(self) -> bool {
        self.0.contains(driver::Interest::PRIORITY)
    }

    /// Both interests together: `|` for constants.
    #[must_use]
    pub const fn add(self, other: Interest) -> Interest {
        Interest(self.0.add(other.0))
    }

    /// This interest without `other`, unless that leaves nothing.
    #[must_use]
    pub fn remove(self, other: Interest) -> Option<Interest> {
        self.0.remove(other.0).map(Interest)
    }

    /// For an operation that would report a pending error, and so should be tried on one.
    pub(crate) const fn or_failure(self) -> Interest {
        Interest(self.0.or_failure())
    }
}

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
pub struct Ready(pub(crate) driver::Ready);

impl Ready {
    /// No state.
    pub const EMPTY: Ready = Ready(driver::Ready::EMPTY);
    /// There is data to read.
    pub const READABLE: Ready = Ready(driver::Ready::READABLE);
    /// There is room to write.
    pub const WRITABLE: Ready = Ready(driver::Ready::WRITABLE);
    /// No more data will arrive.
    pub const READ_CLOSED: Ready = Ready(driver::Ready::READ_CLOSED);
    /// No more data can be sent.
    pub const WRITE_CLOSED: Ready = Ready(driver::Ready::WRITE_CLOSED);
    /// There is urgent data.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Ready = Ready(driver::Ready::PRIORITY);
    /// An error is pending.
    pub const ERROR: Ready = Ready(driver::Ready::ERROR);
    /// Every state.
    pub const ALL: Ready = Ready(driver::Ready::ALL);

    /// Whether the set holds no state.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Whether the set holds [`READABLE`](Self::READABLE) or [`READ_CLOSED`](Self::READ_CLOSED).
    pub fn is_readable(self) -> bool {
        self.0.intersects(driver::Interest::READABLE.mask())
    }

    /// Whether the set holds [`WRITABLE`](Self::WRITABLE) or [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    pub fn is_writable(self) -> bool {
        self.0.intersects(driver::Interest::WRITABLE.mask())
    }

    /// Whether the set holds [`READ_CLOSED`](Self::READ_CLOSED).
    pub fn is_read_closed(self) -> bool {
        self.0.intersects(driver::Ready::READ_CLOSED)
    }

    /// Whether the set holds [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    pub fn is_write_closed(self) -> bool {
        self.0.intersects(driver::Ready::WRITE_CLOSED)
    }

    /// Whether the set holds [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn is_priority(self) -> bool {
        self.0.intersects(driver::Ready::PRIORITY)
    }

    /// Whether the set holds [`ERROR`](Self::ERROR).
    pub fn is_error(self) -> bool {
        self.0.intersects(driver::Ready::ERROR)
    }
}

macro_rules! operators {
    ($($set:ident: $operator:ident::$method:ident),+) => {$(
        impl $operator for $set {
            type Output = $set;

            #[inline]
            fn $method(self, other: $set) -> $set {
                $set(self.0.$method(other.0))
            }
        }
    )+};
}

operators!(Interest: BitOr::bitor, Ready: BitOr::bitor, Ready: BitAnd::bitand, Ready: Sub::sub);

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
        let closed = Ready::READ_CLOSED | Ready::WRITE_CLOSED;
        (Ready(self.0.mask()) - closed).fmt(f)
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let states = [
            (driver::Ready::READABLE, "READABLE"),
            (driver::Ready::WRITABLE, "WRITABLE"),
            (driver::Ready::READ_CLOSED, "READ_CLOSED"),
            (driver::Ready::WRITE_CLOSED, "WRITE_CLOSED"),
            (driver::Ready::PRIORITY, "PRIORITY"),
            (driver::Ready::ERROR, "ERROR"),
        ];
        let held = states.iter().filter(|(state, _)| self.0.intersects(*state));
        match held.map(|(_, name)| *name).collect::<Vec<_>>().as_slice() {
            [] => f.write_str("EMPTY"),
            names => f.write_str(&names.join(" | ")),
        }
    }
}
