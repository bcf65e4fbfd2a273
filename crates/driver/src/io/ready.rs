//! Sets of readiness states, and of the states that someone waits for.

use std::ops::{BitAnd, BitOr, Sub};

/// A set of states that a source has been reported to be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready(pub(super) u8);

impl Ready {
    /// No state.
    pub const EMPTY: Ready = Ready(0);
    /// A read may make progress.
    pub const READABLE: Ready = Ready(1);
    /// A write may make progress.
    pub const WRITABLE: Ready = Ready(1 << 1);
    /// No more data will arrive.
    pub const READ_CLOSED: Ready = Ready(1 << 2);
    /// No more data can be sent. Epoll also shows a passing error in this way.
    pub const WRITE_CLOSED: Ready = Ready(1 << 3);
    /// Urgent data has arrived (Linux and Android).
    pub const PRIORITY: Ready = Ready(1 << 4);
    /// An error is pending.
    pub const ERROR: Ready = Ready(1 << 5);
    /// The copy of `ERROR` that [`Interest::or_failure`] waits for and clears. It is shown as `ERROR`.
    pub(super) const FAILING: Ready = Ready(1 << 6);
    /// Both closed states.
    pub const CLOSED: Ready = Ready(Ready::READ_CLOSED.0 | Ready::WRITE_CLOSED.0);
    /// Every state.
    pub const ALL: Ready = Ready((1 << 6) - 1);

    /// Whether the set holds no state.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the two sets share a state.
    pub const fn intersects(self, other: Ready) -> bool {
        self.0 & other.0 != 0
    }

    /// `-` for constants.
    #[must_use]
    pub const fn without(self, other: Ready) -> Ready {
        Ready(self.0 & !other.0)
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

    pub(super) fn of(event: &mio::event::Event) -> Ready {
        let when = |holds, state| if holds { state } else { Ready::EMPTY };
        when(event.is_readable(), Ready::READABLE)
            | when(event.is_writable(), Ready::WRITABLE)
            | when(event.is_read_closed(), Ready::READ_CLOSED)
            | when(event.is_write_closed(), Ready::WRITE_CLOSED)
            | when(event.is_priority(), Ready::PRIORITY)
            | when(event.is_error(), Ready::ERROR)
    }
}

impl BitOr for Ready {
    type Output = Ready;
    #[inline]
    fn bitor(self, other: Ready) -> Ready {
        Ready(self.0 | other.0)
    }
}

impl BitAnd for Ready {
    type Output = Ready;
    #[inline]
    fn bitand(self, other: Ready) -> Ready {
        Ready(self.0 & other.0)
    }
}

impl Sub for Ready {
    type Output = Ready;
    #[inline]
    fn sub(self, other: Ready) -> Ready {
        self.without(other)
    }
}

/// What a caller wants to do with a source. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interest(u8);

impl Interest {
    /// Reading.
    pub const READABLE: Interest = Interest(Ready::READABLE.0);
    /// Writing.
    pub const WRITABLE: Interest = Interest(Ready::WRITABLE.0);
    /// Reading urgent data (Linux and Android).
    pub const PRIORITY: Interest = Interest(Ready::PRIORITY.0);
    /// Collecting a pending error.
    pub const ERROR: Interest = Interest(Ready::ERROR.0);

    /// Both interests together.
    #[must_use]
    pub const fn add(self, other: Interest) -> Interest {
        Interest(self.0 | other.0)
    }

    /// For an operation that would report a pending error, and so should be tried on one. If it would
    /// block instead, the error is left for whoever waits for [`ERROR`](Self::ERROR) itself.
    #[must_use]
    pub const fn or_failure(self) -> Interest {
        if self.0 == Interest::ERROR.0 {
            // Nor may a reader of the error queue take the error from reads and writes.
            return self;
        }
        Interest(self.0 | Ready::FAILING.0)
    }

    /// This interest without `other`, unless that leaves nothing.
    #[must_use]
    pub const fn remove(self, other: Interest) -> Option<Interest> {
        match self.0 & !other.0 {
            0 => None,
            rest => Some(Interest(rest)),
        }
    }

    /// Whether all of `other` is part of this interest.
    pub const fn contains(self, other: Interest) -> bool {
        self.0 & other.0 == other.0
    }

    /// The states that end a wait for this interest.
    #[inline]
    pub const fn mask(self) -> Ready {
        let mut mask = self.0;
        if self.contains(Interest::READABLE) || self.contains(Interest::PRIORITY) {
            mask |= Ready::READ_CLOSED.0;
        }
        if self.contains(Interest::WRITABLE) {
            mask |= Ready::WRITE_CLOSED.0;
        }
        Ready(mask)
    }

    pub(super) fn to_mio(self) -> mio::Interest {
        let parts = [
            (Interest::READABLE, mio::Interest::READABLE),
            (Interest::WRITABLE, mio::Interest::WRITABLE),
            #[cfg(any(target_os = "linux", target_os = "android"))]
            (Interest::PRIORITY, mio::Interest::PRIORITY),
        ];
        let wanted = parts.into_iter().filter(|(ours, _)| self.contains(*ours));
        // Errors are reported with any interest, but mio needs at least one.
        let wanted = wanted.map(|(_, theirs)| theirs).reduce(BitOr::bitor);
        wanted.unwrap_or(mio::Interest::READABLE)
    }
}

impl BitOr for Interest {
    type Output = Interest;
    #[inline]
    fn bitor(self, other: Interest) -> Interest {
        self.add(other)
    }
}
