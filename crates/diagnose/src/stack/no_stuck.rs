//! Takes the place of `stuck` on the systems where another thread's stack cannot be taken.

pub(super) fn trace_thread(_: u32, _: Option<std::time::Instant>) -> Option<super::Trace> {
    None
}
