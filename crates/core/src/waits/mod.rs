//! What a task waits for.
//!
//! Whatever returns `Pending` calls [`note`], which writes to the current task with plain stores. Each
//! poll starts with no notes, so a suspended task has those of its last. They are read through a
//! [`Frozen`](crate::Frozen) task. The future of a `block_on` has its notes in a [`Caller`]. Anywhere else,
//! every function here does nothing.
//!
//! A poll can give a wait up and go on to another. A note that outlived its wait could show a deadlock
//! that is not there, so locks, joins and timers [`withdraw`] theirs, and what picks one of several
//! futures uses a [`Mark`].

mod caller;
mod clock;
mod count;
mod hand_offs;
mod record;
mod subject;

use std::task::{Poll, Waker};

pub use self::caller::{Caller, FrozenCaller};
pub(crate) use self::caller::{polled_as, polled_priority};
pub(crate) use self::clock::now;
pub use self::clock::{Millis, Uptime, expire_time, install_clock, set_time};
pub(crate) use self::count::Count;
pub(crate) use self::hand_offs::stamp;
pub use self::hand_offs::{HandOffs, Stamp, note_message, note_spawn};
pub(crate) use self::record::{Record, Waits};
pub use self::subject::{Mailbox, Place};
use crate::{Site, current, leaves, waker};

/// All that can end the wait of a suspended task, as far as it is known.
#[derive(Clone, Copy, Debug)]
pub struct Suspension<'a> {
    /// Its waits, in the order of its last poll.
    pub notes: &'a [Note],
    /// Whether a timer may wake it, with or without a note.
    pub has_timer: bool,
    /// Whether something else that has no note may wake it, such as another library's channel.
    pub has_unlisted_wait: bool,
    /// Where the guards that it took may have gone.
    pub hand_offs: &'a HandOffs,
}

/// One wait of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note {
    /// The operation.
    pub kind: Kind,
    /// The line that asked for it.
    pub site: Site,
    /// What it is on: a task's id for a join, a [`Place`] for a lock or a semaphore, and otherwise a number
    /// that its kind chooses.
    pub subject: u64,
    /// When it began.
    pub since: Millis,
    /// Whether it wakes some executor inside the task, such as a `FuturesUnordered`.
    pub is_nested: bool,
    /// Whether later polls have made notes and passed it over. Another task may have finished its future.
    pub is_inherited: bool,
}

impl Note {
    /// The channel that it is on, or from which it expects a reply.
    pub fn mailbox(&self) -> Option<Mailbox> {
        // SAFETY: these kinds are only ever noted with the bits of a `Mailbox`.
        (self.kind.is_on_mailbox()).then(|| unsafe { Mailbox::from_bits(self.subject) })
    }

    /// Whether it stays until it is withdrawn.
    pub(crate) fn lasts(&self) -> bool {
        use Kind::*;
        let can_end_unseen = matches!(
            self.kind,
            Join | JoinNext
                | MpscRecv
                | OneshotRecv
                | Reply
                | OneshotClosed
                | Readable
                | Writable
                | Signal
        );
        self.is_nested && !can_end_unseen
    }
}

/// An operation that can wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "each is named for its method")]
#[repr(u8)]
pub enum Kind {
    Join,
    /// For whichever of several tasks ends first. The subject is one of them, or zero.
    JoinNext,
    Lock,
    Read,
    Write,
    Initialize,
    Acquire,
    MpscSend,
    MpscRecv,
    OneshotRecv,
    /// On a oneshot receiver that was made just before a message was sent to the [`Mailbox`] that is its subject.
    Reply,
    OneshotClosed,
    BroadcastRecv,
    WatchChanged,
    WatchClosed,
    Barrier,
    MpscClosed,
    BroadcastClosed,
    Notified,
    SetOnce,
    Readable,
    Writable,
    Signal,
    Timer,
}

impl Kind {
    /// Whether the subject of its notes is a [`Mailbox`].
    pub(crate) fn is_on_mailbox(self) -> bool {
        matches!(self, Self::MpscSend | Self::MpscRecv | Self::Reply)
    }
}

/// Whether a wait begins now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    /// It does.
    New,
    /// Only if the task has no earlier note of it.
    Continued,
}

/// Notes that the current task waits. Returns whether the note was lost for lack of room.
#[inline(always)]
pub fn note(kind: Kind, site: Site, subject: u64, age: Age, waker: &Waker) -> bool {
    if leaves::are_traced() {
        leaves::report();
    }
    if let Some(task) = current::task() {
        let (since, is_own) = (clock::last_reading(), waker::wakes(waker, task));
        let note_first = |mut waits: Waits<'_>| waits.note_first(kind, site, subject, since, age);
        // SAFETY: the task is current (rule 7).
        if is_own && unsafe { task.with_waits(note_first) } {
            return false;
        }
    }
    note_further(kind, site, subject, age, waker)
}

#[inline(never)]
fn note_further(kind: Kind, site: Site, subject: u64, age: Age, waker: &Waker) -> bool {
    let is_own = match current::task() {
        Some(task) => Some(waker::wakes(waker, task) || waker::probes(waker, task)),
        None => caller::is_own_waker(waker),
    };
    let Some(is_own) = is_own else {
        return false;
    };
    let (since, is_nested) = (now().low_half(), !is_own);
    let note = Note {
        kind,
        site,
        subject,
        since,
        is_nested,
        is_inherited: false,
    };
    with_current(|mut waits| !waits.note(note, age))
}

/// Says that a timer whose note was lost fires in this many milliseconds.
pub fn expect_timer(millis: u128) {
    let now = now().low_half();
    with_current(|mut waits| waits.expect_timer(now, millis));
}

/// Takes back this poll's note of a wait, if there is one. Without a site, it may have any.
#[inline(always)]
pub fn withdraw(kind: Kind, site: Option<Site>, subject: u64) {
    #[cold]
    #[inline(never)]
    fn remove(kind: Kind, site: Option<Site>, subject: u64) {
        with_current(|mut waits| waits.withdraw(kind, site, subject));
    }

    if with_current(|waits| waits.may_have_notes()) {
        remove(kind, site, subject);
    }
}

/// The same, and has the next such wait begin afresh even if it says that it is [`Age::Continued`].
#[inline]
pub fn end(kind: Kind, subject: u64) {
    with_current(|mut waits| waits.end(kind, subject));
}

/// A point in a poll.
#[derive(Clone, Copy, Debug)]
pub struct Mark(usize);

impl Mark {
    /// After the notes so far.
    #[inline(always)]
    pub fn now() -> Self {
        Self(with_current(|waits| waits.len()))
    }

    /// Takes back the notes since the mark, unless `result` is pending.
    #[inline(always)]
    pub fn unless_pending<T>(self, result: Poll<T>) -> Poll<T> {
        if result.is_ready() {
            with_current(|mut waits| waits.truncate(self.0));
        }
        result
    }
}

/// `access` must not call back into this module.
#[inline(always)]
pub(crate) fn with_current<R: Default>(access: impl FnOnce(Waits<'_>) -> R) -> R {
    match current::task() {
        // SAFETY: the task is current (rule 7).
        Some(task) => unsafe { task.with_waits(access) },
        None => caller::with_waits(access),
    }
}
