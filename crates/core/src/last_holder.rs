//! Who had a task last, in one byte of its header.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// Nobody, the worker that polled it last, or the handle that took its outcome.
///
/// Ordering: none. It is written by whoever has the task's `stage`, and only they rely on it.
pub(crate) struct LastHolder(AtomicU8);

const NOBODY: u8 = u8::MAX - 1;
const JOINER: u8 = u8::MAX;

impl LastHolder {
    #[inline]
    pub(crate) fn nobody() -> Self {
        Self(AtomicU8::new(NOBODY))
    }

    /// An index that does not fit counts as nobody.
    #[inline]
    pub(crate) fn set_worker(&self, index: usize) {
        self.0.store(index.min(NOBODY.into()) as u8, Relaxed);
    }

    #[inline]
    pub(crate) fn worker(&self) -> Option<usize> {
        let byte = self.0.load(Relaxed);
        (byte < NOBODY).then_some(byte.into())
    }

    #[inline]
    pub(crate) fn set_joiner(&self) {
        self.0.store(JOINER, Relaxed);
    }

    #[inline]
    pub(crate) fn is_joiner(&self) -> bool {
        self.0.load(Relaxed) == JOINER
    }
}

#[cfg(all(test, not(filch_loom)))]
mod tests {
    use super::*;

    #[test]
    fn no_worker_is_taken_for_the_joiner_or_for_another() {
        let holder = LastHolder::nobody();
        assert_eq!((holder.worker(), holder.is_joiner()), (None, false));
        for index in (0..1000).chain([usize::MAX]) {
            holder.set_worker(index);
            let expected = (index < 254).then_some(index);
            assert_eq!((holder.worker(), holder.is_joiner()), (expected, false));
        }
        holder.set_joiner();
        assert_eq!((holder.worker(), holder.is_joiner()), (None, true));
    }
}
