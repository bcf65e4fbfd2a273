//! A work-stealing async runtime.
