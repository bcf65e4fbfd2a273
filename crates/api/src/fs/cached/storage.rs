//! Where the files of each mount are kept.
//!
//! Asking may involve a server, so it is done once, by a job on the blocking pool. The answers are kept in tables
//! of atomics, which have no lock for a fork to catch.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;

use filch_core::sync::plain::AtomicU64;
use rustix::fs::fstatfs;

use super::overlay;
use crate::sys::inode::{FileId, Inode, Kind};

/// The magic numbers of ext2 to ext4, XFS, Btrfs and F2FS.
const DISKS: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010];
const TMPFS: u32 = 0x0102_1994;
const OVERLAYFS: u32 = 0x794C_7630;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    /// Anywhere but in the places below, such as on a server.
    Elsewhere,
    Disk,
    /// On tmpfs. A read waits for swap at worst, as any use of memory may.
    Memory,
    /// On a local disk or in memory, under an overlay.
    Overlay,
}

/// By the mount and the device of a file.
static BY_INODE: Table = Table::new();

/// By the short id of a mount. A later mount may have the same, so this only tells whether to look closer.
pub(super) static BY_SHORT_MOUNT_ID: Table = Table::new();

impl Storage {
    /// Returns `None` if it has yet to be [learned](Self::learn).
    pub(super) fn of(inode: &Inode) -> Option<Self> {
        let Some(key) = key(inode) else {
            return Some(Self::Elsewhere);
        };
        Some(match BY_INODE.get(key)? {
            Self::Overlay if !overlay::is_on_first_file_system(inode) => Self::Elsewhere,
            storage => storage,
        })
    }

    /// Asks about the mount of `file`, which may block. A directory of an overlay does not tell.
    pub(super) fn learn(file: impl AsFd, inode: &Inode) -> Option<Self> {
        let key = key(inode)?;
        if let Some(known) = BY_INODE.get(key) {
            return Some(known);
        }
        let storage = match fstatfs(file).map(|system| system.f_type as u32) {
            Ok(magic) if DISKS.contains(&magic) => Self::Disk,
            Ok(TMPFS) => Self::Memory,
            Ok(OVERLAYFS) if inode.kind == Kind::Directory => return None,
            Ok(OVERLAYFS) if overlay::has_one_device(inode) => Self::Overlay,
            _ => Self::Elsewhere,
        };
        BY_INODE.set(key, storage);
        Some(storage)
    }
}

fn key(inode: &Inode) -> Option<u64> {
    let FileId(device, _) = inode.id?;
    Some(inode.mount? ^ device.rotate_left(40))
}

/// For each key that was set lately, its hash, with a [`Storage`] in the lowest two bits.
///
/// Ordering: none. Each entry stands alone.
pub(super) struct Table([AtomicU64; 256]);

impl Table {
    const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; 256])
    }

    pub(super) fn get(&self, key: u64) -> Option<Storage> {
        use Storage::{Disk, Elsewhere, Memory, Overlay};

        let (entry, hash) = self.entry(key);
        let known = entry.load(Relaxed);
        (known & !3 == hash).then_some([Elsewhere, Disk, Memory, Overlay][known as usize & 3])
    }

    pub(super) fn set(&self, key: u64, storage: Storage) {
        let (entry, hash) = self.entry(key);
        entry.store(hash | storage as u64, Relaxed);
    }

    /// This is Fibonacci hashing. The factor is odd, so keys that differ below the top two bits differ in their hash.
    fn entry(&self, key: u64) -> (&AtomicU64, u64) {
        let hash = (key << 2).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (&self.0[(hash >> 56) as usize], hash)
    }
}
