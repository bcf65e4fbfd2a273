//! Operations on the calling thread, where Linux has all that they need in memory.
//!
//! None of them may wait for a device or a server, or give another result than a job on the blocking pool would.
//! Each declines in case of doubt, and leaves the operation and its errors to the pool.

mod overlay;
mod path;
mod read;
mod storage;

pub(super) use self::path::{Found, learn_mount, look_up};
pub(super) use self::read::CachedReads;
