//! Reads of an open file whose bytes are in memory.
//!
//! Each is a real read at the moment when it is asked for. Nothing is read ahead, so no byte is stale, and the
//! position is right for whoever shares it.

use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use libc::c_long;
use parking_lot::Mutex;

use super::overlay;
use super::storage::Storage;
use crate::io::ReadBuf;
use crate::sys::inode::{Inode, Kind};

/// For how long the bytes of an overlay's file are taken to stay cached. Being wrong costs a read of a local disk.
const CACHE_TRUST: Duration = Duration::from_millis(100);

/// A look at an overlay's cache covers this many reads like the present one, but no more than 1 MiB beyond it.
const READS_PER_LOOK: u64 = 64;

pub(in crate::fs) struct CachedReads {
    inode: Inode,
    /// The file system cannot be told not to wait.
    ///
    /// Ordering: none. On this a stale answer costs time, and the next is set before the position is shared.
    refuses_to_promise: AtomicBool,
    is_position_shared: AtomicBool,
    /// What was last found to be cached of an overlay's file, and when.
    cached: Mutex<Option<(Range<u64>, Instant)>>,
}

impl CachedReads {
    pub(in crate::fs) fn new(inode: Inode) -> Self {
        Self {
            inode,
            refuses_to_promise: AtomicBool::new(false),
            is_position_shared: AtomicBool::new(false),
            cached: Mutex::new(None),
        }
    }

    /// Whether the file is known to be on this machine, so that its metadata is in memory while it is open.
    pub(in crate::fs) fn is_local(&self) -> bool {
        Storage::of(&self.inode).is_some_and(|storage| storage != Storage::Elsewhere)
    }

    /// Whether [`read`](Self::read) is worth a try.
    pub(in crate::fs) fn may_serve(&self) -> bool {
        !self.refuses_to_promise.load(Relaxed)
            || matches!(self.storage(), Some(Storage::Memory | Storage::Overlay))
    }

    /// Where its bytes are. Those of a block device are not on the file system that has its name.
    fn storage(&self) -> Option<Storage> {
        Storage::of(&self.inode).filter(|_| self.inode.kind != Kind::BlockDevice)
    }

    pub(in crate::fs) fn note_shared_position(&self) {
        self.is_position_shared.store(true, Relaxed);
    }

    /// Finds out what later reads need to know. This may block.
    pub(in crate::fs) fn learn(&self, file: &File) {
        if self.refuses_to_promise.load(Relaxed) {
            Storage::learn(file, &self.inode);
        }
    }

    /// Reads at `offset`, or else at the position, and returns whether it has got `wanted` bytes or met the file's
    /// end. If not, it may have read some of them, and the caller must fetch the rest.
    pub(in crate::fs) fn read(
        &self,
        mut file: &File,
        buffer: &mut ReadBuf<'_>,
        wanted: usize,
        offset: Option<u64>,
    ) -> bool {
        let mut start = || offset.or_else(|| file.stream_position().ok());
        let is_in_memory = match self.storage() {
            Some(Storage::Memory) => true,
            Some(Storage::Overlay) => {
                start().is_some_and(|start| self.overlay_has_cached(file, start, wanted as u64))
            }
            // Another reader must not get bytes from between two parts of this read, so it is rehearsed first.
            _ if offset.is_none() && self.is_position_shared.load(Relaxed) => {
                let (start, filled) = (start(), buffer.filled().len());
                let is_cached = start.is_some() && self.read_in_parts(file, buffer, wanted, start);
                buffer.set_filled(filled);
                is_cached
            }
            _ => return self.read_in_parts(file, buffer, wanted, offset),
        };
        is_in_memory && read_once(file, buffer, wanted, offset, Waiting::NotExpected).is_ok()
    }

