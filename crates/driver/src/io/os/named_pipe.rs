//! A Windows named pipe as a source.

use std::os::windows::io::{FromRawHandle, RawHandle};
use std::sync::Arc;

pub use mio::windows::NamedPipe as MioPipe;
use parking_lot::RwLock;

/// A pipe that its registration shares, since mio does its reads and writes as well as watching it.
#[derive(Debug)]
pub struct NamedPipe(pub(super) Arc<RwLock<MioPipe>>);

impl NamedPipe {
    /// # Safety
    /// `handle` must be a pipe that is open for overlapped operations, and owned by nothing else.
    pub unsafe fn from_raw_handle(handle: RawHandle) -> NamedPipe {
        // SAFETY: the caller gives the same promise.
        let pipe = unsafe { MioPipe::from_raw_handle(handle) };
        NamedPipe(Arc::new(RwLock::new(pipe)))
    }

    /// Runs an operation, none of which blocks.
    pub fn with_mio<R>(&self, f: impl FnOnce(&MioPipe) -> R) -> R {
        f(&self.0.read())
    }
}

// The lock is taken for writing only around mio's own calls.
impl std::panic::UnwindSafe for NamedPipe {}
impl std::panic::RefUnwindSafe for NamedPipe {}
