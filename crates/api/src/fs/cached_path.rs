//! Opens or describes a file on the calling thread, if its path is cached and leads to a local disk.
//!
//! `RESOLVE_CACHED` keeps the lookup from waiting, but not what follows it: a network file system or FUSE
//! still asks its server to open the file, and a device may do anything. So the path is first opened with
//! `O_PATH`, which tells the file's type and mount and involves no server.
//!
//! Both functions return `None` for whatever goes wrong, and leave the error to the blocking pool.

use std::fs::{File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use filch_core::sync::plain::AtomicU64;
use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, StatxFlags, fcntl_setfl, fstatfs, openat2,
    statx,
};

use super::offload;
use crate::runtime::driver::with_driver;
use crate::sys::wait::charge;
use crate::sys::write_behind;

/// The magic numbers of ext2 to ext4, XFS, Btrfs and F2FS.
const LOCAL_FILE_SYSTEMS: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010];

/// Opens a regular file of up to `max_length` bytes for reading, and tells its length.
pub(super) async fn open(path: &Path, max_length: u64) -> Option<(File, u64)> {
    let (_, Inode { identity, .. }) = (look_up(path).await)
        .filter(|(_, inode)| inode.is_regular && inode.length <= max_length)?;
    // The flag is for a file with a lease on it, or a FIFO that has taken its name meanwhile.
    let file = open_cached(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?;
    let inode = Inode::of(&file).filter(|inode| inode.is_regular && inode.identity == identity)?;
    fcntl_setfl(&file, OFlags::empty()).ok()?;
    Some((file.into(), inode.length))
}

/// Describes a file of any type, following symbolic links.
pub(super) async fn metadata(path: &Path) -> Option<Metadata> {
    File::from(look_up(path).await?.0).metadata().ok()
}

/// An `O_PATH` descriptor, if the file is on a local disk.
async fn look_up(path: &Path) -> Option<(OwnedFd, Inode)> {
    // A program that reads what it has written and not flushed relies on the pool's order, as it does on
    // Tokio. From here the read would overtake the write every time.
    if write_behind::is_any_under_way() || !with_driver(|driver, _| driver.allows_ring()) {
        return None;
    }
    charge().await;
    let local = |(found, inode): (OwnedFd, Inode)| {
        let (mount, _) = inode.identity;
        Some(mount.is_known_to_be_local()?.then_some((found, inode)))
    };
    if let Some(known) = local(find(path)?) {
        return known;
    }
    // The question may go to a server. The job holds no descriptor while it waits, since thousands may.
    let again = path.to_owned();
    let ask = move || Ok(find(&again).map(|(found, inode)| inode.identity.0.ask_if_local(found)));
    offload(ask).await.ok()??;
    local(find(path)?)?
}

fn find(path: &Path) -> Option<(OwnedFd, Inode)> {
    let found = open_cached(path, OFlags::PATH).filter(is_exportable)?;
    let inode = Inode::of(&found)?;
    Some((found, inode))
}

/// Every local disk is, and 9p is not, which asks its server for a file's status even when told not to.
fn is_exportable(file: &OwnedFd) -> bool {
    // A `file_handle` with no room, so that the call fails with `EOVERFLOW` where it could work.
    let (mut handle, mut mount_id) = ([0_u32; 2], 0_i32);
    // SAFETY: the descriptor is open, the name ends in a zero, and the kernel writes only the handle's two
    // fields and the id.
    let returned = unsafe {
        libc::syscall(
            libc::SYS_name_to_handle_at,
            libc::c_long::from(file.as_raw_fd()),
            c"".as_ptr(),
            &raw mut handle,
            &raw mut mount_id,
            libc::c_long::from(libc::AT_EMPTY_PATH),
        )
    };
    returned < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EOVERFLOW)
}

fn open_cached(path: &Path, flags: OFlags) -> Option<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC;
    openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED).ok()
}

/// What the kernel has in memory about a file.
struct Inode {
    /// With the inode's number.
    identity: (Mount, u64),
    is_regular: bool,
    length: u64,
}

impl Inode {
    fn of(file: impl AsFd) -> Option<Self> {
        /// From Linux 6.8. Before that, a mount's id may be used again.
        const MNT_ID_UNIQUE: StatxFlags = StatxFlags::from_bits_retain(0x4000);

        let wanted = StatxFlags::TYPE | StatxFlags::INO | StatxFlags::SIZE | MNT_ID_UNIQUE;
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let status = statx(file, c"", flags, wanted).ok()?;
        let mount = Mount {
            id: status.stx_mnt_id,
            device: (status.stx_dev_major, status.stx_dev_minor),
        };
        Some(Self {
            identity: (mount, status.stx_ino),
            is_regular: FileType::from_raw_mode(status.stx_mode.into()) == FileType::RegularFile,
            length: status.stx_size,
        })
    }
}

#[derive(Clone, Copy, Hash, PartialEq)]
struct Mount {
    id: u64,
    device: (u32, u32),
}

/// For each mount that was asked about lately, its hash, with the lowest bit set if it is local. There is no
/// lock for a fork to catch.
///
/// Ordering: none. Each entry stands alone.
static KNOWN_MOUNTS: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

impl Mount {
    fn is_known_to_be_local(self) -> Option<bool> {
        let (entry, hash) = self.entry();
        let known = entry.load(Relaxed);
        (known & !1 == hash).then_some(known & 1 == 1)
    }

    fn ask_if_local(self, file: OwnedFd) {
        let is_local =
            fstatfs(file).is_ok_and(|system| LOCAL_FILE_SYSTEMS.contains(&(system.f_type as u32)));
        let (entry, hash) = self.entry();
        entry.store(hash | u64::from(is_local), Relaxed);
    }

    fn entry(self) -> (&'static AtomicU64, u64) {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(self);
        (&KNOWN_MOUNTS[hash as usize % KNOWN_MOUNTS.len()], hash & !1)
    }
}
