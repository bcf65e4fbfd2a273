//! Takes the place of `stuck` on the systems where another thread's stack cannot be taken.

pub(super) fn this_thread() -> u32 {
    0
}

pub(super) fn capture_thread(_: u32) -> Option<super::Stack> {
    None
}