    /// A read that must not wait stops at the first byte that is not cached, as well as at the end of the file. Only
    /// the next read tells which it was.
    fn read_in_parts(
        &self,
        file: &File,
        buffer: &mut ReadBuf<'_>,
        mut wanted: usize,
        mut offset: Option<u64>,
    ) -> bool {
        while wanted > 0 {
            match read_once(file, buffer, wanted, offset, Waiting::Refused) {
                Ok(0) => return end_is_reliable(),
                Ok(count) => {
                    wanted -= count;
                    offset = offset.map(|offset| offset + count as u64);
                }
                Err(error) => {
                    if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) {
                        self.refuses_to_promise.store(true, Relaxed);
                    }
                    return false;
                }
            }
        }
        true
    }

    fn overlay_has_cached(&self, file: &File, start: u64, wanted: u64) -> bool {
        let covers = |cached: &Range<u64>| cached.start <= start && start + wanted <= cached.end;
        let known = self.cached.lock().clone();
        if known.is_some_and(|(cached, since)| covers(&cached) && since.elapsed() < CACHE_TRUST) {
            return true;
        }
        let look = || {
            let length = Inode::cached(file)?.length;
            let ahead = (wanted.saturating_mul(READS_PER_LOOK)).clamp(16 << 10, 1 << 20);
            let end = overlay::cached_until(file, start..length.min(start + wanted + ahead))?;
            // Whatever is added to the file from here on is cached too.
            Some(start..if end >= length { u64::MAX } else { end })
        };
        let cached = overlay::shows_its_cache(&self.inode).then(look).flatten();
        let is_covered = cached.as_ref().is_some_and(covers);
        *self.cached.lock() = cached.map(|cached| (cached, Instant::now()));
        is_covered
    }
}

#[derive(Clone, Copy)]
pub(super) enum Waiting {
    /// The read fails with `WouldBlock` if its first byte is not in memory, and in other ways on kernels and file
    /// systems that cannot tell.
    Refused,
    NotExpected,
}

/// Reads up to `limit` bytes at `offset` or else the file's position, and returns how many.
pub(super) fn read_once(
    file: &File,
    buffer: &mut ReadBuf<'_>,
    limit: usize,
    offset: Option<u64>,
    waiting: Waiting,
) -> io::Result<usize> {
    // All ones means the file's own position. A 64-bit kernel ignores the high half.
    let offset = offset.unwrap_or(u64::MAX);
    let flags = match waiting {
        Waiting::Refused => libc::RWF_NOWAIT,
        Waiting::NotExpected => 0,
    };
    // SAFETY: only the kernel writes here, and it makes no byte uninitialised.
    let unfilled = unsafe { buffer.unfilled_mut() };
    let vector = libc::iovec {
        iov_base: unfilled.as_mut_ptr().cast(),
        iov_len: unfilled.len().min(limit),
    };
    // Called by number, because older C libraries have no wrapper for it.
    // SAFETY: the descriptor is open, and the one vector describes memory that we borrow mutably.
    let returned = unsafe {
        libc::syscall(
            libc::SYS_preadv2,
            file.as_raw_fd() as c_long,
            &raw const vector,
            1 as c_long,
            offset as c_long,
            (offset >> 32) as c_long,
            flags as c_long,
        )
    };
    let count = usize::try_from(returned).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: the kernel has written `count` bytes at the start of the unfilled part.
    unsafe { buffer.assume_init(count) };
    buffer.advance(count);
    Ok(count)
}

/// Whether a read of no bytes that refused to wait is the end of the file. Linux 5.9 and 5.10 can give one earlier.
fn end_is_reliable() -> bool {
    static IS_RELIABLE: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: all zeroes is a valid `utsname`, and the pointer is to a live one.
        let system = unsafe {
            let mut system = std::mem::zeroed();
            libc::uname(&mut system);
            system
        };
        let release = system.release.map(|character| character.to_ne_bytes()[0]);
        !release.starts_with(b"5.9.") && !release.starts_with(b"5.10.")
    });
    *IS_RELIABLE
}
