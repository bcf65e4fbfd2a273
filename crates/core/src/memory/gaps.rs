//! Which granules of a page are free: a bitmap, in safe code.

use std::ops::Range;

const WORD: usize = u64::BITS as usize;

/// A set of numbers below `64 * WORDS`.
pub(super) struct Gaps<const WORDS: usize> {
    bits: [u64; WORDS],
    len: usize,
}

impl<const WORDS: usize> Gaps<WORDS> {
    pub(super) const NONE: Self = Self {
        bits: [0; WORDS],
        len: 0,
    };

    /// How many granules are free.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Frees a range that is wholly in use.
    #[inline]
    pub(super) fn insert(&mut self, range: Range<usize>) {
        self.len += range.len();
        self.flip(range);
    }

    /// Takes up to `most` blocks of `size` granules from the first gap at or after `from` that fits one.
    pub(super) fn take(
        &mut self,
        mut from: usize,
        size: usize,
        most: usize,
    ) -> Option<Range<usize>> {
        loop {
            let start = self.find(from, true)?;
            from = self.find(start, false).unwrap_or(WORDS * WORD);
            let taken = start..start + size * most.min((from - start) / size);
            if !taken.is_empty() {
                self.len -= taken.len();
                self.flip(taken.clone());
                return Some(taken);
            }
        }
    }

    /// The first granule at or after `from` that is free, or that is not.
    fn find(&self, from: usize, is_free: bool) -> Option<usize> {
        let mut mask = u64::MAX << (from % WORD);
        (from / WORD..WORDS).find_map(|index| {
            let word = if is_free {
                self.bits[index]
            } else {
                !self.bits[index]
            };
            let found = word & std::mem::replace(&mut mask, u64::MAX);
            (found != 0).then(|| index * WORD + found.trailing_zeros() as usize)
        })
    }

    #[inline]
    fn flip(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end {
            let count = (end - start).min(WORD - start % WORD);
            self.bits[start / WORD] ^= u64::MAX >> (WORD - count) << (start % WORD);
            start += count;
        }
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_gaps_merge_and_serve_any_size_that_fits() {
        let mut gaps = Gaps::<3>::NONE;
        for freed in [3..8, 60..69, 69..78, 150..192] {
            gaps.insert(freed);
        }
        assert_eq!(gaps.take(0, 18, 9), Some(60..78));
        assert_eq!(gaps.take(78, 20, 1), Some(150..170));
        assert_eq!(gaps.take(0, 23, 1), None);
        assert_eq!(gaps.take(0, 11, 9), Some(170..192));
        assert_eq!(gaps.take(192, 1, 1), None);
        assert_eq!((gaps.take(0, 2, 9), gaps.len()), (Some(3..7), 1));
    }
}
