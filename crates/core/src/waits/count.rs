//! The byte of a task's header that goes with its [`Record`](super::Record).

use super::Kind;

/// The kind of a note of this poll, if it has made one, and the two flags of [`HandOffs`](super::HandOffs).
#[derive(Clone, Copy, Default)]
pub(crate) struct Count(u8);

/// These bits are zero, or one more than a [`Kind`].
const KIND: u8 = 0b11_1111;
const IS_COUNTING: u8 = 1 << 6;
const HAS_HAND_OFFS: u8 = 1 << 7;

const _: () = assert!((Kind::Timer as u8) < KIND);

impl Count {
    /// `None` until this poll makes a note. Then its kind, if the note is in the record itself.
    #[inline(always)]
    pub(super) fn kind(self) -> Option<Kind> {
        let kind = (self.0 & KIND).checked_sub(1)?;
        // SAFETY: only `set_kind` writes those bits, and it had this number from a `Kind`.
        Some(unsafe { std::mem::transmute::<u8, Kind>(kind) })
    }

    #[inline(always)]
    pub(crate) fn set_kind(&mut self, kind: Option<Kind>) {
        self.0 = (self.0 & !KIND) | kind.map_or(0, |kind| kind as u8 + 1);
    }

    #[inline(always)]
    pub(super) fn is_counting(self) -> bool {
        self.0 & IS_COUNTING != 0
    }

    #[inline(always)]
    pub(super) fn has_hand_offs(self) -> bool {
        self.0 & HAS_HAND_OFFS != 0
    }

    #[inline(always)]
    pub(super) fn start_counting(&mut self) {
        self.0 |= IS_COUNTING;
    }

    /// Returns whether the hand-off has to be counted.
    #[inline(always)]
    pub(super) fn note_hand_off(&mut self) -> bool {
        self.0 |= HAS_HAND_OFFS;
        self.is_counting()
    }

    pub(super) fn set_flags(&mut self, is_counting: bool, has_hand_offs: bool) {
        self.0 = (self.0 & KIND)
            | (u8::from(is_counting) * IS_COUNTING)
            | (u8::from(has_hand_offs) * HAS_HAND_OFFS);
    }
}
