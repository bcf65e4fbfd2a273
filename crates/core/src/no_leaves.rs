//! Takes the place of `leaves` in a build without the feature `taskdump`, in which no poll is traced by hand.

/// Never.
#[inline(always)]
pub fn are_traced() -> bool {
    false
}

#[inline(always)]
pub(crate) fn report() {}
