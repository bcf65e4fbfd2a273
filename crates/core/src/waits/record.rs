//! A task's notes in 17 bytes of its header.
//!
//! One note fits there. A task that has had two at once, or a nested one, keeps a list on the heap from
//! then on. So does one whose [hand-offs](super::hand_offs) are counted. The notes of earlier polls
//! stay behind the current ones for a while, so that a wait which goes on finds when it began.
//!
//! An executor inside a task polls only the futures that were woken, so nested notes outlast their poll.
//! Those of a kind that is always withdrawn stay until it is. The others stay until a poll makes a note.

use std::{mem, ptr};

use super::hand_offs::Log;
use super::{Age, Count, HandOffs, Kind, Millis, Note, Stamp, Suspension};
use crate::Site;

/// The most notes that a task keeps of one poll, or of those that last, and so the longest search.
const MOST: usize = 32;
/// How many notes of earlier polls are kept before one is overwritten.
const SPARE: usize = 4;
/// Half of the clock's range: 24 days.
const LONGEST_TIMER: u32 = i32::MAX as u32;

/// The one note, or with the site [`Site::RESERVED`] the address of a boxed [`List`].
#[derive(Default)]
pub(crate) struct Record {
    subject: u64,
    site: Site,
    since: Millis,
}

#[derive(Default)]
struct List {
    notes: Vec<Note>,
    /// How many are this poll's, unless the [`Count`] says none.
    len: usize,
    /// The nested notes that stay until they are withdrawn.
    lasting: Vec<Note>,
    /// When the last timer fires of those that there was no room for.
    timers_end: Option<Millis>,
    hand_offs: Log,
}

/// Access to the two parts.
pub(crate) struct Waits<'a>(pub(crate) &'a mut Count, pub(crate) &'a mut Record);

impl Record {
    #[inline(always)]
    fn list(&mut self) -> Option<&mut List> {
        // SAFETY: with that site, the subject is the exposed address of a list that we own.
        (self.site == Site::RESERVED)
            .then(|| unsafe { &mut *ptr::with_exposed_provenance_mut(self.subject as usize) })
    }

    fn note(&self, kind: Kind) -> Note {
        let Self {
            subject,
            site,
            since,
        } = *self;
        Note {
            kind,
            site,
            subject,
            since,
            is_nested: false,
            is_inherited: false,
        }
    }
}

impl Drop for Record {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        unsafe fn free(list: *mut List) {
            // SAFETY: promised by the caller.
            drop(unsafe { Box::from_raw(list) });
        }
        if let Some(list) = self.list() {
            // SAFETY: `make_list` boxed it, and this is its last use.
            unsafe { free(list) };
        }
    }
}

