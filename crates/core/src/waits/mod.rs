//! What a task waits for.
//!
//! Whatever returns `Pending` calls [`note`], which writes to the current task with plain stores. Each
//! poll starts with no notes, so a suspended task has those of its last. They are read through a
//! [`Frozen`](crate::Frozen) task. Outside a task, every function here does nothing.
//!
//! A poll can give a wait up and go on to another. A note that outlived its wait could show a deadlock
//! that is not there, so locks, joins and timers [`withdraw`] theirs, and what picks one of several
//! futures uses a [`Mark`].

mod record;

use std::cell::Cell;
use std::task::{Poll, Waker};

pub(crate) use self::record::{Count, Record, Waits};
use crate::{Site, current, waker};

crate::thread_local! {
    static NOW: Cell<Millis> = Cell::new(Millis(0));
}

/// A reading of a coarse clock, which wraps round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Millis(pub u32);

/// One wait of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note {
    /// The operation.
    pub kind: Kind,
    /// The line that asked for it.
    pub site: Site,
    /// What it is on: a task's id for a join, and otherwise a number that its kind chooses.
    pub subject: u64,
    /// When it began.
    pub since: Millis,
    /// Whether it wakes some executor inside the task, such as a `FuturesUnordered`.
    pub is_nested: bool,
    /// Whether later polls have made notes and passed it over. Another task may have finished its future.
    pub is_inherited: bool,
}

impl Note {
    /// Whether it stays until it is withdrawn.
    pub(crate) fn lasts(&self) -> bool {
        use Kind::*;
        let can_end_unseen = matches!(
            self.kind,
            Join | JoinNext | MpscRecv | OneshotRecv | OneshotClosed | Readable | Writable | Signal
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

/// Whether a wait begins now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    /// It does.
    New,
    /// Only if the task has no earlier note of it.
    Continued,
}

/// Sets the time at which this thread's waits begin.
#[inline]
pub fn set_time(now: Millis) {
    NOW.with(|time| time.set(now));
}

/// Notes that the current task waits. Returns whether the note was lost for lack of room.
#[inline(always)]
pub fn note(kind: Kind, site: Site, subject: u64, age: Age, waker: &Waker) -> bool {
    let Some(task) = current::task() else {
        return false;
    };
    let (since, is_own) = (NOW.with(Cell::get), waker::wakes(waker, task));
    // SAFETY: the task is current (rule 7).
    unsafe {
        if is_own && task.with_waits(|mut waits| waits.note_first(kind, site, subject, since, age))
        {
            return false;
        }
    }
    note_further(kind, site, subject, age, waker)
}

#[inline(never)]
fn note_further(kind: Kind, site: Site, subject: u64, age: Age, waker: &Waker) -> bool {
    let Some(task) = current::task() else {
        return false;
    };
    let is_nested = !waker::wakes(waker, task) && !waker::probes(waker, task);
    let since = NOW.with(Cell::get);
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
    let now = NOW.with(Cell::get);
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
fn with_current<R: Default>(access: impl FnOnce(Waits<'_>) -> R) -> R {
    // SAFETY: the task is current (rule 7).
    current::task().map_or_else(R::default, |task| unsafe { task.with_waits(access) })
}

impl Millis {
    /// The time from `earlier`, which may be up to a minute later on another thread's clock.
    pub fn since(self, earlier: Self) -> u32 {
        Some(self.0.wrapping_sub(earlier.0))
            .filter(|&millis| millis < u32::MAX - 60_000)
            .unwrap_or(0)
    }
}