impl Waits<'_> {
    /// Notes a wait that is not nested, if that takes no list.
    #[inline(always)]
    pub(super) fn note_first(
        &mut self,
        kind: Kind,
        site: Site,
        subject: u64,
        now: Millis,
        age: Age,
    ) -> bool {
        if self.may_have_notes() {
            return false;
        }
        let record = &mut *self.1;
        if age == Age::New || (record.subject, record.site) != (subject, site) {
            (record.subject, record.site, record.since) = (subject, site, now);
        }
        self.0.set_kind(Some(kind));
        true
    }

    /// Returns whether there was room.
    pub(crate) fn note(&mut self, note: Note, age: Age) -> bool {
        let is_repeat = (self.0.kind(), self.1.site, self.1.subject)
            == (Some(note.kind), note.site, note.subject);
        if is_repeat {
            self.0.set_kind(None);
        }
        let fits = is_repeat || !note.is_nested;
        (fits && self.note_first(note.kind, note.site, note.subject, note.since, age))
            || self.spill(note.kind).add(note, age)
    }

    /// Moves the one note, if there is one, into a new list, unless the task has a list already.
    #[inline]
    fn make_list(&mut self) {
        if self.1.list().is_none() {
            let mut list = Box::<List>::default();
            (list.notes).extend(self.0.kind().map(|kind| self.1.note(kind)));
            list.len = list.notes.len();
            self.1.subject = Box::into_raw(list).expose_provenance() as u64;
            self.1.site = Site::RESERVED;
        }
    }

    /// The list, which now counts as this poll's.
    #[inline]
    fn spill(&mut self, kind: Kind) -> &mut List {
        self.make_list();
        let is_first = self.0.kind().is_none();
        self.0.set_kind(Some(kind));
        let list = self.1.list().expect("it was just made");
        if is_first {
            list.len = 0;
            list.lasting
                .iter_mut()
                .for_each(|note| note.is_inherited = true);
        }
        list
    }

    /// The stamp for a hold that begins now.
    #[inline(always)]
    pub(super) fn stamp(&mut self) -> Stamp {
        self.0.start_counting();
        (self.1.list()).map_or(Stamp::default(), |list| list.hand_offs.count)
    }

    pub(crate) fn update_hand_offs<R>(&mut self, update: impl FnOnce(&mut HandOffs) -> R) -> R {
        let log = self.1.list().map(|list| mem::take(&mut list.hand_offs));
        let mut hand_offs = HandOffs {
            has_any: self.0.has_hand_offs(),
            is_counting: self.0.is_counting(),
            log: log.unwrap_or_default(),
        };
        let result = update(&mut hand_offs);
        self.0.set_flags(hand_offs.is_counting, hand_offs.has_any);
        if !hand_offs.log.is_empty() {
            self.make_list();
        }
        if let Some(list) = self.1.list() {
            list.hand_offs = hand_offs.log;
        }
        result
    }

    pub(super) fn expect_timer(&mut self, now: Millis, millis: u128) {
        let list = self.spill(Kind::Timer);
        let millis = millis.saturating_add(1).min(LONGEST_TIMER.into()) as u32;
        if millis > list.timers_left(now) {
            list.timers_end = Some(Millis(now.0.wrapping_add(millis)));
        }
    }

    #[inline(always)]
    pub(super) fn may_have_notes(&self) -> bool {
        self.0.kind().is_some() || self.1.site == Site::RESERVED
    }

    pub(super) fn withdraw(&mut self, kind: Kind, site: Option<Site>, subject: u64) {
        // A channel may have changed its reader meanwhile.
        let lasting_bits = if kind.is_on_mailbox() {
            u32::MAX.into()
        } else {
            u64::MAX
        };
        let is_it = |note: &Note| {
            (note.kind, note.subject & lasting_bits) == (kind, subject & lasting_bits)
                && site.is_none_or(|site| site == note.site)
        };
        if let Some(list) = self.1.list() {
            list.lasting.retain(|note| !is_it(note));
            if let Some(place) = list.notes[..list.len].iter().position(is_it) {
                list.notes[place..list.len].rotate_left(1);
                list.len -= 1;
            }
        } else if self.0.kind().is_some_and(|kind| is_it(&self.1.note(kind))) {
            self.0.set_kind(None);
        }
    }

    #[inline]
    pub(super) fn end(&mut self, kind: Kind, subject: u64) {
        self.withdraw(kind, None, subject);
        let len = self.len();
        if let Some(list) = self.1.list() {
            let earlier = list.notes[len..].iter_mut();
            earlier
                .filter(|note| note.subject == subject)
                .for_each(|note| note.subject = 0);
        } else if len == 0 && self.1.subject == subject {
            self.1.subject = 0;
        }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        match self.0.kind() {
            None => 0,
            Some(_) if self.1.site != Site::RESERVED => 1,
            // SAFETY: as in `Record::list`.
            Some(_) => unsafe {
                (*ptr::with_exposed_provenance::<List>(self.1.subject as usize)).len
            },
        }
    }

    #[inline(always)]
    pub(super) fn truncate(&mut self, len: usize) {
        if let Some(list) = self.1.list() {
            list.len = list.len.min(len);
        } else if len == 0 {
            self.0.set_kind(None);
        }
    }

    /// Shows `read` the notes that stand.
    #[inline]
    pub(crate) fn read<R>(&mut self, read: impl FnOnce(&[Note]) -> R) -> R {
        match (self.0.kind(), self.1.list()) {
            (None, None) => read(&[]),
            (Some(kind), None) => read(&[self.1.note(kind)]),
            (count, Some(list)) => {
                let notes = list.notes[..list.len]
                    .iter()
                    .filter(|note| count.is_some() || note.is_nested);
                read(&Vec::from_iter(notes.chain(&list.lasting).copied()))
            }
        }
    }

    /// Shows `read` the notes, and what else may wake a task of whose waker there are so many clones.
    #[inline]
    pub(crate) fn suspension<R>(
        &mut self,
        now: Millis,
        wakers: usize,
        hand_offs: &HandOffs,
        read: impl FnOnce(Suspension<'_>) -> R,
    ) -> R {
        let has_lost_timer = (self.1.list()).is_some_and(|list| list.timers_left(now) > 0);
        self.read(|notes| {
            // Each wait has a clone of the waker. But the futures of an executor inside the task share that one's,
            // so any of them may wait for something that leaves no note. With too few clones, the future of
            // some note has gone to another task.
            let is_any_nested = notes.iter().any(|note| note.is_nested);
            read(Suspension {
                notes,
                has_timer: has_lost_timer || notes.iter().any(|note| note.kind == Kind::Timer),
                has_unlisted_wait: is_any_nested || wakers != notes.len(),
                hand_offs,
            })
        })
    }
}

impl List {
    /// Returns whether there was room.
    fn add(&mut self, mut note: Note, age: Age) -> bool {
        let key = |note: &Note| (note.subject, note.site, note.kind);
        let find = |notes: &[Note]| notes.iter().position(|old| key(old) == key(&note));
        let (lasting, found) = (find(&self.lasting), find(&self.notes));
        let earlier = lasting.map(|place| self.lasting.remove(place));
        if let (Age::Continued, Some(earlier)) =
            (age, earlier.or(found.map(|place| self.notes[place])))
        {
            note.since = earlier.since;
        }
        if note.lasts() && found.is_none_or(|place| place >= self.len) {
            let has_room = self.lasting.len() < MOST;
            self.lasting.extend(has_room.then_some(note));
            return has_room;
        }
        let place = match found {
            Some(place) => place,
            None if self.len == MOST => return false,
            None => {
                if self.notes.len() < MOST.min(self.len + SPARE) {
                    self.notes.push(note);
                }
                self.notes.len() - 1
            }
        };
        self.notes[place] = note;
        if place >= self.len {
            self.notes.swap(place, self.len);
            self.len += 1;
        }
        true
    }

    fn timers_left(&self, now: Millis) -> u32 {
        let left = self.timers_end.map(|end| end.0.wrapping_sub(now.0));
        left.filter(|&left| left <= LONGEST_TIMER).unwrap_or(0)
    }
}
